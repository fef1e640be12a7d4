import json
import re
import subprocess
import time
import urllib.request
from datetime import datetime, timezone

import pytest

from chat import SERVICES, Chat
from fleet import Gateway, Prometheus, free_port, series
from harness import HTTP, ROOT, gpuwitness, pci, replace, wait_for, xid
from scene import GPU, agent_text, closed_series

RESET_NEEDED = "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"
RESET_DONE = "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"
DEGRADED = {**GPU, "alertname": "GpuDegraded"}
WARNING = f"nothing shows a repair of: GPU 7 ({pci(7)}) Xid 119"


def test_the_rules_pass_their_tests_and_link_to_the_runbook():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/prometheus/rules_test.yml"], check=True)
    rules = "".join(path.read_text() for path in sorted((ROOT / "deploy/prometheus").glob("*.yml")))
    alerts = re.findall(r"alert: (\w+)", rules)
    assert rules == "".join(gpuwitness("rules", *flags).stdout for flags in (["--dcgm"], [])), "run ./dev chart"
    assert re.findall(r"runbook_url: docs/runbook.md#(\w+)", rules) == [alert.lower() for alert in alerts]
    assert sorted(re.findall(r"(?m)^## (Gpu\w+)", (ROOT / "docs/runbook.md").read_text())) == sorted(alerts)


def test_the_rules_for_dcgm_have_the_catalogs_fatal_xids():
    listed = re.search(r'xid=~"\|([\d|]+)"', gpuwitness("rules", "--dcgm").stdout)[1].split("|")
    fatal = re.findall(r"(?m)^{(\d+), kFatal", (ROOT / "src/catalog/xid_table.inc").read_text())
    assert listed == [code for code in fatal if not 144 <= int(code) <= 150]


def test_contact_lost_is_watched_through_a_restart_until_more_is_known(scene):
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.alert("firing")
    assert scene.card().title == "Unhealthy: a GPU 7 (Xid 119)"
    scene.show(None)
    scene.alert("resolved")
    card = scene.card()
    assert card.title.startswith("Contact lost: a GPU 7") and "recover" not in card.text.lower()
    wait_for(lambda: scene.gateway.metric("gpuwitness_outbox_cards") == 0)
    scene.gateway.stop()
    scene.start()
    scene.show(agent_text(2))
    assert scene.card().title.startswith("Reminder, unhealthy")
    scene.show(agent_text(1, "reboot"))
    assert scene.card().title == "Still degraded: a GPU 7 (Xid 63)"
    scene.alert("firing", {**GPU, "alertname": "GpuDegraded"})
    scene.alert("resolved", {**GPU, "alertname": "GpuDegraded"})
    scene.show(agent_text(0) + closed_series("xid", "quiet", code="63"))
    assert scene.card().title.startswith("Recovered: a GPU 7")


@pytest.mark.parametrize("closed_by, title", [("operator", "Closed by operator"), ("expired", "Expired")])
def test_a_close_on_trust_is_never_called_a_repair(scene, closed_by, title):
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(0, closed_by))
    scene.alert("resolved")
    card = scene.card()
    assert card.title.startswith(title) and not re.search("(?i)recover|repair", card.title + card.text)


@pytest.mark.parametrize("closed_by, repaired", [("reboot", True), ("operator", False), (None, False)])
def test_still_degraded_says_whether_the_worse_fault_was_repaired(scene, closed_by, repaired):
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(1, closed_by))
    scene.alert("resolved")
    card = scene.card()
    assert card.title == "Still degraded: a GPU 7 (Xid 63)"
    assert ("Evidence: " in card.text, WARNING in card.text) == (repaired, not repaired)


def test_still_degraded_after_lost_contact_warns_of_a_fault_that_ended_on_trust(scene):
    scene.show(agent_text(1))
    scene.alert("firing", DEGRADED)
    scene.card()
    scene.show("")
    scene.alert("resolved", DEGRADED)
    assert scene.card().title.startswith("Contact lost")
    scene.show(agent_text(1, "operator"))
    card = scene.card()
    assert card.title.startswith("Still degraded") and WARNING in card.text


