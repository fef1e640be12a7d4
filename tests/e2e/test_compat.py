"""Standing in for gpud, its sidecar and dcgm-exporter."""
import gzip
import json
import re
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
import yaml

from harness import SHARED, Service, clean_environment, gpuwitness, pci, replace, wait_for, xid
from kube import GPU, Kubelet, uuid

XID = "accelerator-nvidia-error-xid"
DRIVER_LOADS = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01"


def call(agent, path, headers=None, body=None, trust=None):
    """Over HTTPS, as gpud's clients do. Gives the status, the bytes and the headers."""
    context = ssl.create_default_context(cafile=trust) if trust else ssl._create_unverified_context()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    try:
        reply = opener.open(urllib.request.Request(agent.url.replace("http", "https") + path, body, headers or {}))
    except urllib.error.HTTPError as error:
        reply = error
    return reply.status, reply.read(), reply.headers


def get(agent, path):
    status, body, _ = call(agent, path)
    assert status == 200, body
    return json.loads(body)


def states(agent, component=XID):
    return get(agent, "/v1/states?components=" + component)[0]["states"]


def certificate(agent):
    return ssl.get_server_certificate(("127.0.0.1", int(agent.url.rpartition(":")[2])))


class Sidecar(Service):
    def __init__(self, script, agent):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.process = subprocess.Popen([sys.executable, "-c", script], env=clean_environment(
            GPUD_ENDPOINT=agent.url.replace("http", "https") + "/v1/states",
            EXPORTER_PORT=str(port), NODE_NAME="gpu-17"))
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.mark.parametrize("post", sorted((SHARED / "background").glob("000_*")), ids=lambda _: "published")
def test_the_published_sidecar_sees_two_failed_gpus_and_their_recovery(node, keep, post):
    script = re.search(r"(?s)#!/usr/bin/env python3\n# gpud-state-exporter.*?serve_forever\(\)", post.read_text())[0]
    agent = node.start("--compat", "gpud")
    sidecar = keep(Sidecar(script.replace('"0.0.0.0"', '"127.0.0.1"'), agent))
    node.print(xid(1, 31), xid(7, 119), xid(7, 154, "GPU recovery action changed from 0x0 (None) to 0x1 (Reset)"),
               xid(2, 79), f"NVRM: GPU {pci(2)}: GPU has fallen off the bus.")
    node.driver(lost=[2])
    wait_for(lambda: agent.incidents(kind="missing"))
    found = sidecar.series("gpud_component_unhealthy")
    assert sorted((one["uuid"], one["xid"], one["repair"]) for one, _ in found) == [
        (uuid(2), "79", "REBOOT_SYSTEM"), (uuid(7), "119", "REBOOT_SYSTEM")]
    assert agent.series("gpud_component_unhealthy") == found

    node.driver()
    node.print(DRIVER_LOADS)
    wait_for(lambda: not sidecar.series("gpud_component_unhealthy"))
    assert sidecar.metric("gpud_state_scrape_ok") == agent.metric("gpud_state_scrape_ok") == 1


def test_states_events_and_their_formats(node):
    agent = node.start()
    assert states(agent) == [
        {"time": None, "name": "error_xid", "health": "Healthy", "reason": "XIDComponent is healthy"}]
    node.print(xid(1, 31), xid(3, 63), xid(7, 119), xid(7, 120))
    agent.ask("drill", "--gpu", "0")
    agent.sync()
    reason = f"XID 119 GSP_RPC_TIMEOUT GSP RPC Timeout detected on GPU PCI:0000:e1:00 UUID:{uuid(7)}"
    found = states(agent)
    assert found[0] == {"time": None, "name": "error_xid", "health": "Unhealthy", "reason": reason,
                        "suggested_actions": {"description": "", "repair_actions": ["REBOOT_SYSTEM"]}}
    assert [one["health"] for one in found] == ["Unhealthy", "Unhealthy", "Degraded"]
    assert found[1]["reason"].endswith("(DRILL)")

    assert get(agent, f"/v1/events?components={XID}")[0]["events"] == []
    events = get(agent, f"/v1/events?components={XID}&startTime=1")[0]["events"]
    assert [one["time"] for one in events] == sorted((one["time"] for one in events), reverse=True)
    assert {(one["name"], one["type"]) for one in events if one["message"] == reason} == {("error_xid", "Fatal")}

    path = f"/v1/states?components={XID}"
    assert json.loads(gzip.decompress(call(agent, path, {"Accept-Encoding": "gzip"})[1]))[0]["states"] == found
    assert yaml.safe_load(call(agent, path, {"Content-Type": "application/yaml"})[1])[0]["states"] == found
    assert call(agent, path, {"json-indent": "true"})[1].startswith(b'[\n    {\n        "component"')
    assert call(agent, "/healthz")[1] == b'{"status":"ok","version":"v1"}'
    names = get(agent, "/v1/components")
    assert names == sorted(names) and "tailscale" in names
    assert "tailscale" not in [one["component"] for one in get(agent, "/v1/states")]


