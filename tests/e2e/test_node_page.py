"""The node's page in a real browser, as someone on call reads it."""
import json
import re
import shlex
import time

import pytest

from browser import PHONE
from harness import PROGRAM, Node, Service, clean_environment, gpuwitness, pci, wait_for, xid

FAILURE = "Xid 79 on GPU 3 (0000:61:00.0)"
BUSY = {"utilization.gpu": "100", "utilization.memory": "40", "clocks_throttle_reasons.active": "0x0000000000000000"}
CAPPED = {**BUSY, "clocks.sm": "900", "power.limit": "300.00", "enforced.power.limit": "300.00",
          "clocks_throttle_reasons.active": "0x0000000000000004"}


def break_two_gpus(node, agent):
    node.print(xid(3, 79), xid(7, 119))
    node.unplug(pci(3))
    node.driver(absent=[3])
    wait_for(lambda: agent.incidents(kind="missing"))


def bottom_of(browser, selector):
    return browser.run("return document.querySelector(arguments[0]).getBoundingClientRect().bottom + scrollY", selector)


def test_two_broken_gpus_keep_their_names_and_fit_a_phones_first_screen(node, browser):
    agent = node.start()
    break_two_gpus(node, agent)
    browser.emulate(PHONE)
    browser.open(agent.url)
    browser.see(".lead", "GPUs 3 and 7 are broken. Drain the node and power-cycle it.")
    assert browser.texts(".incident h3") == [FAILURE, "Xid 119 on GPU 7 (0000:e1:00.0)"]
    assert bottom_of(browser, "#incidents") < PHONE[1]
    assert browser.texts(".tile.unhealthy button") == ["GPU 3", "GPU 7"] and browser.see("#timeline li", FAILURE)
    assert re.search(r"\bGPU 6\b", "".join(browser.texts("#timeline li"))) is None
    heights = browser.run("return [...document.querySelectorAll('button')].map((one) => one.offsetHeight)")
    assert min(height for height in heights if height) >= 44 and browser.see("#updated", "6 of 8 GPUs in service")
    assert browser.run("return document.getElementById('updated').offsetHeight") > 0

    browser.click(".incident summary")
    first = browser.texts(".incident")[0]
    assert first.index("Xid 79") < first.index("missing") and "This accepts 7 GPUs as normal" in first
    assert "power-cycle" in browser.texts(".incident .remedy")[0]
    lines_of_each_flag = "return [...document.querySelectorAll('details[open] .command code span')].slice(0, 3)" \
                         ".map((one) => one.getClientRects().length)"
    assert browser.run(lines_of_each_flag) == [1, 1, 1]
    browser.look("node-two-broken")
    browser.open(agent.url + "/?lang=zh")
    browser.see(".lead", "GPU 3和7 故障。 排空节点并断电重启。")
    browser.look("node-two-broken-chinese")

    browser.open(agent.url)
    done = gpuwitness(*shlex.split(browser.see(".command code", "--state-dir")[2])[2:])
    assert done.returncode == 0 and "accepts 7 GPUs" in done.stderr and not agent.incidents(pci=pci(3))


def test_the_chinese_page_gives_the_same_advice_and_no_english(node, browser):
    agent = node.start("--interval", "50ms")
    node.print("nfs: server files not responding, still trying", xid(1, 999),
               "watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [python:4711]",
               "NVRM: API mismatch: the client has the version 550.1, but")
    node.driver(absent=[5],
                set={"2": {"clocks_throttle_reasons.active": "0x0000000000000080", "ecc.mode.current": "Disabled"},
                     "3": {"clocks_throttle_reasons.active": "0x0000000000000040"},
                     "4": {**BUSY, "pcie.link.width.current": "4"}})
    wait_for(lambda: {"nfs", "lockup", "xid", "missing", "slowdown", "link"} <= {one["kind"]
                                                                                 for one in agent.incidents()})
    browser.open(agent.url + "/?lang=zh")
    browser.see(".remedy", "服务器")
    worded = json.loads(agent.request("/api/v1/wording?language=zh")[1])
    for incident in agent.incidents():
        assert browser.see(".incident", worded[incident["id"]]["remedy"])
        assert ("暂无需处理" in worded[incident["id"]]["remedy"]) == incident["remedy"].startswith("Nothing to do")
    assert worded[agent.incidents(code=999)[0]["id"]]["summary"] in browser.see(".incident", "Xid 999")[0]
    browser.see("#timeline li", "ECC 模式: 是 → 否")
    shown = " ".join(browser.texts("h2, h3, dt, .lead, .slow, #sources .name, #sources > .dim, #timeline .toned, "
                                   "#timeline li > span"))
    assert set(re.findall(r"\b[a-z]{3,}\b", shown)) <= {"nvidia", "smi", "kubelet"}
    browser.look("node-chinese-many")
    browser.open(agent.url)
    assert agent.incidents(code=999)[0]["summary"] in browser.see(".incident", "Xid 999")[0]


def test_a_tile_says_why_its_gpu_is_slow_although_the_clocks_keep_changing(node, browser):
    agent = node.start("--interval", "20ms")
    agent.observe(2)  # so that it sees the change
    for step in range(150):  # more changes than the agent shows
        clock = {**BUSY, "clocks.sm": str(1700 + step % 2 * 200), "clocks.mem": str(2400 + step % 2 * 200)}
        node.driver(set={**{str(gpu): clock for gpu in range(7)}, "7": CAPPED if step > 1 else BUSY})
        agent.observe(0)
    browser.open(agent.url)
    said, = browser.see(".tile .slow", "since")
    assert re.fullmatch(r"Slow: 900 of 1980 MHz · software power cap · limit 300 W of 700 W · since \w+ \d.*", said)
    assert browser.see("#timeline li", "GPU 7 power limit (W): 700 → 300") and not browser.texts("#timeline li")[10:]
    browser.look("node-slow")