@pytest.mark.parametrize("closed_by, title", [("operator", "Closed by operator"), (None, "Closed without evidence")])
def test_a_doubt_outlives_the_history_of_prometheus_and_a_restart(scene, closed_by, title):
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(1, closed_by))
    scene.alert("resolved")
    scene.card()
    wait_for(lambda: scene.gateway.metric("gpuwitness_outbox_cards") == 0)
    scene.gateway.stop()
    scene.show(agent_text(0) + closed_series("xid", "quiet", code="63"))
    scene.prometheus.forget()
    scene.prometheus.scrape()
    scene.start()
    assert scene.card().title == f"{title}: a GPU 7 (Xid 119)"


def test_a_milder_alert_that_begins_anew_still_warns(scene):
    scene.show(agent_text(1))
    scene.alert("firing", DEGRADED)
    scene.card()
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(1, "operator"))
    scene.gateway.alertmanager("firing", DEGRADED, starts=datetime.now(timezone.utc).isoformat())
    scene.alert("resolved")
    assert WARNING in scene.card().text


def test_a_drill_on_a_degraded_gpu_is_marked_and_undoes_no_repair(node, keep):
    chat, listen = keep(Chat("webhook")), ["--listen", f"127.0.0.1:{free_port()}"]
    agent = node.start(*listen)
    prometheus = keep(Prometheus(node.folder, [listen[1]], scrape="200ms"))
    gateway = keep(Gateway(node.folder, *chat.flags, "--prometheus", prometheus.url))
    starts = datetime.now(timezone.utc).isoformat()

    def card(status, health):
        wait_for(lambda: prometheus.query(f'gpuwitness_gpu_health{{pci="{pci(7)}"}} == {health}'), timeout=60)
        count = len(chat.messages)
        gateway.alertmanager(status, {"node": "gpu-17", "pci": pci(7)}, starts=starts)
        return wait_for(lambda: chat.messages[count:])[0]

    node.print(xid(7, 4242), xid(7, 119), xid(7, 154, RESET_NEEDED))
    card("firing", 2)
    node.print(xid(7, 154, RESET_DONE))
    assert "Evidence: " in card("resolved", 1).text
    assert agent.ask("drill", "--gpu", "7").returncode == 0
    assert card("firing", 2).title.startswith("DRILL Unhealthy")
    assert agent.ask("set-healthy", "--incident", agent.incidents(drill=True)[0]["id"], "--note", "x").returncode == 0
    assert card("resolved", 1).body["cards"][0]["unproven"] == []


def test_a_false_resolved_announces_nothing_and_the_gateway_nags_by_itself(scene):
    scene.gateway.stop()
    scene.start("--repeat", "2s")
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.alert("resolved")
    assert scene.card().title.startswith("Reminder, unhealthy")


def test_an_agent_that_forgot_its_incident_has_not_recovered(scene):
    scene.show(agent_text(2) + series("gpuwitness_incident_opened", time.time(), **GPU))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(0))
    scene.alert("resolved")
    assert scene.card().title.startswith("Closed without evidence")


@pytest.mark.parametrize("other", [{"kind": "missing"}, {"kind": "xid", "code": "119", "drill": "true"},
                                   {"kind": "xid", "code": "119", "ago": 10}], ids=["kind", "drill", "earlier"])
def test_the_close_of_another_incident_does_not_vouch_for_a_forgotten_one(scene, other):
    scene.show(agent_text(2) + series("gpuwitness_incident_opened", time.time() - 30, **GPU, kind="missing")
               + series("gpuwitness_incident_opened", time.time() - 5, **GPU, kind="xid", code="119"))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(0) + closed_series(closed_by="observed", **other))
    scene.alert("resolved")
    assert scene.card().title == "Closed without evidence: a GPU 7 (Xid 119)"


def test_health_without_a_record_is_no_recovery_although_the_fault_was_never_looked_up(scene):
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(0))
    scene.alert("resolved")
    assert scene.card().title.startswith("Closed without evidence")


@pytest.mark.parametrize("opened, title", [(-30, "Recovered"), (-10, "Closed without evidence")])
def test_a_repair_before_the_alert_started_counts_only_if_it_followed_the_fault(scene, opened, title):
    now = time.time()
    scene.show(agent_text(2) + series("gpuwitness_incident_opened", now + opened, **GPU))
    scene.show(agent_text(0) + closed_series("xid", "reset", ago=20, code="119"))
    scene.alert("firing")
    scene.card()
    scene.alert("resolved")
    assert scene.card().title.startswith(title)