@pytest.mark.parametrize("path, headers, status, words", [
    ("/v1/states?components=foo", {}, 404, "component not found: component foo not found (not found)"),
    ("/v1/events?startTime=abc", {}, 400, "failed to parse time: "),
    ("/v1/metrics?since=x", {}, 400, "failed to parse dur"),
    ("/v1/states", {"Content-Type": "text/html"}, 400, "invalid content type"),
    ("/v1/components/trigger-check", {}, 400, "component or tag name is required")])
def test_wrong_requests(node, path, headers, status, words):
    got, body, _ = call(node.start(), path, headers)
    assert got == status and json.loads(body)["message"].startswith(words)


def test_what_cannot_be_read_is_never_healthy(node):
    node.driver(fail="driver_not_loaded")
    node.log.unlink()
    agent = node.start()
    wait_for(lambda: states(agent)[0]["health"] == "Unhealthy")
    assert "Healthy" not in [state["health"] for one in get(agent, "/v1/states") for state in one["states"]]
    assert states(agent, "accelerator-nvidia-power")[0]["health"] == "Initializing"


def test_triggers_metrics_info_and_the_machine(node):
    replace(node.root / "etc/os-release", 'NAME=x\nPRETTY_NAME="An OS 1"\n')
    agent = node.start("--interval", "1h")
    node.driver(set={"3": {"remapped_rows.failure": "Yes"}})
    assert get(agent, "/v1/components/trigger-tag?tagName=gpu")["success"] is False
    state, = get(agent, "/v1/components/trigger-check?componentName=accelerator-nvidia-remapped-rows")[0]["states"]
    assert uuid(3) in state["reason"] and state["suggested_actions"]["repair_actions"] == ["HARDWARE_INSPECTION"]

    first = get(agent, "/v1/metrics?components=accelerator-nvidia-temperature&since=1m")[0]["metrics"][0]
    assert first.pop("unix_seconds") > 1e12
    assert first == {"name": "accelerator_nvidia_temperature_current_celsius", "labels": {"uuid": uuid(0)}, "value": 34}
    info = get(agent, "/v1/info?components=accelerator-nvidia-power")[0]["info"]
    assert info["states"][0]["health"] == "Healthy" and info["events"] == [] and len(info["metrics"]) == 24
    machine = get(agent, "/machine-info")
    assert (machine["osImage"], machine["gpuDriverVersion"], machine["hostname"]) == ("An OS 1", "590.48.01", "gpu-17")
    assert machine["gpuInfo"]["gpus"][7]["busID"] == pci(7) and "cudaVersion" not in machine


def test_changes_over_tcp_need_the_token(node):
    heal = f"/v1/health-states/set-healthy?components={XID}"
    agent = node.start()
    node.print(xid(7, 119))
    wait_for(agent.incidents)
    assert [call(agent, path, {"Authorization": "Bearer "}, b"")[0] for path in (heal, "/inject-fault")] == [403, 403]
    agent.stop()

    replace(node.folder / "token", "s3cret\n")
    agent = node.start("--token-file", node.folder / "token")
    assert call(agent, heal, {"Authorization": "Bearer s3cre"}, b"")[0] == 401 and agent.incidents()
    token = {"Authorization": "Bearer s3cret"}
    for _ in range(2):
        assert json.loads(call(agent, heal, token, b"")[1]) == {
            "code": 200, "message": "set healthy states completed", "successful": [XID]}
    assert [one["closed_by"] for one in agent.closed()] == ["operator"]
    assert [call(agent, heal.replace(XID, name), token, b"")[0] for name in ("docker", "foo")] == [400, 404]

    node.unplug(pci(6))
    wait_for(lambda: agent.incidents(kind="missing"))
    assert call(agent, heal.partition("?")[0], token, b"")[0] == 200 and agent.incidents(kind="missing")
    node.plug(pci(6))
    wait_for(lambda: not agent.incidents())

    log = node.log.read_text()
    for fault in ({"xid": {"id": 79}}, {"kernel_message": {"priority": "KERN_ERR", "message": xid(4, 119)}}):
        assert call(agent, "/inject-fault", token, json.dumps(fault).encode())[1] == b'{"message":"fault injected"}'
    assert [(one["code"], one["index"], one["drill"]) for one in agent.incidents()] == [(79, 0, True), (119, 4, True)]
    assert agent.out_of_service() == [] and node.log.read_text() == log
    assert [call(agent, "/inject-fault", token, body)[0] for body in (b"{}", b"{")] == [400, 400]


def test_the_self_signed_certificate_is_kept(node):
    agent = node.start()
    first = certificate(agent)
    wait_for((node.state / "tls.pem").exists)
    assert (node.state / "tls.pem").stat().st_mode & 0o077 == 0
    agent.stop()
    replace(node.folder / "trusted.pem", first)
    assert call(node.start(), "/healthz", trust=node.folder / "trusted.pem")[0] == 200


