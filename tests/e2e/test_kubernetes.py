"""Who is on a GPU, and what the API server is told."""
import json
import os
import shutil
import threading

import pytest

from chat import Chat
from harness import ROOT, Node, gpuwitness, pci, replace, wait_for, xid
from kube import GPU, ApiServer, Kubelet, uuid

ALL_FALSE = dict.fromkeys(["GpuResetRequired", "GpuRebootRequired", "GpuInspectionRequired"], "False")


@pytest.fixture
def kubelet(keep):
    return keep(Kubelet())


@pytest.fixture
def api(keep, tmp_path):
    return keep(ApiServer(tmp_path))


def holders(agent):
    return sorted((labels["pci"], labels["workload_pod"], labels["owner_kind"], labels["owner"])
                  for labels, _ in agent.series("gpuwitness_gpu_workload"))


def source(agent, name):
    return next((one["problem"] for one in agent.report()["sources"] if one["name"] == name), None)


@pytest.mark.parametrize("dra_version", ["v1", "v1beta1"])
def test_pods_of_every_plugin_with_their_owners(node, kubelet, api, dra_version):
    replace(node.root / f"proc/driver/nvidia/gpus/{pci(3)}/information", "Device Minor: \t 0\n")
    kubelet.pods = {"ml/web-7d-x": [(GPU, uuid(0)), (GPU, uuid(1))],
                    "ml/db-0": [(GPU + ".shared", uuid(2) + "::1"), (GPU + ".shared", uuid(2) + "::3")],
                    "ml/gke": [(GPU, "nvidia0")], "ml/old-mig": [(GPU, f"MIG-{uuid(4)}/1/0")],
                    "ml/share": [("aliyun.com/gpu-mem", uuid(0) + "-_-3")], "ml/claim": [("gpu.nvidia.com", "gpu-1")],
                    "ml/part": [("gpu.nvidia.com", "gpu-0-mig-19-0-1")], "ml/nic": [("nvidia.com/hostdev", "nic-1")]}
    api.add("pods", "ml/web-7d-x", ("ReplicaSet", "web-7d"))
    api.add("replicasets", "ml/web-7d", ("Deployment", "web"))
    api.add("pods", "ml/db-0", ("StatefulSet", "db"))
    api.add("pods", "ml/claim", ("Job", 'a"b\n'))
    api.add("pods", "ml/share", annotations={"ALIYUN_COM_GPU_MEM_IDX": "5", "ALIYUN_COM_GPU_MEM_ASSIGNED": "true"})
    devices = {"gpu-1": {"attributes": {"uuid": {"string": uuid(6)}}},
               "gpu-0-mig-19-0-1": {"attributes": {"uuid": {"string": "MIG-x"}, "parentUUID": {"string": uuid(7)}}}}
    api.dra_version = dra_version
    api.slices = [{"spec": {"devices": [{"name": name, **({"basic": rest} if dra_version == "v1beta1" else rest)}]}}
                  for name, rest in devices.items()]
    agent = node.start(*kubelet.flags, *api.flags)
    want = [("web-7d-x", "Deployment", "web"), ("web-7d-x", "Deployment", "web"), ("db-0", "StatefulSet", "db"),
            ("gke", "", ""), ("old-mig", "", ""), ("share", "", ""), ("claim", "Job", 'a"b\\x0a'), ("part", "", "")]
    wait_for(lambda: holders(agent) == [(pci(i), *one) for i, one in enumerate(want)])
    assert "GPU 0 (0000:01:00.0) is used by ml/web-7d-x (Deployment web)" in agent.ask("status").stdout

    wait_for(lambda: api.statuses() == ALL_FALSE)
    calls = len(api.calls)
    agent.observe(10)
    assert api.calls[calls:] == []


def test_the_node_lists_its_gpus_that_are_out_of_service(node, api):
    def listed():
        return json.loads(api.annotations.get("gpuwitness/out-of-service", "[]"))
    agent = node.start(*api.flags)
    wait_for(lambda: api.statuses() == ALL_FALSE)
    agent.ask("drill", "--gpu", "1")
    agent.ask("hold", "--gpu", "2", "--note", "suspect")
    node.print(xid(7, 119))
    both = [{"pci": pci(2), "uuid": uuid(2), "failed": False}, {"pci": pci(7), "uuid": uuid(7), "failed": True}]
    wait_for(lambda: listed() == both)
    agent.stop()
    shutil.rmtree(node.state)
    node.log.write_text("")
    seen = []
    api.trouble = lambda *_: seen.append(listed())
    node.start(*api.flags)
    wait_for(lambda: listed() == both[1:])
    assert all(both[1] in gpus for gpus in seen)
    node.reboot()
    node.start(*api.flags)
    wait_for(lambda: api.annotations == {})


