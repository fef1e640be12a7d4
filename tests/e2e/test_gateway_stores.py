"""The gateway and the fleet's view on stores that are shared, slow, behind, partial or guarded."""
import json
import re
import ssl
import subprocess
import time
from datetime import datetime, timezone

import pytest

from chat import Chat
from fleet import Exporter, Gateway, Prometheus, Proxy, VictoriaMetrics, series
from harness import gpuwitness, pci, replace, wait_for
from scene import GPU, agent_text, healthy_node


def behind(scene, meddle=None, *flags):
    """Restarts the scene's gateway behind a proxy."""
    proxy = scene.keep(Proxy(scene.prometheus, meddle))
    scene.gateway.stop()
    scene.gateway = scene.keep(Gateway(scene.folder, *scene.chat.flags, "--prometheus", proxy.url, *flags))
    return proxy


def test_a_store_that_lags_gives_a_whole_first_message_and_no_lost_contact(scene):
    behind(scene, lambda request, form: form.update(time=time.time() - 6))
    scene.show(agent_text(2))
    scene.alert("firing")
    card = scene.card()
    assert card.title == "Unhealthy: a GPU 7 (Xid 119)" and "reboot it" in card.text
    scene.show("")
    time.sleep(4)
    scene.show(agent_text(0, "reboot"))
    scene.alert("resolved")
    assert scene.card().title.startswith("Recovered")


def test_the_fleet_leaves_out_a_node_without_gpus_also_when_it_has_gone(scene):
    for cpu_node in (healthy_node("cpu", gpus=0) + series("gpuwitness_no_gpus", node="cpu"), ""):
        scene.show(healthy_node("a") + cpu_node)
        done = gpuwitness("fleet", "--json", "--all", "--prometheus", scene.prometheus.url)
        assert done.returncode == 0 and '"a"' in done.stdout and '"cpu"' not in done.stdout


@pytest.mark.parametrize("extra", [{"isPartial": True}, {"warnings": ["store eu-1 is down"]}])
def test_a_partial_answer_is_never_healthy(scene, extra):
    proxy = behind(scene, None, "--store-lag", "1s")
    proxy.extra = extra
    scene.show(agent_text(2))
    scene.alert("firing")
    assert scene.card().title == "Unhealthy: a GPU 7 (Xid 119)"
    scene.show(agent_text(0, "reboot") + healthy_node("b"))
    scene.alert("resolved")
    assert scene.card().title.startswith("Contact lost")
    done = gpuwitness("fleet", "--prometheus", proxy.url)
    assert done.returncode == 3 and " 0 healthy" in done.stdout and "partial" in done.stderr
    proxy.extra = {"warnings": ["PromQL info: metric might not be a counter"]}
    assert scene.card().title.startswith("Recovered")


@pytest.mark.parametrize("slow_part", ["over_time", ""], ids=["look back", "any query"])
def test_one_nodes_slow_query_delays_no_other(scene, slow_part):
    def meddle(request, form):
        time.sleep(12 if is_slow and slow_part in form["query"] and "slow" in form["query"] else 0)

    def both(*arguments):
        return agent_text(*arguments) + agent_text(*arguments).replace('"a"', '"slow"')
    is_slow = False
    behind(scene, meddle)
    scene.show(both(2))
    scene.gateway.alertmanager("firing", GPU, {**GPU, "node": "slow"}, starts=scene.starts)
    scene.card(), scene.card()
    is_slow = True
    scene.show(both(0, "reboot"))
    scene.gateway.alertmanager("resolved", {**GPU, "node": "slow"}, GPU, starts=scene.starts)
    assert scene.card().title == "Recovered: a GPU 7 (Xid 119)"
    is_slow = False
    assert scene.card().title == "Recovered: slow GPU 7 (Xid 119)"