def test_a_close_just_before_the_alert_started_is_still_the_operators(scene):
    scene.show(agent_text(0, "operator"))
    scene.starts = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
    time.sleep(1)
    scene.alert("firing")
    scene.card()
    scene.alert("resolved")
    assert scene.card().title.startswith("Closed by operator")


def test_another_rule_about_the_gpu_neither_hides_a_fault_nor_recovers_on_its_health(scene):
    hot = {**GPU, "alertname": "GpuTooHot"}
    scene.show(agent_text(0))
    scene.alert("firing", hot)
    scene.card()
    scene.alert("resolved", hot)
    assert scene.card().title.startswith("Closed")
    scene.alert("firing", hot)
    scene.card()
    scene.show(agent_text(2))
    scene.alert("firing")
    assert scene.card().title == "Unhealthy: a GPU 7 (Xid 119)"


def test_an_end_that_no_sender_announces_is_found_and_a_late_firing_reopens_nothing(scene):
    scene.gateway.stop()
    scene.start("--repeat", "2s")
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(0, "reboot"))
    assert scene.card().title.startswith("Recovered")
    scene.alert("firing")
    scene.alert("firing", {"node": "last"})
    assert "last" in scene.card().title


@pytest.mark.parametrize("closed_by, title", [("reset", "Recovered"), ("operator", "Closed by operator")])
def test_a_fault_whose_end_went_untold_counts_in_the_next_ones_recovery(scene, closed_by, title):
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    first = closed_series("xid", closed_by, code="119")
    scene.show(agent_text(2).replace('"119"', '"79"') + first)
    scene.starts = datetime.now(timezone.utc).isoformat()
    scene.alert("firing")
    assert scene.card().title == "Unhealthy: a GPU 7 (Xid 79)"
    scene.gateway.kill()
    scene.start()
    scene.show(agent_text(0) + first + closed_series("xid", "reset", code="79"))
    scene.alert("resolved")
    assert wait_for(lambda: [one for one in scene.chat.titles() if "Unhealthy" not in one])[0].startswith(title)


def test_a_nodes_recovery_waits_for_its_broken_gpu(scene):
    whole = {"alertname": "GpuNodeUnhealthy", "node": "a"}
    scene.show(agent_text(2) + series("gpuwitness_node_health", 0, node="a"))
    scene.alert("firing", whole)
    scene.card()
    scene.alert("resolved", whole)
    scene.alert("firing", {"node": "last"})
    assert "last" in scene.card().title
    scene.show(agent_text(0) + series("gpuwitness_node_health", 0, node="a")
               + series("gpuwitness_incident_closed", time.time(), node="a", kind="xid", code="154",
                        closed_by="reboot"))
    assert scene.card().title == "Recovered: a (Xid 154)"


def test_another_sources_xid_is_not_taken_for_the_drill(scene):
    scene.show(agent_text(2, drill="true"))
    scene.alert("firing", {"alertname": "DcgmXid", "Hostname": "a", "gpu": "7", "xid": "79"})
    assert scene.card().title == "Unhealthy: a GPU 7 (Xid 79)"


def test_another_sources_xid_needs_a_record_of_its_own(scene):
    foreign = {"alertname": "DcgmXid", "Hostname": "a", "gpu": "7", "xid": "79"}
    scene.show(agent_text(0))
    scene.alert("firing", foreign)
    scene.card()
    scene.show(agent_text(0) + closed_series("xid", "quiet", code="63"))
    scene.alert("resolved", foreign)
    assert scene.card().title == "Closed without evidence: a GPU 7 (Xid 79)"


def test_a_close_on_trust_is_remembered_while_another_fault_goes_on(scene):
    scene.gateway.stop()
    scene.start("--repeat", "1s")
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(2) + closed_series("xid", "operator", code="79"))
    time.sleep(3)
    scene.show(agent_text(2))
    scene.prometheus.forget()
    scene.show(agent_text(0, "reboot"))
    assert scene.card().title == "Closed by operator: a GPU 7 (Xid 79)"


def test_a_real_fault_during_a_drill_is_told(scene):
    scene.show(agent_text(2, drill="true") + series("gpuwitness_replay", node="a"))
    scene.alert("firing")
    assert scene.card().title.startswith("REPLAY DRILL Unhealthy")
    scene.show(agent_text(2))
    assert scene.card().title.startswith("Unhealthy")


