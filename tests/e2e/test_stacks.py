"""The whole story on each stack that sites run, with two clusters that share a node's name."""
import csv
import io
import json
import re
import time

import pytest

from chat import Chat
from fleet import Alertmanager, Exporter, Gateway, Prometheus, VictoriaMetrics, Vmalert, free_port
from harness import ROOT, Node, gpuwitness, pci, wait_for, xid
from scene import healthy_node

PATIENCE = 150


class Stack:
    """A store, a ruler, Alertmanager and the gateway, which the store scrapes too."""

    def __init__(self, name, folder, keep, targets, external_label="ruler=one"):
        self.chat, port = keep(Chat("webhook")), free_port()
        self.gateway = keep(Gateway(folder, *self.chat.flags, "--prometheus", f"http://127.0.0.1:{port}",
                                    "--repeat", "4s", "--log-level", "debug"))
        alertmanager = keep(Alertmanager(folder, self.gateway))
        targets = [*targets, self.gateway.url.removeprefix("http://")]
        self.delay = 3 if name == "prometheus" else 30
        rules = ["--keep-labels", "team"]
        if name == "prometheus":
            self.store = self.ruler = keep(Prometheus(folder, targets, alertmanager, rules=rules, port=port,
                                                      external_labels=dict([external_label.split("=")])))
        else:
            self.store = keep(VictoriaMetrics(folder, targets, port))
            self.ruler = keep(Vmalert(folder, self.store, alertmanager, external_label, rules))

    def news(self):
        return [title for title in self.chat.titles() if "Reminder" not in title]

    def wait_for_news(self, first, *titles):
        wait_for(lambda: len(self.news()) >= first + len(titles), PATIENCE)
        assert sorted(self.news()[first:]) == sorted(titles)

    def next_reminder(self):
        count = len(self.chat.messages)
        return wait_for(lambda: [one for one in self.chat.messages[count:] if one.title.startswith("Reminder")],
                        PATIENCE)[0]

    def wait_for_query(self, promql):
        return wait_for(lambda: self.store.query(promql), PATIENCE, pause=0.2)

    def wait_for_alerts(self, name, count):
        wait_for(lambda: len(self.ruler.alerts(name)) == count, PATIENCE, pause=0.2)
        return self.ruler.alerts(name)

    def fleet(self, *words):
        return gpuwitness("fleet", "--prometheus", self.store.url, *words)

    def check_rules(self):
        assert [(rule["name"], rule.get("lastError")) for rule in self.ruler.rules() if rule["health"] != "ok"] == []