def test_the_number_of_queries_does_not_grow_with_a_burst(scene):
    proxy, counts = behind(scene), []
    scene.show("".join(agent_text(2).replace('"a"', f'"n{number}"') for number in range(41)))
    for numbers in (range(1), range(1, 41)):
        proxy.queries.clear()
        scene.gateway.alertmanager("firing", *({**GPU, "node": f"n{number}"} for number in numbers))
        wait_for(lambda: len(scene.chat.cards()) == numbers.stop)
        counts.append(len(proxy.queries))
    assert counts[0] == counts[1] and all(card["incidents"][0]["code"] == 119 for card in scene.chat.cards())


def test_a_card_that_moves_does_not_take_the_alert_along(scene):
    scene.gateway.stop()
    scene.start("--repeat", "1s")
    scene.show(agent_text(2))
    scene.alert("firing")
    scene.card()
    scene.show(agent_text(0).replace('"a"', '"b"'))
    for _ in range(2):
        time.sleep(1)
        scene.alert("firing")
        assert scene.card().title == "Reminder, unhealthy: a GPU 7 (Xid 119)"


def test_two_machines_under_one_name_are_told_of_and_neither_vouches(tmp_path, keep):
    broken, twin = keep(Exporter(agent_text(2))), keep(Exporter(""))
    twin.text = agent_text(0, "reboot").replace("GPU-", "GPU-twin-")
    prometheus, chat = keep(Prometheus(tmp_path, [broken.address, twin.address])), keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags, "--prometheus", prometheus.url, "--store-lag", "1s"))
    wait_for(lambda: prometheus.query("count(gpuwitness_paused) == 2"), 60)
    starts = datetime.now(timezone.utc).isoformat()
    gateway.alertmanager("firing", GPU, starts=starts)
    assert "More than one machine reports under this name" in wait_for(lambda: chat.messages)[0].text
    assert "more than one agent" in gpuwitness("fleet", "--prometheus", prometheus.url).stdout
    wait_for(lambda: prometheus.query("count(count_over_time(gpuwitness_paused[1m:10s])) == 2"), 30)
    broken.text, twin.text = None, agent_text(0, "reboot").replace("GPU-", "GPU-twin-")
    prometheus.scrape()
    gateway.alertmanager("resolved", GPU, starts=starts)
    assert wait_for(lambda: chat.messages[1:])[0].title.startswith("Contact lost")
    assert re.search("a +unhealthy .*more than one agent", gpuwitness("fleet", "--prometheus", prometheus.url).stdout)
    broken.text = agent_text(0, "reset")
    assert wait_for(lambda: chat.messages[2:])[0].title.startswith("Recovered")


def test_a_node_without_a_cluster_label_is_not_its_namesake_that_has_one(tmp_path, keep):
    bare = keep(Exporter(agent_text(2)))
    labelled = keep(Exporter(agent_text(2).replace("GPU-", "GPU-new-").replace('"119"', '"79"')))
    prometheus = keep(Prometheus(tmp_path, [bare.address, (labelled.address, {"cluster": "new"})]))
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags, "--prometheus", prometheus.url, "--store-lag", "2s"))
    wait_for(lambda: prometheus.query("count(gpuwitness_paused) == 2"), 60)
    for labels in (GPU, {**GPU, "cluster": "new"}):
        gateway.alertmanager("firing", labels)
    wait_for(lambda: len(chat.messages) == 2)
    assert sorted(chat.titles()) == ["Unhealthy: a GPU 7 (Xid 119)", "Unhealthy: new/a GPU 7 (Xid 79)"]
    assert not any("More than one" in card.text for card in chat.messages)

    bare.text = None
    wait_for(lambda: prometheus.query("count(gpuwitness_paused) == 1"))
    assert "still reports" in gpuwitness("retire", "new/a", "--gateway", gateway.url).stderr
    labelled.text = None
    wait_for(lambda: not prometheus.query("gpuwitness_paused"))
    assert gpuwitness("retire", "a", "--gateway", gateway.url).returncode == 0
    wait_for(lambda: chat.messages[2:])
    gateway.alertmanager("firing", {"node": "last"})
    wait_for(lambda: "last" in chat.titles()[-1])
    assert chat.titles()[2:-1] == ["No longer watched: a GPU 7 (Xid 119)"]