def test_application_errors_are_one_folded_line_and_a_history_that_fails_says_so(node, browser):
    agent = node.start()
    node.print(*[xid(2, 13)] * 4000)
    agent.sync()
    browser.open(agent.url)
    line, = browser.see("#timeline summary", "4,000")
    assert line == "Xid 13 on GPU 2 · 4,000 times · python3 (4711)" and browser.texts("#timeline details[open]") == []
    browser.driver.execute_cdp_cmd("Network.enable", {})
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/v1/incidents"]})
    browser.open(agent.url)
    assert browser.see("#timeline", "cannot be loaded") == ["The history cannot be loaded now."]


def test_without_a_driver_there_is_a_banner_and_nothing_green(node, browser):
    agent = node.start("--interval", "3s")
    browser.open(agent.url)
    browser.see("#verdict", "healthy")
    node.driver(fail="driver_not_loaded")
    browser.see(".banner", "A source fails: nvidia-smi.")
    assert browser.texts("header .healthy, #tiles .healthy") == []
    browser.see(".tile", "Unavailable: ")
    browser.look("node-no-driver")


def test_an_incident_from_its_process_through_its_acknowledgement_to_its_evidence(node, browser):
    agent = node.start("--require-verify")
    node.print(xid(7, 119, "pid=4242, name=trainer, Timeout after 6s of waiting for RPC response from GPU7 GSP!"))
    node.driver(reset_required=[7])
    browser.open(agent.url)
    browser.see(".incident dl", "Hittrainer (4242)")
    browser.see(".tile.unhealthy .readings div:first-child", "unavailable")
    agent.ask("ack", "--gpu", "7", "--by", "ada", "--note", "on my way")
    agent.ask("hold", "--gpu", "1", "--by", "ada", "--note", "suspect")
    assert browser.see(".tile", "Acknowledged by ada: on my way") and browser.see(".tile", "Held by ada: suspect")

    browser.click(".command button")
    browser.see(".command button", "Copied")
    selected = browser.run("return String(getSelection())")
    wait_for(lambda: "Copied" not in browser.texts(".command button"))
    agent.ask("pause", "--for", "1h")
    ages = set()
    wait_for(lambda: ages.update(browser.texts(".tile:first-child .stale small")[:1]) or len(ages) > 2, 15)
    assert "explain" in selected and browser.run("return String(getSelection())") == selected
    browser.click("#theme")

    node.reboot()
    node.driver()
    agent = node.start("--require-verify", "--listen", agent.url.removeprefix("http://"))
    browser.open(agent.url)
    assert browser.see(".tile",
                       "Waits for a load test") and browser.run("return document.documentElement.className") == "dark"
    browser.see("#timeline li", "ClosedXid 119")
    browser.run("for (const one of document.querySelectorAll('[id^=closed-] summary')) one.click()")
    time.sleep(2.5)  # one refresh
    assert "RPC response from GPU7" in "".join(browser.texts("#timeline details[open] pre"))


def test_thirty_incidents_on_sixteen_gpus_leave_an_overview(tmp_path, browser):
    node = Node(tmp_path, gpus=8)
    addresses = [f"0000:{bus:02x}:00.0" for bus in range(2, 10)]
    for address in addresses:
        node.plug(address)
    agent = node.start("--interval", "1h")  # or the GPUs that nvidia-smi lacks would be missing, sooner or later
    try:
        gpus = [*range(8), *addresses]
        for _ in range(2):
            agent.ask("set-healthy", "--all")
            node.print(*(xid(gpu, code) for gpu in gpus[:15] for code in (119, 48)))
            wait_for(lambda: len(agent.incidents(kind="xid")) == 30)
        browser.emulate(PHONE)
        browser.open(agent.url)
        browser.see("#all-entries", "Show all")
        assert bottom_of(browser, "#incidents") < 3 * PHONE[1] and len(browser.texts("#timeline li")) == 61
        chart = browser.run("const chart = Chart.getChart('power_watts');"
                            "return [chart.data.datasets.map((one) => one.borderWidth),"
                            "chart.options.interaction.mode]")
        assert chart == [[1] * 16, "nearest"]
        browser.look("node-thirty")
        browser.click("#all-entries")
        assert len(browser.texts("#timeline li")) >= 90
    finally:
        node.stop()


@pytest.fixture
def demo(tmp_path):
    service = Service([PROGRAM, "demo", "--listen", "127.0.0.1:0", "--interval", "400ms", "--for", "5m"], tmp_path,
                      clean_environment())
    yield service
    service.stop()


def test_the_demo_shows_the_freeze_and_the_gap_and_then_plays_again(demo, browser):
    browser.open(demo.url)
    browser.see(".banner", "REPLAY")
    wait_for(lambda: "That was a replay" in demo.output.read_text(), 90)
    power = wait_for(lambda: (values := browser.run(
        "return Chart.getChart('power_watts')?.data.datasets[7].data.map((point) => point.y)"))
        and None in values[1:] and values[-1] and values)
    before_gap = power[:power.index(None, 1)]
    assert len(set(before_gap[-10:])) == 1 < len(set(before_gap)) and power[-1] < 100
    browser.see(".lead", "GPU 7 is broken. GPU 2 is degraded.")
    assert browser.see(".tile .slow", "clocks set by an operator")
    browser.look("demo")
