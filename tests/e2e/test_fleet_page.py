"""The fleet's page in a real browser, on a real Prometheus whose series are written by hand."""
import csv
import json
import subprocess
import time
from urllib.parse import quote

import pytest

from browser import PHONE
from fleet import Exporter, Gateway, Prometheus, Proxy, series
from harness import gpuwitness, pci, replace, wait_for


def agent(name, model="NVIDIA H100 80GB HBM3", xid=None, age=600, gpus=8, **incident):
    """With `xid`, GPU 0 has that fault."""
    text = series("gpuwitness_paused", 0, node=name) + series("gpuwitness_node_health", 0, node=name)
    for gpu in range(gpus):
        where, is_broken = {"node": name, "pci": pci(gpu)}, bool(xid) and gpu == 0
        text += series("gpuwitness_gpu_health", 2 * is_broken, **where)
        text += series("gpuwitness_gpu_in_service", int(not is_broken or incident.get("drill") == "true"), **where)
        text += series("gpuwitness_gpu_info", **where, gpu=str(gpu), uuid=f"GPU-{name}-{gpu}", model=model,
                       driver="570.10")
    if xid:
        where = {"node": name, "pci": pci(0), "kind": "xid", "code": str(xid)} if xid != "fell_off_bus" else {
            "node": name, "pci": pci(0), "kind": xid}
        labels = {**where, "gpu": "0", "severity": "unhealthy", "action": "reboot", "drill": "false", **incident}
        text += series("gpuwitness_incident_opened", time.time() - age, **where)
        text += series("gpuwitness_incident", **{key: value for key, value in labels.items() if "ack" not in key})
        text += series("gpuwitness_incident_reason", time.time() - age, **labels, reason=where["kind"])
    return text


def rows(browser):
    return browser.texts("#attention td:first-child a")


def mapped(browser):
    return sorted(browser.texts("#map > * > :first-child"))


def names(gateway, query):
    return sorted(node["node"] for node in json.loads(gateway.request("/api/v1/fleet?" + query)[1])["nodes"])


@pytest.fixture
def start(tmp_path, keep):
    """Takes (exporter, labels) pairs or exporters, and gives the gateway and its Prometheus."""
    def start(*targets, **more):
        pairs = [target if isinstance(target, tuple) else (target, {}) for target in targets]
        prometheus = keep(Prometheus(tmp_path, [(getattr(one, "address", one), labels) for one, labels in pairs],
                                     **more))
        wait_for(lambda: prometheus.query(f"count(up) == {len(pairs)}"), 60)
        prometheus.scrape()
        proxy = keep(Proxy(prometheus))
        return keep(Gateway(tmp_path, "--prometheus", proxy.url)), prometheus, proxy
    return start


def test_the_filter_matches_whole_words_in_either_language(start, keep, browser):
    models = {"h20": "NVIDIA H20", "h200": "NVIDIA H200", "l4": "NVIDIA L4", "l40s": "NVIDIA L40S", "a10": "NVIDIA A10",
              "a10g": "NVIDIA A10G", "a100": "NVIDIA A100-SXM4-80GB"}
    text = "".join(agent(f"n{number}", model) for number, model in enumerate(models.values()))
    text += agent("gpu-1", xid=79) + agent("gpu-17", xid=119) + agent("gpu-79") + agent("gpu-2", xid="fell_off_bus")
    gateway, *_ = start((keep(Exporter(text)), {"cluster": "prod"}),
                        (keep(Exporter(agent("eu"))), {"cluster": "prod-eu"}))
    broken = ["gpu-1", "gpu-17", "gpu-2"]
    for words, wanted in {
            **{model.upper(): [f"n{number}"] for number, model in enumerate(models)}, "79": ["gpu-1"],
            "xid119": ["gpu-17"],
            "Xid 11": [], "out of service": broken, "withdrawn": broken, "故障": broken, "故障\u3000h100": broken,
            "掉卡": ["gpu-2"],
            "fell off the bus": ["gpu-2"], "gpu-1": ["gpu-1"], "prod-eu": ["eu"], "prod eu": [],
            "prod/gpu-17": ["gpu-17"],
            "570.1": [], "570 healthy gpu": ["gpu-79"], "reboot 0000:01:00": broken}.items():
        assert names(gateway, "filter=" + quote(words)) == wanted, words
    assert names(gateway, "filter=h100+xid+119") == ["gpu-17"]

    browser.open(gateway.url + "/?lang=zh&filter=" + quote("h100\u3000"))
    browser.see("#attention", "GPU 0：掉卡")
    assert browser.see(".model", "NVIDIA H100 80GB HBM3")
    browser.look("fleet-chinese")
    browser.click("#stat-unhealthy")
    wait_for(lambda: mapped(browser) == [f"prod/{name}" for name in broken])
    assert browser.texts("#name") == ["集群 · h100 故障"]
    browser.open(gateway.url + "/?filter=xid119")
    browser.emulate(PHONE)
    assert browser.see("#updated",
                       "1 node · Updated") and browser.run("return document.getElementById('updated').offsetHeight")
    assert browser.see("#attention", "Xid 119 on GPU 0for 10 min→ reboot")


