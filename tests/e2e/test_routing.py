"""Who is told, how often, and in which words."""
import re
import time
from datetime import datetime, timezone

import pytest

from chat import Chat, Refusal, error, feishu_error
from fleet import Gateway, series
from harness import gpuwitness, pci, replace, wait_for, xid
from scene import GPU, agent_text


def alert(status, gpu):
    return {"status": status, "labels": {"alertname": "GpuUnhealthy", "node": "a", "pci": pci(gpu)},
            "startsAt": "2026-01-01T00:00:00Z"}


def test_only_the_senders_own_repeat_is_a_reminder(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags))
    first, second = {"externalURL": "http://am-0"}, {"externalURL": "http://am-1"}
    gateway.deliver([alert("firing", 0)], **first)
    wait_for(lambda: chat.messages)
    time.sleep(15)
    gateway.deliver([alert("firing", 0)], **first)  # a peer behind the same address
    time.sleep(26)
    gateway.deliver([alert("firing", 0)], **second)
    gateway.alertmanager("firing", {"node": "b"})
    wait_for(lambda: chat.messages[1:])
    gateway.deliver([alert("firing", 0)], **first)
    wait_for(lambda: chat.messages[2:])
    assert [(card["news"], card["node"]) for card in chat.cards()] == [
        ("firing", "a"), ("firing", "b"), ("reminder", "a")]


def test_alerts_about_no_node_are_not_unhealthy_nodes(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags))
    stopped = {"alertname": "GpuRemediationStopped", "severity": "critical", "cluster": "a"}
    gateway.alertmanager("firing", {"alertname": "Watchdog", "severity": "none"}, {"alertname": "DatasourceNoData"},
                         stopped, summary="So many have failed")
    wait_for(lambda: len(chat.messages) == 2)
    gateway.alertmanager("resolved", stopped)
    wait_for(lambda: len(chat.messages) == 3)
    assert chat.titles() == ["Alert: DatasourceNoData", "Alert: GpuRemediationStopped (a)",
                             "Alert ended: GpuRemediationStopped (a)"]
    assert "So many have failed" in chat.messages[1].text
    assert not re.search("(?i)node|broken|prometheus", "".join(one.text for one in chat.messages))


def test_a_webhook_picks_its_channels_by_name(tmp_path, keep):
    team_a, team_b = keep(Chat("feishu")), keep(Chat("webhook"))
    replace(tmp_path / "b", team_b.url)
    gateway = keep(Gateway(tmp_path, "--notify", f"feishu={team_a.url}&name=team-a",
                           "--notify", f"webhook=@{tmp_path}/b#name=team-b"))
    for node, to in (("n1", "team-a"), ("n2", "team-b"), ("n3", None), ("n4", "team-a"), ("n4", "team-b")):
        gateway.alertmanager("firing", {"node": node}, to=to)
    gateway.alertmanager("firing", {"node": "n5"}, to="team-c", answer=400)
    wait_for(lambda: len(team_a.messages) == len(team_b.messages) == 3)
    assert [re.findall(r"n\d", "".join(chat.titles())) for chat in (team_a, team_b)] == [
        ["n1", "n3", "n4"], ["n2", "n3", "n4"]]
    assert gateway.metric("gpuwitness_cards_delivered_total", channel="team-a") >= 2
    twice = gpuwitness("gateway", *["--notify", f"webhook={team_b.url}#name=x"] * 2)
    assert twice.returncode == 64 and "two channels are called x" in twice.stderr


def test_pagerduty_resolves_only_what_has_closed(scene):
    pager = scene.keep(Chat("pagerduty"))
    scene.gateway.stop()
    scene.start(*pager.flags)
    other = {**GPU, "pci": pci(2)}
    scene.show(agent_text(2) + series("gpuwitness_gpu_health", 2, **other))
    scene.gateway.alertmanager("firing", GPU, other, starts=scene.starts)
    scene.card(), scene.card()
    scene.show(None)
    scene.alert("resolved")
    assert scene.card().title.startswith("Contact lost")
    scene.show(agent_text(0, "reboot") + series("gpuwitness_gpu_health", 2, **other))
    wait_for(lambda: "resolve" in pager.titles())
    keys = [one.body["dedup_key"] for one in pager.messages]
    assert [one.body["event_action"] for one in pager.messages] == ["trigger"] * 3 + ["resolve"]
    assert keys[0] != keys[1] == keys[2] == keys[3] and "reboot it" in pager.messages[1].text
    assert "integration key" in gpuwitness("gateway", "--notify", "pagerduty=https://events.example/").stderr


def test_the_agent_pages_and_resolves_by_itself(node, keep):
    pager = keep(Chat("pagerduty"))
    node.start(*pager.flags, "--timezone", "Asia/Shanghai")
    node.print(xid(7, 119))
    assert re.search(r"Since: .* UTC\+08:00", wait_for(lambda: pager.messages)[0].text)
    node.reboot()
    node.start(*pager.flags, "--node-name", "renamed")
    trigger, resolve = wait_for(lambda: pager.messages[1:] and pager.messages)
    assert resolve.title == "resolve" and resolve.body["dedup_key"] == trigger.body["dedup_key"]


@pytest.mark.parametrize("zone, since", [("UTC", "03:12:09 UTC"), ("America/New_York", "22:12:09 UTC-05:00"),
                                         ("+05:30", "08:42:09 UTC+05:30"), ("UTC+8", None), ("Shanghai", None)])