def test_a_card_about_a_node_without_an_agent_names_no_command_and_no_page_of_the_agent(scene):
    def dcgm(power):
        return "".join(series(f"DCGM_FI_DEV_{name}", value, Hostname="d", gpu="0", UUID="GPU-d")
                       for name, value in (("GPU_TEMP", 30), ("POWER_USAGE", power)))
    fault = {"alertname": "GpuXidFatal", "Hostname": "d", "gpu": "0", "UUID": "GPU-d", "xid": "79"}
    scene.show(dcgm(50))
    scene.alert("firing", fault)
    card = scene.card()
    assert "Drain the node" in card.text and "dcgm-exporter shows moving readings" in card.text
    assert "set-healthy" not in card.text and ":15133" not in str(card.body)
    scene.show(dcgm(60))
    scene.alert("resolved", fault)
    assert scene.card().title == "Closed without evidence: d GPU 0 (Xid 79)"


def test_on_victoriametrics_a_new_series_with_the_same_readings_is_no_recovery(tmp_path, keep):
    def dcgm(power, **pod):
        return "".join(series(f"DCGM_FI_DEV_{name}", value, Hostname="d", gpu="0", UUID="GPU-d", **pod)
                       for name, value in (("GPU_TEMP", 30), ("POWER_USAGE", power)))
    exporter, chat = keep(Exporter(dcgm(48, pod="x"))), keep(Chat("webhook"))
    store = keep(VictoriaMetrics(tmp_path, [exporter.address], lag="2s"))
    gateway = keep(Gateway(tmp_path, *chat.flags, "--prometheus", store.url, "--store-lag", "1s"))
    frozen = {"alertname": "GpuTelemetryFrozen", "Hostname": "d", "gpu": "0", "UUID": "GPU-d"}
    gateway.alertmanager("firing", frozen)
    exporter.text = dcgm(48)
    wait_for(lambda: chat.messages and store.query('DCGM_FI_DEV_POWER_USAGE{pod=""}'), 60)
    gateway.alertmanager("resolved", frozen)
    assert wait_for(lambda: chat.messages[1:])[0].title.startswith("Contact lost")
    exporter.text = dcgm(60)
    assert wait_for(lambda: chat.messages[2:])[0].title.startswith("Recovered")


def test_the_fleet_shows_nodes_that_only_dcgm_sees(scene):
    def dcgm(host, gpu, xid=0, uuid=None):
        labels = {"Hostname": host, "gpu": str(gpu), "UUID": uuid or f"GPU-{host}{gpu}", "modelName": "H20"}
        return series("DCGM_FI_DEV_GPU_TEMP", 30, **labels) + series("DCGM_FI_DEV_XID_ERRORS", xid, **labels)
    scene.show(healthy_node("b") + dcgm("b", 0) + dcgm("exporter-pod", 1, uuid="GPU-b-1") + dcgm("d", 0, 31)
               + dcgm("d", 1, 79) + dcgm("e", 0))
    rows = gpuwitness("fleet", "--prometheus", scene.prometheus.url, "--all").stdout.splitlines()[3:]
    assert [" ".join(row.split()) for row in rows] == [
        "d unhealthy ?X seen through DCGM alone; Xid 79 on GPU 1: reboot", "e unknown ? seen through DCGM alone",
        "b healthy ........"]