def test_the_card_says_what_a_reboot_will_hit(scene):
    def pod(node, gpu, name, owner):
        return series("gpuwitness_gpu_workload", node=node, pci=pci(gpu), workload_namespace="ml", workload_pod=name,
                      owner_kind="Deployment", owner=owner)
    places = [("a", 0, "t-1"), ("a", 1, "t-1"), ("a", 7, "t-2"), ("b", 0, "t-3")]
    scene.show(agent_text(2) + "".join(pod(*place, 'tr"ain') for place in places) + pod("b", 1, "s-1", "serve"))
    scene.alert("firing")
    lines = scene.card().text.splitlines()
    assert 'A reboot hits: Deployment ml/tr"ain, 2 on this node of 3 in the cluster' in lines
    assert [line for line in lines if line.startswith("GPU")] == [
        "GPU 0: ml/t-1", "GPU 1: ml/t-1", "GPU 7: ml/t-2 ◀ failed"]


def test_gpuds_labels_from_nightingale_are_traced_to_the_agent(scene):
    def send(recovered):
        event = {"rule_name": "GPU down", "is_recovered": recovered, "first_trigger_time": int(time.time()) - 1,
                 "tags": ["Hostname=192.0.2.10", "gpu=7", "uuid=GPU-7", "xid=119"], "tags_map": None,
                 "annotations": None,
                 "runbook_url": f"http://127.0.0.1:{trap.port}/", "callbacks": [f"http://127.0.0.1:{trap.port}/"]}
        assert scene.gateway.request("/nightingale", json.dumps(event if recovered else [event]).encode())[0] == 200
    trap = scene.keep(Chat("webhook"))
    scene.show(agent_text(2))
    send(False)
    assert scene.card().title == "Unhealthy: a GPU 7 (Xid 119)"
    scene.show(agent_text(0, "reboot"))
    send(True)
    assert scene.card().title == "Recovered: a GPU 7 (Xid 119)"
    assert trap.requests == []


@pytest.mark.parametrize("host", ["Hostname", "hostname"])
def test_with_dcgm_alone_only_moving_readings_are_evidence(scene, host):
    def dcgm(power, card="GPU-a"):
        return "".join(series(f"DCGM_FI_DEV_{name}", value, **{host: node}, gpu=gpu, UUID=card + gpu, namespace="ml",
                              pod=pod)
                       for name, value in (("GPU_TEMP", 30), ("POWER_USAGE", power))
                       for node, gpu, pod in ((host, "0", "web-7d9f8b6c5-abcde"), (host, "1", "db-0"),
                                              ("other", "0", "web-7d9f8b6c5-fghjk")))
    frozen = {"alertname": "GpuTelemetryFrozen", host: host, "gpu": "0", "UUID": "GPU-a0"}
    lost = {"alertname": "XidSeen", host: host, "gpu": "1", "err_code": "79"}
    scene.show(dcgm(48))
    scene.alert("firing", frozen)
    text = scene.card().text
    assert "ml/web, 1 on this node of 2 in the cluster" in text and "GPU 0: ml/web-7d9f8b6c5-abcde ◀ failed" in text
    scene.show(dcgm(50, "GPU-neighbour"))
    scene.show(dcgm(51, "GPU-neighbour"))
    scene.alert("resolved", frozen)
    assert scene.card().title.startswith("Contact lost")
    scene.show(dcgm(49))
    assert scene.card().title.startswith("Recovered")
    scene.alert("firing", lost)
    assert "fell off the PCIe bus" in scene.card().text
    scene.alert("resolved", lost)
    assert scene.card().title.startswith("Contact lost")


def test_a_silent_agent_that_returns_is_no_recovery(scene):
    silent = {"alertname": "GpuAgentSilent", "node": "a", "severity": "warning"}
    scene.alert("firing", silent)
    scene.card()
    scene.show(agent_text(2))
    scene.alert("resolved", silent)
    assert scene.card().title == "Contact is back: a (GpuAgentSilent)"


def test_without_prometheus_a_plain_card_goes_out_even_after_a_kill(tmp_path, keep):
    chat = keep(Chat("webhook"))
    flags = [*chat.flags, "--prometheus", f"http://127.0.0.1:{free_port()}", "--store-lag", "1s"]
    gateway = keep(Gateway(tmp_path, *flags))
    gateway.alertmanager("firing", GPU, summary="GPU is\nunhealthy")
    gateway.kill()
    gateway = keep(Gateway(tmp_path, *flags))
    card, = wait_for(lambda: chat.messages)
    assert card.title == f"Unhealthy: a GPU {pci(7)} (GpuUnhealthy)"
    assert "Prometheus did not answer" in card.text and r"GPU is\x0aunhealthy" in card.text
    gateway.alertmanager("resolved", GPU)
    assert wait_for(lambda: chat.messages[1:])[0].title.startswith("Contact lost")
    assert gateway.metric("gpuwitness_gateway_prometheus_up") == 0
    subprocess.run(["promtool", "check", "metrics"], input=gateway.request("/metrics")[1].encode(), check=True)


