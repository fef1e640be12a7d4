"""hold, ack and set-healthy, in every place where people look; and the fleet's history."""
import json
import re
import subprocess
import time
import urllib.request

from chat import Chat
from fleet import Alertmanager, Gateway, Prometheus, VictoriaMetrics, free_port, series
from harness import HTTP, ROOT, gpuwitness, pci, replace, wait_for, xid
from load_tests import OK, burn, printing


def test_a_hold_pages_nobody_and_shows_who_and_why(node, keep):
    chat = keep(Chat("feishu"))
    agent = node.start(*chat.flags)
    assert agent.ask("hold", "--gpu", "3").returncode == 64 and agent.ask("release", "--all").returncode == 1
    assert agent.ask("hold", "--gpu", "3", "--by", "alice", "--note", "smells\x1b burnt").returncode == 0
    node.reboot()
    agent = node.start(*chat.flags)
    wait_for(lambda: agent.report()["health"] == "healthy")
    status = agent.ask("status")
    assert status.returncode == 0 and re.search(r"GPU 3: held by alice at .*: smells\\x1b burnt", status.stdout)
    assert agent.out_of_service() == [pci(3)] and agent.ask("status", "--caller", "kured").returncode == 1
    node.print(xid(7, 119))
    assert "GPU 3, by alice: smells" in wait_for(lambda: chat.messages)[0].text
    assert agent.ask("release", "--gpu", "3").returncode == 0 and agent.out_of_service() == [pci(7)]


def test_an_ack_stops_reminders_until_it_gets_worse_or_runs_out(node, keep):
    chat = keep(Chat("feishu"))
    agent = node.start(*chat.flags, "--repeat", "1s")
    node.print(xid(7, 48))
    wait_for(lambda: chat.messages)

    def acknowledge(*flags):
        told = len(chat.messages)
        assert agent.ask("ack", "--gpu", "7", "--by", "alice", "--note", "on my way", *flags).returncode == 0
        wait_for(lambda: len(chat.messages) > told and chat.titles()[-1].startswith("Acknowledged"))
        return len(chat.messages)
    told = acknowledge()
    assert "alice: on my way" in chat.messages[-1].text and "on my way" in agent.ask("status").stdout
    time.sleep(3)
    assert len(chat.messages) == told and agent.gpu(7)["health"] == "unhealthy"
    node.print(xid(7, 79))
    wait_for(lambda: len(chat.messages) >= told + 2)
    told = acknowledge("--for", "4s")
    wait_for(lambda: len(chat.messages) > told)

    done = agent.ask("set-healthy", "--all", "--by", "bob", "--note", "reseated")
    assert "has had no reset or reboot" in done.stderr
    wait_for(lambda: re.search("Closed by.*bob.*reseated", chat.messages[-1].text, re.S))


def test_set_healthy_warns_of_what_it_accepts(node):
    agent = node.start("--interval", "50ms")
    wait_for(lambda: agent.report()["health"] == "healthy")
    node.unplug(pci(2))
    node.driver(absent=[2], reset_required=[5])
    wait_for(lambda: len(agent.incidents()) == 2)
    assert "accepts 7 GPUs as normal for the node, which had 8" in agent.ask("set-healthy", "--gpu", "2").stderr
    assert "still shows the fault" in agent.ask("set-healthy", "--gpu", "5").stderr


def test_over_http_they_need_the_token(node):
    replace(node.folder / "token", "0123456789abcdef0123\n")
    agent = node.start("--token-file", node.folder / "token")
    node.print(xid(7, 119))
    wait_for(agent.incidents)
    for route, body, key in (("hold", {"gpu": "1", "note": "a", "length_ms": 60000}, "holds"),
                             ("release", {"gpu": "1"}, "holds"),
                             ("ack", {"component": "xid"}, "incidents"), ("set-healthy", {"all": True}, "warnings")):
        data = json.dumps(body).encode()
        assert agent.request(f"/api/v1/{route}", data)[0] == 401
        request = urllib.request.Request(f"{agent.url}/api/v1/{route}", data,
                                         {"Authorization": "Bearer 0123456789abcdef0123"})
        assert len(json.load(HTTP.open(request))[key]) == 1


def test_the_gateway_and_the_fleet_know_who_has_it(node, keep, tmp_path):
    chat, agent, port = keep(Chat("feishu")), node.start("--require-verify"), free_port()
    gateway = keep(Gateway(tmp_path, *chat.flags, "--prometheus", f"http://127.0.0.1:{port}", "--repeat", "4s"))
    store = keep(Prometheus(tmp_path, [agent.url.removeprefix("http://")], keep(Alertmanager(tmp_path, gateway)),
                            rules=True, port=port))

    def fleet(*flags):
        store.scrape()
        return gpuwitness("fleet", "--prometheus", store.url, *flags).stdout
    assert "1 node needs no attention" in fleet() and "gpu-17" not in fleet() and "gpu-17" in fleet("--all")
    agent.ask("hold", "--gpu", "3", "--by", "carol", "--note", "smells")
    assert re.search(r"gpu-17 +healthy +\.\.\.o\.\.\.\. +GPU 3 held by carol: smells", fleet())
    node.print(xid(7, 119))
    assert "GPU 3, by carol: smells" in wait_for(lambda: chat.messages, 90)[0].text
    agent.ask("ack", "--all", "--by", "alice", "--note", "on my way")
    assert "reboot (acknowledged by alice: on my way)" in fleet()
    wait_for(lambda: chat.titles()[-1].startswith("Acknowledged"), 90)
    told = len(chat.messages)
    time.sleep(13)  # two of Alertmanager's repeats
    assert len(chat.messages) == told

    agent.ask("release", "--all")
    agent.ask("set-healthy", "--all", "--by", "bob", "--note", "reseated")
    assert re.search("Closed by.*bob.*reseated.*until it passes gpuwitness verify.*GPU 7",
                     wait_for(lambda: chat.messages[told:], 90)[0].text, re.S)
    handover = fleet("--since", "12h")
    assert "2 began, 2 ended, 0 open" in handover and "ended; was held by carol: smells" in handover
    assert re.search("Xid 119 on GPU 7 .*closed after .*: bob ran .*reseated.*; had been acknowledged by alice",
                     handover)
    assert "Xid 119" in fleet("--gpu", agent.gpu(7)["uuid"]) and "Xid 119" not in fleet("--gpu", agent.gpu(3)["uuid"])