def test_the_operators_certificate_is_served_and_renewed(node):
    def issue(name):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=a", "-keyout", name + ".key", "-out", name + ".crt"], cwd=node.folder, check=True,
                       capture_output=True)
        return (node.folder / f"{name}.crt").read_text()
    first, _ = issue("a"), issue("b")
    flags = ["--tls-cert", node.folder / "a.crt", "--tls-key"]
    assert "the key is not that certificate's" in gpuwitness("run", *flags, node.folder / "b.key").stderr
    agent = node.start(*flags, node.folder / "a.key")
    assert certificate(agent) == first
    replace(node.folder / "a.crt", "half written")
    assert certificate(agent) == first
    assert issue("a") == certificate(agent)


def test_gpuds_command_lines(node):
    agent = node.start("--listen-address=127.0.0.1:0", "--log-level", "debug", "--enable-auto-update=false",
                       "--auto-update-exit-code", "-1", "--endpoint=", "--token", "s3cret", "--gpu-count", "9",
                       "--components=*,-disk", "--xid-lookback-period", "1s", "--pprof")
    said = agent.output.read_text()
    assert said.count("ignoring gpud's") == 1 and "s3cret" not in said and "--log-level" not in said
    assert "ignoring gpud's --log-level" in gpuwitness("scan", "--log-level", "warn", "--help").stderr
    assert "gpu_count is 8, not 9" in wait_for(agent.incidents)[0]["evidence"]
    assert wait_for(lambda: [one["name"] for one in agent.report()["checks"] if one["state"] == "off"]) == ["disks",
                                                                                                            "bmc"]
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    assert agent.ask("set-healthy", XID, "--server", "https://other:15132").returncode == 64
    done = gpuwitness("set-healthy", f"{XID},disk", "--server", "https://localhost:15132", "--data-dir", node.state)
    assert "successfully set components to healthy" in done.stdout
    assert [one["kind"] for one in agent.incidents()] == ["drift"]


def test_dcgm_names(node, keep):
    kubelet = keep(Kubelet())
    kubelet.pods = {"ml/a": [(GPU, uuid(7) + "::0")], "ml/b": [(GPU, uuid(7) + "::1")]}
    agent = node.start("--compat", "gpud,dcgm", *kubelet.flags)
    assert wait_for(lambda: agent.series("DCGM_FI_DEV_GPU_TEMP", pod="a")) == [({
        "gpu": "7", "UUID": uuid(7), "pci_bus_id": "00000000:E1:00.0", "device": "nvidia7", "Hostname": "gpu-17",
        "hostname": "gpu-17", "modelName": "NVIDIA H100 80GB HBM3", "DCGM_FI_DRIVER_VERSION": "590.48.01",
        "container": "main", "namespace": "ml", "pod": "a"}, 34)]
    for name, value in {"DEV_FB_FREE": 81080, "DEV_PCIE_REPLAY_COUNTER": 3, "PROF_PCIE_TX_BYTES": 7e6,
                        "PROF_PIPE_TENSOR_ACTIVE": 0.55, "DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL": 36, "DEV_XID_ERRORS": 0,
                        "PROF_DRAM_ACTIVE": 0.6, "DEV_RETIRED_SBE": None,
                        "DEV_TOTAL_ENERGY_CONSUMPTION": None}.items():
        assert agent.metric("DCGM_FI_" + name, gpu="7") == value, name
    assert agent.metric("accelerator_nvidia_power_enforced_limit_milli_watts", uuid=uuid(7)) == 700000

    node.print(xid(7, 119))
    node.driver(lost=[7])
    wait_for(lambda: agent.metric("DCGM_FI_DEV_GPU_UTIL", gpu="7") is None)
    assert agent.metric("DCGM_FI_DEV_XID_ERRORS", UUID=uuid(7), err_code="119") == 119
    assert agent.metric("accelerator_nvidia_xid_errors_total", uuid=uuid(7), xid="119") == 1
    assert agent.metric("accelerator_nvidia_temperature_current_celsius", uuid=uuid(7)) is None
    node.driver()
    node.print(DRIVER_LOADS)
    wait_for(lambda: agent.metric("DCGM_FI_DEV_XID_ERRORS") == 0)


def test_our_names_pass_promtool_and_no_series_is_there_twice(node):
    replace(node.root / "sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE")
    for file in ("rate", "counters/link_downed"):
        replace(node.root / "sys/class/infiniband/mlx5_0/ports/1" / file, "4")
    agent = node.start("--compat", "gpud,dcgm")
    node.print(xid(7, 119), xid(7, 79), xid("0000:99:00.0", 79), xid("0000:9a:00.0", 79))
    agent.sync()
    wait_for(lambda: agent.metric("gpuwitness_port_up"))
    lines = agent.request("/metrics")[1].splitlines(True)
    series = [line.rpartition(" ")[0] for line in lines if not line.startswith("#")]
    assert len(series) == len(set(series))
    checked = subprocess.run(["promtool", "check", "metrics"], input="".join(lines), capture_output=True, text=True)
    assert [line for line in (checked.stdout + checked.stderr).splitlines()
            if not line.startswith(("DCGM_FI_", "accelerator_nvidia_"))] == []
