"""Both pages in a real browser, and the fleet in the terminal."""
import csv
import io
import json
import re
import shlex
import subprocess
import time

import pytest

from chat import Chat
from fleet import Exporter, Gateway, Prometheus
from harness import HTTP, ROOT, gpuwitness, pci, replace, wait_for, xid

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_node_page_through_a_failure_a_loss_of_contact_and_a_recovery(node, browser):
    node.driver(set={"1": {"power.draw": "[N/A]"}, "2": {"power.draw": "[Unknown Error]"}, "3": {"power.draw": "0"}})
    agent = node.start()
    browser.open(agent.url)
    browser.see("#verdict", "✓ healthy")
    assert browser.texts(".readings div:first-child dd")[1:4] == ["unsupported", "unavailable", "0 W"]
    assert browser.see("#sources li", "kernel log") == ["kernel log✓ works"]

    node.print(xid(7, 119, MARKUP))
    browser.see(".incident h3", "Xid 119 on GPU 7")
    incident, = agent.incidents()
    panel, = browser.texts(".incident")
    assert all(words in panel for words in (MARKUP, incident["remedy"], incident["closes_when"]))
    assert browser.texts("main img") == [] and "out of service" in browser.see(".tile.unhealthy", "GPU 7")[0]
    assert "Xid 119" in gpuwitness(*shlex.split(browser.see(".command code", "--state-dir")[0])[2:]).stdout
    browser.tab_to(f"look-{incident['id']}")
    browser.press("\n")
    browser.see("button", "Copied")
    browser.tab_to(f"gpu-{pci(0)}")
    browser.press(" ")
    browser.see("#plotted", "Thick line: GPU 0")
    assert browser.run("return document.activeElement.id") == f"gpu-{pci(0)}"
    agent.ask("drill", "--gpu", "4")
    browser.see(".banner", "DRILL")
    agent.ask("pause", "--for", "1h")
    browser.see(".stale", "stale")
    browser.look("node-failed")

    node.reboot()
    browser.see(".banner", "No answer from the agent")
    assert browser.texts(".healthy") == [] and browser.texts("#verdict") == ["? unknown"]
    assert "unknown" in browser.driver.title
    browser.look("node-lost")
    agent = node.start("--listen", agent.url.removeprefix("http://"))
    browser.see("#verdict", "✓ healthy")
    assert browser.texts(".banner") == [] and browser.see("#timeline li", "ClosedXid 119 on GPU 7")
    assert len(browser.see("#timeline li", "Reboot")) == 1

    node.print(xid(5, 79))
    browser.open(agent.url + "/?lang=zh")
    assert browser.see(".incident .remedy", "重启") and browser.texts("#verdict") == ["✕ 故障"]
    browser.look("node-chinese")
    assert all(name.startswith(agent.url) for name in browser.run(
        "return performance.getEntriesByType('resource').map((one) => one.name)"))
    assert "default-src 'none'" in HTTP.open(agent.url).headers["Content-Security-Policy"]


def test_every_word_of_the_pages_has_its_chinese():
    folder = ROOT / "src/outputs/http/page"
    known = set(re.findall(r'"([^"]+)":', (folder / "words.js").read_text()))
    used = {word for path in folder.iterdir() for word in re.findall(r'say[(=]"([^"]+)"', path.read_text())}
    assert len(used) > 30 and used <= known


def series(node, health, model="NVIDIA H100"):
    lines = [f'gpuwitness_paused{{node="{node}"}} 0', f'gpuwitness_node_health{{node="{node}"}} 0']
    for gpu, level in enumerate(health):
        labels = f'node="{node}",pci="{pci(gpu)}"'
        lines += [f"gpuwitness_gpu_health{{{labels}}} {level}", f"gpuwitness_gpu_in_service{{{labels}}} 1",
                  f'gpuwitness_gpu_info{{{labels},gpu="{gpu}",model="{model}",driver="550"}} 1']
    return "\n".join(lines) + "\n"


def backfill(folder):
    """Card a was out for 2 h and for 1 h, card b twice for its node's sake, and card c before the 28 days."""
    now = int(time.time()) // 7200 * 7200
    lines = []
    for card, code, model, spans in (("a", 119, "H100", [(50, 2), (30, 1)]), ("b", 79, "A100", [(10, 3), (5, 1)]),
                                     ("c", 48, "A100", [(29 * 24, 1)])):
        name = (f'gpuwitness_gpu_withdrawn{{node="old",pci="{card}",uuid="GPU-{card}",kind="xid",code="{code}",'
                f'model="{model}",driver="550",own="{str(card != "b").lower()}"}}')
        for hours_ago, hours in spans:
            began = now - 3600 * hours_ago
            lines += [f"{name} {began} {at}" for at in range(began, began + 3600 * hours, 60)]
    replace(folder / "past", "\n".join(sorted(lines, key=lambda line: int(line.split()[-1]))) + "\n# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", folder / "past", folder / "tsdb"],
                   check=True, capture_output=True)