def test_a_jobs_faults_and_a_card_that_has_moved(tmp_path, keep):
    """A card fails in one node, is moved, and fails in another, which then falls silent."""
    began, lines = int(time.time()) // 7200 * 7200 - 20 * 3600, []
    for minute in range(0, 360, 2):
        node, first = ("n1", 0) if minute < 180 else ("n2", 180)
        gpu, opened = {"node": node, "pci": pci(1)}, began + 60 * (first + 60)
        fault = {**gpu, "kind": "xid", "code": "79"}
        reason = {**fault, "uuid": "GPU-abc", "gpu": "1", "reason": "xid", "arg_incident": node,
                  "severity": "unhealthy"}
        text = series("gpuwitness_paused", 0, node=node) + series("gpuwitness_gpu_info", uuid="GPU-abc", **gpu)
        if 60 <= minute < 120 or minute >= 240:
            text += series("gpuwitness_incident_reason", opened, **reason)
            text += series("gpuwitness_incident_workload", incident=node, workload_namespace="ml",
                           workload_pod=f"train-{node}",
                           owner_kind="Job", owner="train", **fault)
        if 120 <= minute < 180:
            text += series("gpuwitness_incident_closed_reason", opened + 3600, closed_by="reboot", **reason)
            text += series("gpuwitness_incident_opened", opened, **{**fault, "node": "earlier-release"})
        lines += [f"{line} {began + 60 * minute}" for line in text.splitlines()]
    replace(tmp_path / "past", "\n".join(lines) + "\n# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", tmp_path / "past", tmp_path / "tsdb"],
                   check=True, capture_output=True)
    stores = keep(Prometheus(tmp_path, [])), keep(VictoriaMetrics(tmp_path, []))
    stores[1].load(lines)
    for store in stores:
        def history(*flags):
            answer = json.loads(gpuwitness("fleet", "--prometheus", store.url, "--json", *flags).stdout)
            return [(one["node"], one["state"]) for one in answer["entries"]], [one["node"] for one in answer["stays"]]
        both = [("n1", "closed"), ("n2", "unknown")]
        assert history("--gpu", "gpu-ABC") == (both, ["n1", "n2"])
        assert [history("--job", name)[0] for name in ("train", "ml/train-n2", "trai")] == [both, both[1:], []]
        assert len(history("--since", "2d")[0]) == 3 and history("--since", "1h")[0] == []
        assert gpuwitness("fleet", "--prometheus", store.url, "--gpu", "GPU-other").returncode == 1
        assert len(gpuwitness("fleet", "--prometheus", store.url, "--job", "train", "--csv").stdout.splitlines()) == 3


def test_an_incident_between_two_scrapes_keeps_its_start(node, keep, tmp_path):
    agent = node.start()
    node.print(xid(7, 119))
    incident, = wait_for(agent.incidents)
    agent.ask("set-healthy", "--all")
    store = keep(Prometheus(tmp_path, [agent.url.removeprefix("http://")]))
    wait_for(lambda: store.query("gpuwitness_incident_closed_reason"), 60)
    assert incident["opened"] in gpuwitness("fleet", "--prometheus", store.url, "--since", "1h", "--json").stdout


def without_times_and_ids(text):
    text = re.sub(r"\d{4}-\d\d-\d\d[ T][\d:.]+( UTC|Z)?|\b[0-9a-f]{12}\b|\b(\d+(ms|m|s))+\b|\b\d+ W|\b\d+ bytes", "*",
                  text)
    return re.sub(" +", " ", text).strip()


def test_the_runbooks_story_is_the_real_output(node, keep):
    chat = keep(Chat("feishu"))
    flags = [*chat.flags, "--node-url", "none"]
    agent = node.start(*flags)
    wait_for(lambda: agent.report()["health"] == "healthy")
    node.print(xid(7, 119))
    page = wait_for(lambda: chat.messages)[0]
    story = [page.title, agent.ask("ack", "--gpu", "7", "--by", "alice", "--note", "draining, then a reboot").stdout]
    node.reboot()
    agent = node.start(*flags)
    wait_for(agent.closed)
    story.append(agent.ask("status").stdout.splitlines()[10])
    script = printing(node, burn(*OK[:7], "FAULTY"))
    story.append(node.run("verify", "--state-dir", node.state, "--", "sh", "-c", script).stdout)
    story.append(node.run("bundle", "--state-dir", node.state, "--output", "gpu-17.tar.gz",
                          cwd=node.folder).stdout.splitlines()[0])
    story.append(agent.ask("history", "--gpu", "7").stdout.split("\nLatest")[0])
    runbook = without_times_and_ids((ROOT / "docs/runbook.md").read_text())
    assert all(without_times_and_ids(part) in runbook for part in story), "\n".join([page.text, *story])