@pytest.mark.parametrize("nodes", [50, 400])
def test_many_nodes_failing_at_once_make_digests_within_every_limit(tmp_path, keep, nodes):
    chats = [keep(Chat(service)) for service in SERVICES if (service, nodes) != ("teams", 400)]  # that takes minutes
    gateway = keep(Gateway(tmp_path, *(flag for chat in chats for flag in chat.flags)))
    names = [f"node-{number:03}" for number in range(nodes)]
    for first in range(0, nodes, nodes // 50):
        gateway.alertmanager("firing", *({"node": name, "pci": pci(1)} for name in names[first:first + nodes // 50]))
    wait_for(lambda: gateway.metric("gpuwitness_cards_delivered_total") == len(chats) * nodes, timeout=120)
    for chat in chats:
        assert chat.titles()[0].startswith("Digest") and len(chat.messages) <= nodes / 20
        assert re.findall(r"node-\d+", "".join(message.text for message in chat.messages)) == names


def test_a_slow_prometheus_holds_no_card_back(tmp_path, keep):
    def answer(request, query):
        slow.requests.append(query)
        time.sleep(1)
        return 200, {"data": {"result": []}}, {}
    chat, slow = keep(Chat("webhook")), keep(Chat("webhook"))
    slow.answer = answer
    gateway = keep(Gateway(tmp_path, *chat.flags, "--prometheus", slow.url))
    gateway.alertmanager("firing", *({"node": f"n{number}", "pci": pci(1)} for number in range(50)))
    assert len(wait_for(lambda: chat.messages)[0].body["cards"]) == 50
    assert len(slow.requests) < 15


def test_webhooks_need_the_token_and_the_right_shape(tmp_path, keep):
    replace(tmp_path / "token", "s3cret/+\n")
    gateway = keep(Gateway(tmp_path, *keep(Chat("webhook")).flags, "--token-file", tmp_path / "token"))
    empty = b'{"alerts": []}'
    assert [gateway.request(path, empty)[0] for path in ("/alertmanager", "/alertmanager?token=x")] == [401, 401]
    for header in ("Bearer s3cret/+", "Basic dTpzM2NyZXQvKw=="):
        assert HTTP.open(urllib.request.Request(gateway.url + "/alertmanager", empty,
                                                {"Authorization": header})).status == 200
    for route in ("alertmanager", "nightingale"):
        for body in (b"", b"{}", b'{"alerts": [1]}', b"[" * 100000, b"[3]"):
            assert gateway.request(f"/{route}?token=s3cret%2F%2B", body)[0] == 400


@pytest.mark.parametrize("language, advice", [("en", "Run gpuwitness status on the node"), ("zh", "gpuwitness status")])
def test_a_fault_of_an_agent_without_reasons_is_not_called_harmless(scene, language, advice):
    scene.gateway.stop()
    scene.start("--language", language)
    full = {"node": "a", "kind": "storage", "severity": "degraded", "action": "none", "drill": "false"}
    scene.show(series("gpuwitness_node_health", 1, node="a") + series("gpuwitness_incident", **full))
    scene.alert("firing", {"node": "a", "alertname": "GpuNodeDegraded"})
    assert advice in scene.card().text


def test_two_full_disks_share_a_series_and_are_both_named(scene):
    full = {"node": "a", "kind": "storage", "severity": "degraded", "action": "none", "drill": "false"}
    reasons = [series("gpuwitness_incident_reason", time.time(), **full, reason="disk_full", arg_incident=path[1:],
                      arg_path=path) for path in ("/data", "/scratch")]
    scene.show(series("gpuwitness_node_health", 1, node="a") + series("gpuwitness_incident", **full) + "".join(reasons))
    scene.alert("firing", {"node": "a", "alertname": "GpuNodeDegraded"})
    text = scene.card().text
    assert all(words in text for words in ("disk at /data is almost full", "disk at /scratch is", "Make room on it."))