def test_the_fleet_through_a_failure_silence_and_a_recovery(node, tmp_path, keep, browser):
    agent = node.start()
    address = agent.url.removeprefix("http://")
    others = keep(Exporter("".join(series(f"gpu-{i:02}", [0] * 8) for i in range(16))
                           + series(MARKUP, [0, 1], "=1+1") + series("-a;@b", [0], " +1")))
    backfill(tmp_path)
    prometheus = keep(Prometheus(tmp_path, [address, others.address], scrape="2s", rules=True))
    gateway = keep(Gateway(tmp_path, "--prometheus", prometheus.url))

    def fleet(*words):
        return gpuwitness("fleet", "--prometheus", prometheus.url, *words)

    wait_for(lambda: prometheus.query("count(gpuwitness_gpu_health) == 139"), 60)
    browser.open(gateway.url)
    assert browser.see("#attention td", MARKUP) and browser.texts("main img") == []
    node.print(xid(7, 119))
    browser.see("#attention tbody tr:first-child", "→ reboot")
    wait_for(lambda: browser.texts(".stat b") == ["1", "1", "1", "0", "0", "137"], 90)
    assert browser.run("return document.getElementById('row-gpu-17').href") == "http://gpu-17:15133/?lang=en"
    assert agent.series("gpuwitness_gpu_withdrawn", pci=pci(7), code="119", driver="590.48.01")
    assert re.search(r"gpu-17 +unhealthy +\.{7}X +Xid 119 on GPU 7: reboot", fleet().stdout.split("\n")[3])

    # A sample counts until the next is due to be missed, which adds five minutes to each backfilled span.
    losses = json.loads(fleet("--losses", "--json").stdout)
    assert [(one["name"], round(one["gpu_hours"])) for one in losses["by_code"]] == [("Xid 79", 4), ("Xid 119", 3)]
    assert [(one["uuid"], one["times"]) for one in losses["repeat_offenders"]] == [("GPU-a", 2)]
    assert browser.see("#offenders", "GPU-a") and browser.see("#losses", "A100")
    browser.look("fleet-failed")

    browser.tab_to("filter")
    browser.press("xid 119")
    wait_for(lambda: len(browser.texts("#map > *")) == 1)
    assert gateway.request("/" + browser.run("return document.getElementById('fleet-csv').getAttribute('href')"))[
        1].count("\n") == 9
    assert len(json.loads(fleet("HEALTHY", "--json").stdout)["nodes"]) == 17
    assert json.loads(fleet("xid", "11", "--json").stdout)["nodes"] == []
    exported = fleet("--csv").stdout
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(exported), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]
    assert "'=1+1" in exported

    wait_for(lambda: prometheus.query("gpuwitness:gpu_unhealthy:last_seen > 0"))
    node.reboot()
    browser.open(gateway.url + "/?filter=silent")
    row, = browser.see("#attention tr", "silent")
    assert "✕ unhealthy" in row and "Xid 119 on GPU 7" in row and len(browser.texts("#map .cell.unknown")) == 7
    node.start("--listen", address)
    browser.open(gateway.url + "/?filter=gpu-17")
    browser.see("#attention", "No node needs attention")
    prometheus.close()
    browser.see(".banner", "Prometheus does not answer")
    assert browser.texts(".healthy") == [] and fleet().returncode == 3


def test_the_fleet_calls_no_doubtful_or_withdrawn_gpu_healthy(node, tmp_path, keep):
    agent = node.start()
    node.print(xid(0, 154, "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"))
    wait_for(lambda: len(agent.out_of_service()) == 8)
    others = keep(Exporter(series("empty", []) + series("resting", [0]).replace("} 0", "} 1", 1)))
    prometheus = keep(Prometheus(tmp_path, [agent.url.removeprefix("http://"), others.address], scrape="2s"))
    wait_for(lambda: prometheus.query("count(gpuwitness_paused) == 3"), 60)
    said = gpuwitness("fleet", "--prometheus", prometheus.url).stdout
    assert all(re.search(row, said) for row in ("gpu-17 +unhealthy +.o{7}", "empty +unknown", "resting .* paused"))
    node.driver(fail="driver_not_loaded")
    agent.observe(4)
    assert len(agent.series("gpuwitness_gpu_withdrawn", driver="590.48.01", own="false")) >= 7


def test_a_gateway_says_what_it_lacks(tmp_path, keep):
    (tmp_path / "other").mkdir()
    assert "--prometheus" in keep(Gateway(tmp_path, *keep(Chat("webhook")).flags)).request("/api/v1/fleet")[1]
    page_only = keep(Gateway(tmp_path / "other", "--prometheus", "http://127.0.0.1:1"))
    status, said = page_only.request("/alertmanager", b"{}")
    assert status == 503 and "--notify" in said and gpuwitness("fleet").returncode == 64


@pytest.mark.parametrize("service", ["feishu", "dingtalk", "wecom", "slack", "teams", "webhook"])
def test_a_card_links_to_the_pages_unless_a_name_could_bend_the_link(tmp_path, keep, service):
    chat = keep(Chat(service))
    gateway = keep(Gateway(tmp_path, *chat.flags, "--fleet-url", "https://fleet.example/"))
    gateway.alertmanager("firing", {"node": "gpu-17", "pci": pci(0)}, {"node": "evil.example/)", "pci": pci(0)})
    wait_for(lambda: gateway.metric("gpuwitness_cards_delivered_total") == 2)
    bodies = re.sub(r'"\$schema": "[^"]*"', "", json.dumps([one.body for one in chat.messages]))
    assert sorted(re.findall(r"https?://[^/]+/", bodies)) == [
        "http://gpu-17:15133/", "https://fleet.example/", "https://fleet.example/"]
    assert gpuwitness("gateway", *chat.flags, "--node-url", "javascript:{node}").returncode == 64