def test_a_node_without_gpus_raises_nothing_until_it_has_one(tmp_path, api, keep):
    node, chat = Node(tmp_path / "cpu", gpus=0), keep(Chat("webhook"))
    node.smi = tmp_path / "absent"
    node.print("nfs: server files not responding, still trying")
    agent = node.start(*api.flags, *chat.flags)
    try:
        wait_for(lambda: agent.metric("gpuwitness_no_gpus") and agent.events())
        assert agent.incidents() == [] and agent.metric("gpuwitness_node_health") == 0
        assert chat.messages == [] and api.events == {} and api.conditions == {}
        node.plug(pci(0))
        wait_for(lambda: agent.incidents() and agent.metric("gpuwitness_no_gpus") is None)
    finally:
        node.stop()


def test_an_incident_keeps_the_pod_that_the_fault_killed(node, kubelet, api, keep):
    chat = keep(Chat("webhook"))
    kubelet.pods = {"ml/train-0": [(GPU, uuid(7))], "ml/serve-0": [(GPU, uuid(1))]}
    api.add("pods", "ml/train-0", ("Job", "train"))
    api.add("pods", "ml/serve-0", ("StatefulSet", "serve"))
    agent = node.start(*kubelet.flags, *api.flags, *chat.flags)
    wait_for(lambda: [owner for *_, owner in holders(agent)] == ["serve", "train"])
    del kubelet.pods["ml/train-0"]
    wait_for(lambda: len(holders(agent)) == 1)
    node.print(xid(7, 119))

    card, = wait_for(lambda: chat.messages)
    for words in ("GPU 7: ml/train-0 ◀ failed", "GPU 1: ml/serve-0", "StatefulSet ml/serve, 1 on this node\n"):
        assert words in card.text
    told = wait_for(lambda: len(found := api.told("GpuUnhealthy")) == 2 and found)
    assert told["gpu-17"] == told["train-0"] and {space for space, _ in api.events} == {"default", "ml"}
    assert told["gpu-17"].startswith("Xid 119 on GPU 7 (0000:e1:00.0): ") and "reboot it" in told["gpu-17"]
    agent.stop()
    assert node.start().incidents()[0]["workloads"] == [
        {"namespace": "ml", "pod": "train-0", "container": "main", "uid": "uid-train-0", "owner_kind": "Job",
         "owner": "train"}]


def test_a_kubelet_that_is_away_makes_no_gpu_unheld(node, kubelet):
    kubelet.pods = {"ml/a": [(GPU, uuid(0))]}
    node.driver(set={"0": {"memory.used": "9000"}, "1": {"memory.used": "9000"}})
    agent = node.start(*kubelet.flags)
    assert [one["pci"] for one, _ in wait_for(lambda: agent.series("gpuwitness_gpu_leftover_memory_bytes"))] == [pci(1)]
    kubelet.stop()
    assert "check that it runs" in wait_for(lambda: source(agent, "pod_resources"))
    agent.observe(3)
    assert agent.series("gpuwitness_gpu_leftover_memory_bytes") == [] and holders(agent) == [(pci(0), "a", "", "")]


def test_one_condition_per_remedy_whose_time_moves_only_with_its_status(node, api):
    long_ago = "2020-01-01T00:00:00Z"
    api.conditions = {kind: {"type": kind, "status": "False", "lastTransitionTime": long_ago} for kind in ALL_FALSE}
    agent = node.start(*api.flags)
    node.print(xid(1, 31))
    agent.ask("drill", "--gpu", "2")
    node.print(xid(7, 119))
    wait_for(lambda: api.statuses() == {**ALL_FALSE, "GpuRebootRequired": "True"})
    condition = api.conditions["GpuRebootRequired"]
    assert condition["reason"] == "Xid119" and "GPU 7" in condition["message"] and "GPU 2" not in condition["message"]
    assert condition["lastTransitionTime"] > long_ago == api.conditions["GpuResetRequired"]["lastTransitionTime"]
    wait_for(lambda: api.events)

    agent.stop()
    condition["lastTransitionTime"] = long_ago
    node.driver(set={"3": {"remapped_rows.failure": "Yes"}})
    agent = node.start(*api.flags)
    wait_for(lambda: api.statuses()["GpuInspectionRequired"] == "True")
    assert api.conditions["GpuRebootRequired"]["lastTransitionTime"] == long_ago
    agent.ask("set-healthy", "--gpu", "7")
    wait_for(lambda: api.statuses()["GpuRebootRequired"] == "False")
    assert "by operator, without evidence of a repair" in wait_for(lambda: api.told("GpuIncidentClosed"))["gpu-17"]
    assert len(api.events) == 3


@pytest.mark.parametrize("driver, line", [({"fail": "driver_not_loaded"}, ""), ({"lost": True}, ""), ({}, xid(7, 119))])
def test_a_new_ledger_clears_no_condition_without_evidence(node, api, driver, line):
    api.conditions = {"GpuRebootRequired": {"type": "GpuRebootRequired", "status": "True"}}
    node.driver(**driver)
    node.print(line)
    agent = node.start(*api.flags)
    wait_for(lambda: agent.metric("gpuwitness_source_up", source="kube_api") and len(node.calls()) > 12)
    wait_for(lambda: len(agent.out_of_service()) == 8)
    assert api.statuses()["GpuRebootRequired"] == "True" and api.told("GpuIncidentClosed") == {}