@pytest.mark.parametrize("name", ["prometheus", "victoria-metrics"])
def test_fault_reminder_silence_a_reboot_that_fails_and_one_that_repairs(name, node, tmp_path, keep, request):
    namesake = Node(tmp_path / "namesake")
    request.addfinalizer(namesake.stop)
    namesake.driver(set={str(gpu): {"uuid": f"GPU-0000000{gpu}-bbbb-bbbb-bbbb-bbbbbbbbbbbb"} for gpu in range(8)})
    listen = ["--listen", f"127.0.0.1:{free_port()}"]
    agent = node.start(*listen)
    stack = Stack(name, tmp_path, keep, [(listen[1], {"cluster": "a", "team": "ml"}),
                                         (namesake.start().url.removeprefix("http://"), {"cluster": "b"})])
    node.print(xid(2, 31))
    stack.wait_for_query('gpuwitness_kernel_events_total{code="31"}')

    node.print(xid(7, 119))
    card = wait_for(lambda: stack.chat.messages, PATIENCE)[0]
    assert card.title == "Unhealthy: a/gpu-17 GPU 7 (Xid 119)" and "Drain the node and reboot it." in card.text
    stack.next_reminder()
    alert, = stack.ruler.alerts("GpuUnhealthy")
    assert {"cluster": "a", "team": "ml", "node": "gpu-17"}.items() <= alert["labels"].items()
    wait_for(lambda: re.search("GPU 7 .*Xid 119.*reboot it",
                               stack.ruler.alerts("GpuUnhealthy")[0]["annotations"]["summary"]))
    assert re.search(r"a/gpu-17 +unhealthy +\.{7}X +Xid 119 on GPU 7.*\nb/gpu-17 +healthy", stack.fleet("--all").stdout)
    rows = list(csv.DictReader(io.StringIO(stack.fleet("--csv").stdout)))
    assert [(row["cluster"], row["gpu"]) for row in rows if row["health"] != "healthy"] == [("a", "7")]

    dashboard = json.loads((ROOT / "deploy/grafana/gpuwitness.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])
               if not panel["title"].startswith("Against their")]  # those need busy GPUs, which test_peers.py has
    assert len(queries) > 10 and stack.store.query(queries[0])[0]["value"][1] == "16"
    assert [query for query in queries if not stack.store.query(query.replace("$node", "gpu-17"))] == []

    # A second GPU fails while the first is held.
    node.print(xid(3, 79))
    stack.wait_for_news(1, "Unhealthy: a/gpu-17 GPU 3 (Xid 79)")

    agent.stop()
    stack.wait_for_query('count(gpuwitness_paused) == 1')
    stack.next_reminder()
    time.sleep(stack.delay)  # for a false end to get through the rules
    assert "Xid" in stack.next_reminder().title and len(stack.ruler.alerts("GpuUnhealthy")) == 2
    assert re.search(r"a/gpu-17 +unhealthy .*silent.*Xid 119", stack.fleet().stdout)

    # The reboot repairs only GPU 3.
    node.reboot()
    node.unplug(pci(7))
    node.driver(absent=[7])
    node.start(*listen)
    card = wait_for(lambda: [one for one in stack.chat.messages if one.title.startswith("Recovered")], PATIENCE)[0]
    assert card.title == "Recovered: a/gpu-17 GPU 3 (Xid 79)" and "Also broken: GPU 7" in card.text
    stack.wait_for_query('gpuwitness_incident{kind="missing"}')
    stack.next_reminder()
    assert "power-cycle" in stack.next_reminder().text

    node.reboot()
    node.plug(pci(7))
    node.driver()
    node.start(*listen)
    wait_for(lambda: stack.chat.titles()[-1].startswith("Recovered: a/gpu-17 GPU 7"), PATIENCE)
    assert "reboot" in stack.chat.messages[-1].text and "Duration" in stack.chat.messages[-1].text
    stack.wait_for_alerts("GpuUnhealthy", 0)
    stack.gateway.alertmanager("firing", {"node": "last"})
    wait_for(lambda: "last" in stack.chat.titles()[-1])
    assert [title.split(":")[0] for title in stack.news()[:-1]] == ["Unhealthy", "Unhealthy", "Recovered", "Recovered"]
    assert not any("b/" in title for title in stack.chat.titles())
    losses = json.loads(stack.fleet("--losses", "--json").stdout)
    assert 0 < losses["gpu_hours"] < 0.2 and losses["repeat_offenders"] == []
    stack.check_rules()


@pytest.mark.parametrize("name", ["prometheus", "victoria-metrics"])
def test_a_drill_a_renaming_and_a_retirement_where_only_the_ruler_names_the_cluster(name, node, tmp_path, keep):
    listen = ["--listen", f"127.0.0.1:{free_port()}"]
    agent = node.start(*listen)
    stack = Stack(name, tmp_path, keep, [listen[1], keep(Exporter(healthy_node("other"))).address], "cluster=a")
    stack.wait_for_query("count(gpuwitness_paused) == 2")

    assert agent.ask("drill", "--gpu", "1").returncode == 0
    alert, = stack.wait_for_alerts("GpuUnhealthy", 1)
    assert alert["labels"]["drill"] == "true"
    stack.wait_for_news(0, "DRILL Unhealthy: a/gpu-17 GPU 1 (Xid 119)")
    agent.ask("set-healthy", "--all")
    stack.wait_for_alerts("GpuUnhealthy", 0)
    stack.wait_for_news(1, "Drill ended: a/gpu-17 GPU 1 (Xid 119)")

    node.print(xid(7, 119))
    stack.wait_for_news(2, "Unhealthy: a/gpu-17 GPU 7 (Xid 119)")
    refused = gpuwitness("retire", "gpu-17", "--gateway", stack.gateway.url)
    assert refused.returncode == 1 and "still reports" in refused.stderr

    agent.stop()
    agent = node.start(*listen, "--node-name", "gpu-18")
    stack.wait_for_news(3, "No longer watched: a/gpu-17 GPU 7 (Xid 119)", "Unhealthy: a/gpu-18 GPU 7 (Xid 119)")
    assert any("now called gpu-18" in one.text for one in stack.chat.messages)
    wait_for(lambda: [one["labels"]["node"] for one in stack.ruler.alerts("GpuUnhealthy")] == ["gpu-18"], PATIENCE)

    agent.stop()
    wait_for(lambda: gpuwitness("retire", "a/gpu-18", "--gateway", stack.gateway.url, "--by", "alice", "--note",
                                "sold").returncode == 0, PATIENCE, pause=1)
    stack.wait_for_news(5, "No longer watched: a/gpu-18 GPU 7 (Xid 119)")
    assert "alice has retired" in stack.chat.messages[-1].text and "sold" in stack.chat.messages[-1].text
    count = len(stack.chat.messages)
    stack.wait_for_alerts("GpuUnhealthy", 0)
    assert len(stack.chat.messages) == count
    assert [one["node"] for one in json.loads(stack.fleet("--json").stdout)["nodes"]] == ["other"]
    stack.check_rules()