def test_a_large_fleet_folds_its_healthy_nodes_and_still_counts_them(scene):
    scene.show("".join(healthy_node(f"n{number}", 2) for number in range(400)) + healthy_node("z").replace(
        f'health{{node="z",pci="{pci(1)}"}} 0', f'health{{node="z",pci="{pci(1)}"}} 2'))
    said = gpuwitness("fleet", "--prometheus", scene.prometheus.url).stdout
    assert "1 unhealthy" in said and "807 healthy" in said and "400 nodes need no attention" in said \
        and "n1" not in said
    overview, whole = (json.loads(scene.gateway.request("/api/v1/fleet" + query)[1])["nodes"]
                       for query in ("?overview=true", ""))
    assert [sum(one["unlisted_gpus"] for one in nodes) for nodes in (overview, whole)] == [202, 0]
    assert sum(len(one["gpus"]) for one in whole) == 808


def certificate(folder, name):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", folder / f"{name}.key",
                    "-out", folder / f"{name}.pem"], check=True, capture_output=True)
    return folder / f"{name}.pem", folder / f"{name}.key"


def test_a_token_headers_and_certificates_come_from_files(scene, tmp_path):
    def guard(request, form):
        if request.headers["Authorization"] != "Bearer s3cret-token":
            return 401, f"bad token {request.headers['Authorization']}"
        return None if request.headers["X-Scope-OrgID"] == "a|b" else (422, json.dumps({"error": "no org id"}))
    server, client = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=client[0])
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(*server)
    for name, text in {"url": scene.keep(Proxy(scene.prometheus, guard, tls)).url + "\n", "token": "s3cret-token\r\n",
                       "headers": "# the tenant\r\nX-Scope-OrgID: a|b\r\n", "wrong": "s3cret-other",
                       "pasted": "s3cret-token\u00a0"}.items():
        replace(tmp_path / name, text)
    files = {"token": tmp_path / "token", "headers": tmp_path / "headers", "ca": server[0], "cert": client[0],
             "key": client[1]}

    def fleet(**changes):
        flags = [f"--prometheus-{name}-file={path}" for name, path in {**files, **changes}.items() if path]
        return gpuwitness("fleet", "--prometheus", f"@{tmp_path}/url", "--all", *flags)
    scene.show(healthy_node("b"))
    assert re.search("b +healthy", fleet().stdout)
    for changes, status, words in (({"headers": None}, 3, "status 422: no org id"), ({"ca": None}, 3, "not trusted"),
                                   ({"token": tmp_path / "wrong"}, 3, "401: bad token Bearer ***"),
                                   ({"cert": None, "key": None}, 3, "cannot reach"), ({"key": server[1]}, 64, "key"),
                                   ({"token": tmp_path / "pasted"}, 64, "must hold the token alone"),
                                   ({"headers": tmp_path / "wrong"}, 64, "line 1 is no header")):
        done = fleet(**changes)
        assert done.returncode == status and words in done.stderr and "s3cret" not in done.stderr, changes


def test_losses_count_the_time_that_a_node_is_off_and_its_drained_gpus(tmp_path, keep):
    """One of four GPUs is out for five hours. The others work for the first, and the node is off for the last three."""
    began, lines = int(time.time()) // 7200 * 7200 - 20 * 3600, []
    for minute in (*range(-60, 120), *range(300, 360)):
        text = healthy_node("n", 4) + series("gpuwitness_gpu_utilization_ratio", int(minute < 60), node="n", pci=pci(1))
        if 0 <= minute < 120:
            text += series("gpuwitness_gpu_withdrawn", began, node="n", pci=pci(0), kind="xid", code="79", own="true")
        lines += [f"{line} {began + 60 * minute}" for line in text.splitlines()]
    replace(tmp_path / "past", "\n".join(lines) + "\n# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", tmp_path / "past", tmp_path / "tsdb"],
                   check=True, capture_output=True)
    stores = keep(Prometheus(tmp_path, [])), keep(VictoriaMetrics(tmp_path, []))
    stores[1].load(lines)
    for store in stores:
        losses = json.loads(gpuwitness("fleet", "--prometheus", store.url, "--losses", "--json").stdout)
        assert [losses[key] for key in ("gpu_hours", "off_gpu_hours", "drained_gpu_hours")] == pytest.approx(
            [5, 3, 12], abs=0.3)
        assert losses["repeat_offenders"] == []