def test_a_new_fault_comes_first_and_silent_nodes_are_counted_whole(start, keep, browser):
    leaving = keep(Exporter("".join(agent(f"old-{i}", xid=79, age=9000) for i in range(8))
                            + "".join(agent(f"off-{i}") for i in range(120))))
    staying = keep(Exporter(agent("a-drill", xid=119, age=5, drill="true") + agent("well")
                            + agent("a-taken", xid=119, age=5, ack_by="ada", ack_at="2026-01-01T00:00:00Z",
                                    ack_until="2099-01-01T00:00:00Z")))
    gateway, prometheus, _ = start(leaving, staying, rules=True, scrape="1s")
    wait_for(lambda: prometheus.query("count(gpuwitness:gpu_unhealthy:last_seen > 0) == 10"))
    leaving.text = None
    staying.text += agent("z-new", xid=119, age=60)
    prometheus.scrape()
    browser.open(gateway.url)
    wait_for(lambda: browser.texts(".stat b")[4:5] == ["128"], 60)
    assert browser.texts(".stat b") == ["11", "0", "10", f"{128 * 8 - 8:,}", "128", "29"]
    assert rows(browser)[0] == "z-new" and rows(browser)[1].startswith("old-")
    browser.look("fleet-silent")
    browser.click("#all-rows")
    assert rows(browser)[-2:] == ["a-taken", "a-drill"]


def test_namesakes_in_two_clusters_stay_two_nodes(start, keep, browser):
    failing = keep(Exporter(agent("gpu-01", xid=119)))
    gateway, prometheus, _ = start((failing, {"cluster": "a"}),
                                   (keep(Exporter(agent("gpu-01").replace("GPU-", "GPU-b"))), {"cluster": "b"}),
                                   rules=True)
    wait_for(lambda: prometheus.query("gpuwitness:gpu_unhealthy:last_seen > 0"))
    failing.text = None
    browser.open(gateway.url)
    row, = browser.see("#attention tbody tr", "silent")
    assert "a/gpu-01" in row and "✕ unhealthy" in row and mapped(browser) == ["a/gpu-01", "b/gpu-01"]
    assert "GPU-b" not in gateway.request("/api/v1/fleet?filter=unhealthy")[1]


def test_an_agent_that_dies_while_prometheus_restarts_and_one_that_never_ran(start, keep, browser):
    dying = keep(Exporter(agent("dies")))
    gateway, prometheus, _ = start(dying, keep(Exporter(agent("lives"))), "127.0.0.1:1")
    prometheus.close()
    dying.text = None
    prometheus.start()
    prometheus.scrape()
    assert prometheus.query('gpuwitness_paused{node="dies"}'), "its last sample is not marked as stale"
    browser.open(gateway.url)
    assert len(browser.see("#attention tbody tr", "silent")) == 2 and mapped(browser) == ["127.0.0.1:1", "dies",
                                                                                          "lives"]