def test_the_time_zone(tmp_path, keep, zone, since):
    chat = keep(Chat("webhook"))
    if not since:
        assert "such as Asia/Shanghai" in gpuwitness("gateway", *chat.flags, "--timezone", zone).stderr
        return
    keep(Gateway(tmp_path, *chat.flags, "--timezone", zone)).alertmanager("firing", GPU)
    assert since + "\n" in wait_for(lambda: chat.messages)[0].text


@pytest.mark.parametrize("service, refusal", [
    ("feishu", Refusal(400, {"code": 9499, "msg": "too many request"})),
    ("wecom", error(45033, "api concurrent limit")),
    ("teams", Refusal(200, "Webhook message delivery failed with error: "
                           "Microsoft Teams endpoint returned HTTP error 429"))])
def test_a_rate_limit_loses_nothing_and_blames_no_secret(tmp_path, keep, service, refusal):
    chat = keep(Chat(service))
    chat.script = [refusal] * 2
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", GPU, summary="the details")
    assert "the details" in wait_for(lambda: chat.messages, 60)[0].text
    assert chat.requests[1] - chat.requests[0] >= 4 and "secret" not in gateway.output.read_text()


def test_a_card_that_feishu_refuses_holds_up_no_other(tmp_path, keep):
    chat = keep(Chat("feishu"))
    chat.script = [feishu_error(11246, "card is invalid")] * 2
    keep(Gateway(tmp_path, *chat.flags)).alertmanager("firing", GPU, {**GPU, "node": "b"})
    assert "Unhealthy: b" in wait_for(lambda: chat.messages)[0].title


def test_a_message_names_the_workload_that_was_hit_and_not_the_agents_pod(scene):
    hit = series("gpuwitness_incident_workload", **GPU, kind="xid", code="119", workload_namespace="ml",
                 workload_pod="train-0")
    own = series("DCGM_FI_DEV_GPU_TEMP", Hostname="a", gpu="1", namespace="gpuwitness", pod="gpuwitness-abcde")
    scene.show(agent_text(2) + hit + own)
    scene.alert("firing")
    text = scene.card().text
    assert "Workload hit: ml/train-0" in text and "gpuwitness/" not in text


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_healthy_node_that_was_scaled_down_is_let_go(scene, is_broken):
    silent = {"alertname": "GpuAgentSilent", "node": "a", "severity": "warning"}
    scene.starts = datetime.fromtimestamp(time.time() - 6000, timezone.utc).isoformat()
    scene.gateway.alertmanager("firing", silent, *([GPU] if is_broken else []), starts=scene.starts)
    wait_for(lambda: len(scene.chat.messages) == 1 + is_broken)
    scene.alert("resolved", silent)
    time.sleep(2)
    scene.alert("firing", {"alertname": "Last"})
    wait_for(lambda: "Alert: Last" in scene.chat.titles())
    assert scene.chat.titles()[1 + is_broken:-1] == ([] if is_broken else ["No longer watched: a (GpuAgentSilent)"])


def test_retiring_needs_the_token_and_one_node_and_outlasts_a_restart(tmp_path, keep):
    chat = keep(Chat("webhook"))
    replace(tmp_path / "token", "s3cret")
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", {**GPU, "cluster": "x"}, {**GPU, "cluster": "y"})
    wait_for(lambda: gateway.metric("gpuwitness_cards_delivered_total") == 2)
    gateway.stop()
    gateway = keep(Gateway(tmp_path, *chat.flags, "--token-file", tmp_path / "token"))

    def retire(name, *flags):
        return gpuwitness("retire", name, "--gateway", gateway.url, *flags)
    token = ["--token-file", tmp_path / "token"]
    assert "--token-file" in retire("x/a").stderr and "x/a or y/a" in retire("a", *token).stderr
    assert "no node b is known" in retire("b", *token).stderr and retire("x/a", *token).returncode == 0
    assert wait_for(lambda: chat.messages[2:])[0].title.startswith("No longer watched: x/a")
    gateway.stop()
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", {**GPU, "cluster": "x"}, {"node": "z"})
    assert "z" in wait_for(lambda: chat.messages[3:])[0].title
    assert gateway.metric("gpuwitness_node_retired", retired_node="a", retired_cluster="x") > 0


def test_beyond_loopback_the_gateway_needs_a_token_or_a_flag(tmp_path):
    # The address is of no machine, so the second attempt fails as it begins to listen.
    flags = ["gateway", "--listen", "192.0.2.1:15134", "--state-dir", tmp_path,
             "--notify", "webhook=http://127.0.0.1:1/"]
    refused, allowed = gpuwitness(*flags), gpuwitness(*flags, "--no-token")
    assert refused.returncode == 64 and "--no-token" in refused.stderr
    assert allowed.returncode == 1 and "Choose another address" in allowed.stderr


@pytest.mark.parametrize("flags, words", [(["--keep-labels", "team-a"], "names of labels"),
                                          (["--cluster-labels", "node"], "use themselves"),
                                          (["--runbook-url", "https://x/{{ .y }}"], "%XX")])
def test_rules_refuses_what_would_break_them(flags, words):
    done = gpuwitness("rules", *flags)
    assert done.returncode == 64 and words in done.stderr


def test_without_a_store_a_real_fault_after_a_drill_is_no_drill(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", {**GPU, "drill": "true"})
    wait_for(lambda: chat.messages)
    gateway.alertmanager("firing", GPU)
    wait_for(lambda: chat.messages[1:])
    assert [title.split(":")[0] for title in chat.titles()] == ["DRILL Unhealthy", "Unhealthy"]