def test_rotated_tokens_throttling_and_a_silent_server_delay_nothing_else(node, kubelet, api):
    agent = node.start("--device-plugin", *kubelet.flags, *api.flags)
    wait_for(lambda: api.statuses() == ALL_FALSE)
    api.rotate("second")
    released = threading.Event()
    api.trouble = lambda *_: released.wait(60) and (429, {"Retry-After": "3"})
    kubelet.pods = {"ml/a": [(GPU, uuid(7))]}
    api.add("pods", "ml/a", ("Job", "a"))
    wait_for(lambda: holders(agent))
    for gpu in (6, 7):
        node.print(xid(gpu, 119))
        wait_for(lambda: uuid(gpu) in kubelet.plugin().having("Unhealthy"))
    released.set()
    assert "429" in wait_for(lambda: source(agent, "kube_api"))
    api.trouble = lambda *_: None
    wait_for(lambda: api.statuses()["GpuRebootRequired"] == "True" and "a" in api.told("GpuUnhealthy"))
    throttled, retried = [at for at, _, path in api.calls if path.endswith("/status")][2:4]
    assert retried - throttled >= 3
    wait_for(lambda: not source(agent, "kube_api"))


def test_a_missing_right_is_named_and_stops_nothing_else(node, kubelet, api):
    api.trouble = lambda _, path: "/events" not in path and (403, {})
    kubelet.pods = {"ml/a": [(GPU, uuid(7))]}
    agent = node.start(*kubelet.flags, *api.flags)
    node.print(xid(7, 119))
    wait_for(lambda: api.told("GpuUnhealthy"))
    assert "grant it that right" in wait_for(lambda: source(agent, "kube_api") and source(agent, "pod_owners"))


def test_a_refusal_about_one_pod_holds_up_no_other(node, kubelet, api):
    api.trouble = lambda _, path: "/namespaces/closed/" in path and (403, {"Retry-After": "600"})
    kubelet.pods = {"closed/a": [(GPU, uuid(0))], "ml/b": [(GPU, uuid(1))]}
    api.add("pods", "ml/b", ("Job", "b"))
    agent = node.start(*kubelet.flags, *api.flags)
    wait_for(lambda: holders(agent) == [(pci(0), "a", "", ""), (pci(1), "b", "Job", "b")])
    agent.observe(3)
    assert sum("/namespaces/closed/" in path for *_, path in api.calls) == 1


def test_a_sentinel_that_cannot_be_written_is_named_and_stops_no_condition(node, api):
    sentinel = node.folder / "absent/reboot-required"
    api.annotations = {"gpuwitness/reboot": (node.root / "proc/sys/kernel/random/boot_id").read_text().strip()}
    agent = node.start(*api.flags, "--reboot-file", sentinel)
    assert str(sentinel) in wait_for(lambda: source(agent, "kube_api"))
    node.print(xid(7, 119))
    wait_for(lambda: api.statuses().get("GpuRebootRequired") == "True")
    sentinel.parent.mkdir()
    wait_for(lambda: sentinel.exists() and not source(agent, "kube_api"))


def test_another_authority_is_not_trusted(node, api, tmp_path, keep):
    other = keep(ApiServer(tmp_path / "other"))
    agent = node.start(*api.flags[:2], *other.flags[2:])
    assert "not trusted" in wait_for(lambda: source(agent, "kube_api")) and api.calls == []


@pytest.mark.skipif(os.geteuid() != 0, reason="entering another root takes CAP_SYS_CHROOT")
def test_doctor_explains_a_root_in_which_nvidia_smi_cannot_run(node):
    for link in ("lib64/ld-linux-x86-64.so.2", "usr/bin/nvidia-smi"):
        (node.root / link).parent.mkdir(parents=True)
        (node.root / link).symlink_to("/etc/alternatives/gone")
    flags = ["doctor", "--kernel-log", node.log, "--host-root", node.root]
    said = gpuwitness(*flags, env={"PATH": "/nowhere"}).stdout
    assert f"cannot run /usr/bin/nvidia-smi inside {node.root}" in said and "its loader and its C library" in said
    shutil.rmtree(node.root / "usr")
    assert "or wait for its container" in gpuwitness(*flags, env={"PATH": "/nowhere"}).stdout


@pytest.mark.parametrize("rules, flags", [("rules.yml", []), ("dcgm-rules.yml", ["--dcgm"])])
def test_the_shipped_rules_are_what_the_charts_templates_give(rules, flags):
    assert gpuwitness("rules", *flags).stdout == (ROOT / "deploy/prometheus" / rules).read_text(), "run ./dev chart"