def test_a_partial_or_failing_store_is_a_banner_with_its_own_words(start, keep, browser):
    gateway, _, proxy = start(keep(Exporter(agent("a") + agent("b"))))
    proxy.extra = {"warnings": ["remote store eu-1 is down"]}
    browser.open(gateway.url)
    assert browser.see(".banner", "remote store eu-1 is down") and browser.texts(".healthy") == []
    proxy.meddle = lambda *_: (422, json.dumps({"status": "error", "error": "too many samples"}))
    time.sleep(3)  # for which the gateway keeps an answer
    browser.tab_to("filter")
    browser.press("a")
    banner = browser.see(".banner", "too many samples")
    assert browser.texts("#name") == ["Fleet"], "the rows are not those of the new filter"
    browser.driver.execute_cdp_cmd("Network.enable", {})
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/v1/fleet*"]})
    browser.press("b")
    time.sleep(1)
    assert browser.see(".banner", "too many samples") == banner


def test_a_spreadsheet_keeps_the_exports_text(start, keep, browser, tmp_path):
    gateway, prometheus, _ = start(keep(Exporter(agent("007", gpus=1))))
    browser.open(gateway.url)
    browser.see("#map", "007")
    exported = gateway.request("/" + browser.run("return document.getElementById('fleet-csv').getAttribute('href')"))[1]
    for text in (exported, gpuwitness("fleet", "--prometheus", prometheus.url, "--spreadsheet").stdout):
        replace(tmp_path / "fleet.csv", text)
        subprocess.run(["ssconvert", "fleet.csv", "opened.csv"], cwd=tmp_path, check=True, capture_output=True,
                       env={"HOME": str(tmp_path), "PATH": "/usr/bin", "LANG": "C.UTF-8"})
        row, = csv.DictReader((tmp_path / "opened.csv").open())
        assert (row["node"], row["pci"], row["driver"], row["gpu"]) == ("007", pci(0), "570.10", "0")
    assert '"0000:01:00.0"' in gateway.request("/api/v1/fleet.csv")[1]


def backfill(folder):
    """One H100 has failed twice in the node "before", for 3 h in all; an A100 once, for 4 h."""
    now, lines = int(time.time()) // 7200 * 7200, []
    for node, uuid, model, spans in (("before", "GPU-moved-0", "H100", [(50, 2), (30, 1)]),
                                     ("other", "GPU-x", "A100", [(10, 4)])):
        name = series("gpuwitness_gpu_withdrawn", "", node=node, pci=pci(5), uuid=uuid, kind="xid", code="119",
                      model=model,
                      driver="550", own="true").strip()
        for hours_ago, hours in spans:
            began = now - 3600 * hours_ago
            back = began + 3600 * hours
            # Prometheus keeps showing the last sample for five minutes, and the outage ends when the node is back.
            lines += [f"{name} {began} {at}" for at in range(began, back - 300, 60)]
            lines += [f'gpuwitness_paused{{node="{node}"}} 0 {at}' for at in range(back, back + 900, 60)]
    replace(folder / "past", "\n".join(sorted(lines, key=lambda line: int(line.split()[-1]))) + "\n# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", folder / "past", folder / "tsdb"],
                   check=True,
                   capture_output=True)


def test_the_losses_follow_the_filter_and_say_when_they_load_or_are_old(start, keep, browser, tmp_path):
    backfill(tmp_path)
    gateway, prometheus, proxy = start(keep(Exporter(agent("moved") + agent("other", xid=79))))
    proxy.meddle = lambda _, form: time.sleep(2) if "count_values without" in form["query"] else None
    browser.open(gateway.url)
    assert browser.see("#map", "moved") and browser.texts("#total") == ["Loading…"]
    assert browser.see("#offenders td", "·") == [f"moved · {pci(0)}"] and browser.see("#total", "7 in all")
    for words, hours in (("h100", 3), ("unhealthy", 4), ("before xid 119", 3), ("xid 79", 0)):
        assert round(json.loads(gateway.request("/api/v1/losses?filter=" + quote(words))[1])["gpu_hours"]) == hours
    assert gpuwitness("fleet", "--prometheus", prometheus.url, "--losses", "a100").stdout.startswith("4.")
    browser.tab_to("filter")
    browser.press("h100")
    browser.see("#total", "in all · h100")
    assert "A100" not in browser.texts("#losses")[0]
    browser.look("fleet-losses")
    gateway.stop()
    browser.press(" ")
    assert browser.see("#total", "These figures are old") and browser.texts(".old #losses")
