"""What the kubelet is offered, and what a container is told."""
import json

import grpc
import pytest

from conftest import shared_files
from harness import SANITIZED, SHARED, gpuwitness, pci, replace, wait_for, xid
from kube import GPU, Kubelet, mig, serve, uuid

MEMORY = "aliyun.com/gpu-mem"
DRIVER_LOADS = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01"


@pytest.fixture
def kubelet(keep):
    return keep(Kubelet())


def start(node, kubelet, *flags, **more):
    return node.start("--device-plugin", *kubelet.flags, *flags, **more)


def problem(agent):
    return next((one["problem"] for one in agent.report()["sources"] if one["name"] == "device_plugin"), None)


def test_a_failed_gpu_goes_out_and_comes_back_through_restarts(node, kubelet):
    agent = start(node, kubelet)
    plugin = kubelet.plugin()
    node.print(xid(1, 31))
    agent.ask("drill", "--gpu", "2")
    agent.sync()
    node.print(xid(7, 119))
    wait_for(lambda: plugin.having("Unhealthy"))
    assert plugin.lists == [{uuid(i): "Healthy" for i in range(8)}, {**plugin.lists[0], uuid(7): "Unhealthy"}]
    with pytest.raises(grpc.RpcError, match=r"GPU 7 \(0000:e1:00.0\) has just left service"):
        plugin.allocate(uuid(7))

    kubelet.stop()
    kubelet.start()
    assert kubelet.plugin().lists[0] == plugin.lists[1]

    # While the agent is away another GPU fails, and the driver hangs: the first list must already be right.
    node.print("nfs: server files not responding, still trying")
    agent.sync()
    agent.stop()
    kubelet.plugins.clear()
    node.print(*[xid(0, 13)] * (100 if SANITIZED else 3000), xid(6, 119))  # the plugin waits a second for the log
    node.driver(hang=True)
    start(node, kubelet, settled=False)
    assert kubelet.plugin().lists[0] == {**plugin.lists[1], uuid(6): "Unhealthy"}
    node.print(DRIVER_LOADS)
    node.driver()
    wait_for(lambda: len(kubelet.plugin().having("Healthy")) == 8)


def test_a_lost_gpu_stays_listed_and_one_passed_through_is_not(node, kubelet):
    start(node, kubelet)
    kubelet.plugin()
    node.reboot()
    kubelet.plugins.clear()
    node.unplug(pci(3))
    node.unplug(pci(5))
    node.plug(pci(5), driver="vfio-pci")
    node.driver(absent=[3, 5])
    start(node, kubelet)
    assert wait_for(lambda: kubelet.plugin().having("Unhealthy")) == [uuid(3)]
    assert len(kubelet.plugin().having("Healthy")) == 6


def test_it_waits_for_a_kubelet_and_says_so(node, kubelet):
    kubelet.stop()
    agent = start(node, kubelet)
    assert "correct --kubelet-dir" in wait_for(lambda: problem(agent))
    kubelet.start()
    assert len(kubelet.plugin().having("Healthy")) == 8
    wait_for(lambda: agent.metric("gpuwitness_source_up", source="device_plugin") == 1)


@pytest.mark.parametrize("socket, offered", [
    ("device-plugins/nvidia-gpu.sock", []), ("device-plugins/aliyungpushare.sock", []),
    ("plugins_registry/gpu.nvidia.com-reg.sock", []), ("device-plugins/other.sock", [("x.io/vgpu", uuid(2) + "-0")])])
def test_it_does_not_start_beside_a_rival(node, kubelet, socket, offered):
    rival = serve(kubelet.folder / socket)
    kubelet.offered = offered
    agent = start(node, kubelet)
    assert socket in wait_for(lambda: problem(agent)) and "does not start" in problem(agent)
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    assert kubelet.registrations == []
    rival.stop(0).wait()
    (kubelet.folder / socket).touch()  # what a killed plugin leaves
    assert kubelet.plugin().having("Unhealthy") == [uuid(7)]


def test_a_kubelet_that_does_not_say_what_others_offer_lets_no_rival_through(node, kubelet):
    rival = serve(kubelet.sockets / "other.sock")
    kubelet.offered = None
    agent = start(node, kubelet, "--interval", "1m")
    wait_for(lambda: kubelet.asked >= 3)
    kubelet.offered = [("x.io/vgpu", uuid(2))]
    assert "does not start" in wait_for(lambda: problem(agent)) and kubelet.registrations == []
    rival.stop(0)


def test_a_known_rival_outlasts_a_kubelet_that_stops_saying(node, kubelet):
    rival = serve(kubelet.sockets / "other.sock")
    kubelet.offered = [("x.io/vgpu", uuid(2))]
    agent = start(node, kubelet)
    wait_for(lambda: problem(agent))
    kubelet.offered, asked = None, kubelet.asked
    network = serve(kubelet.sockets / "rdma.sock")
    wait_for(lambda: kubelet.asked >= asked + 3)
    assert "does not start" in problem(agent) and kubelet.registrations == []
    network.stop(0)
    rival.stop(0)


@pytest.mark.parametrize("socket", ["nvidia-gpu.sock", "other.sock"])
def test_a_kubelet_that_never_says_again_keeps_no_gpu_away_once_the_rival_has_gone(node, kubelet, socket):
    network, rival = serve(kubelet.sockets / "rdma.sock"), serve(kubelet.sockets / socket)
    kubelet.offered = [("x.io/vgpu", uuid(2))]
    agent = start(node, kubelet)
    wait_for(lambda: problem(agent))
    kubelet.offered = None
    rival.stop(0).wait()
    assert len(kubelet.plugin().having("Healthy")) == 8
    network.stop(0)


def test_a_plugin_for_other_devices_is_no_rival_and_a_late_rival_is_outlived(node, kubelet):
    network = serve(kubelet.sockets / "rdma.sock")
    kubelet.offered = [("nvidia.com/hostdev", "0000:3b:00.2")]
    agent = start(node, kubelet)
    kubelet.plugin()
    rival = serve(kubelet.sockets / "nvidia-gpu.sock")
    assert "a failed GPU may be handed out" in wait_for(lambda: problem(agent))
    rival.stop(0).wait()
    wait_for(lambda: kubelet.registrations == [GPU, GPU])
    network.stop(0)


CDI = [f"nvidia.com/gpu={uuid(1)}", f"nvidia.com/gpu={uuid(4)}"]
LIST = "/var/run/nvidia-container-devices"


@pytest.mark.parametrize("flags, visible, more", [
    ([], f"{uuid(1)},{uuid(4)}", {}),
    (["--device-id-strategy", "Index"], "1,4", {}),
    (["--device-list-strategy", "volume-mounts"], LIST,
     {"mounts": [(f"{LIST}/{uuid(i)}", "/dev/null") for i in (1, 4)]}),
    (["--device-list-strategy", "cdi-cri", "--pass-device-specs"], "void", {"cdi": CDI}),
    (["--device-list-strategy", "envvar, cdi-annotations"], f"{uuid(1)},{uuid(4)}", {"annotations": [",".join(CDI)]}),
    (["--pass-device-specs"], f"{uuid(1)},{uuid(4)}", {"devices": [
        (f"/dev/nvidia{end}", f"/run/nvidia/driver/dev/nvidia{end}", "rw") for end in ("ctl", "-uvm", 3, 6)]})])
def test_each_strategy(node, kubelet, flags, visible, more):
    for gpu in range(8):
        replace(node.root / f"proc/driver/nvidia/gpus/{pci(gpu)}/information", f"Device Minor: \t {7 - gpu}\n")
    for end in ("ctl", "-uvm", *range(8)):
        replace(node.root / f"run/nvidia/driver/dev/nvidia{end}", "")
    replace(node.root / "etc/cdi/nvidia.json", json.dumps(
        {"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu", "devices": [{"name": uuid(gpu)} for gpu in range(8)]}))
    agent = start(node, kubelet, *flags)
    wait_for(lambda: all(gpu["layout"]["minor"] is not None for gpu in agent.report()["gpus"]))
    agent.observe(1)
    granted = kubelet.plugin().allocate(uuid(4), uuid(1))
    if "annotations" in granted:
        assert all(key.startswith("cdi.k8s.io/") for key in granted["annotations"])
        granted["annotations"] = list(granted["annotations"].values())
    assert granted == {"envs": {"NVIDIA_VISIBLE_DEVICES": visible}, **more}
    with pytest.raises(grpc.RpcError, match="GPU-x is no device of nvidia.com/gpu"):
        kubelet.plugin().allocate("GPU-x")


def test_preference_follows_nvlink_then_numa_and_puts_doubtful_gpus_last(node, kubelet):
    for gpu in range(8):
        replace(node.devices / pci(gpu) / "numa_node", f"{gpu // 4}\n")
    node.driver(nvlinked=[[0, 5]], set={"1": {"memory.used": "9000"}})
    agent = start(node, kubelet)
    plugin = kubelet.plugin()
    assert plugin.numa == {uuid(i): i // 4 for i in range(8)}
    assert wait_for(lambda: agent.series("gpuwitness_gpu_leftover_memory_bytes")) == [
        ({"node": "gpu-17", "pci": pci(1)}, 9000 << 20)]
    assert "GPU 1 (0000:21:00.0) has 9000 MiB in use although no pod" in agent.ask("status").stdout
    agent.observe(1)

    def prefer(size, available, required=()):
        return [int(one[-1]) for one in plugin.prefer(size, list(map(uuid, available)), list(map(uuid, required)))]
    assert prefer(2, range(8)) == [0, 5]
    assert prefer(2, [3, 4, 7]) == [4, 7]
    assert prefer(2, [2, 3, 4, 7], required=[3]) == [2, 3]
    assert prefer(1, [0, 4, 5]) == [4]
    assert prefer(7, range(8)) == [0, 2, 3, 4, 5, 6, 7]
    assert prefer(8, range(8)) == list(range(8))
    assert plugin.prefer(2, ["stranger"]) == []
    assert [call[1:] for call in node.calls()].count(["topo", "-m"]) == 1


def test_replicas_spread_and_go_out_together(node, kubelet):
    start(node, kubelet, "--replicas", "3", "--rename-shared")
    plugin = kubelet.plugin(GPU + ".shared")
    assert len(plugin.having("Healthy")) == 24
    assert plugin.prefer(2, [uuid(0) + "::2", *(f"{uuid(i)}::{n}" for i in (1, 2) for n in range(3))]) == [
        uuid(1) + "::0", uuid(2) + "::0"]
    assert plugin.allocate(uuid(1) + "::0", uuid(1) + "::2")["envs"] == {"NVIDIA_VISIBLE_DEVICES": uuid(1)}
    node.print(xid(7, 119))
    assert wait_for(lambda: plugin.having("Unhealthy")) == [f"{uuid(7)}::{n}" for n in range(3)]


def test_mixed_mig_goes_out_with_its_gpu_and_follows_a_new_partition(node, kubelet):
    node.driver(mig={"6": ["3g.40gb", "1g.10gb+me"], "7": ["3g.40gb", "3g.40gb"]})
    kubelet.pods = {"ml/small": [("nvidia.com/mig-3g.40gb", mig(7, 1))]}
    agent = start(node, kubelet, "--mig-strategy", "mixed", "--device-id-strategy", "index")
    large, small = kubelet.plugin("nvidia.com/mig-3g.40gb"), kubelet.plugin("nvidia.com/mig-1g.10gb.me")
    assert kubelet.plugin().having("Healthy") == [uuid(i) for i in range(6)]
    assert large.allocate(mig(7, 1))["envs"] == {"NVIDIA_VISIBLE_DEVICES": "7:1"}
    wait_for(lambda: agent.metric("gpuwitness_gpu_workload", pci=pci(7), workload_pod="small"))
    node.print(xid(7, 79))
    node.driver(mig={"6": ["3g.40gb", "1g.10gb+me"]}, lost=[7])
    agent.observe(3)
    assert large.lists[-1] == {mig(6, 0): "Healthy", mig(7, 0): "Unhealthy", mig(7, 1): "Unhealthy"}
    node.driver(lost=[7])
    wait_for(lambda: small.lists[-1] == {} and len(kubelet.plugin().having("Healthy")) == 7)


def test_single_mig_offers_one_profile_and_says_what_it_leaves_out(node, kubelet):
    node.driver(mig={str(i): ["1g.10gb"] * 7 for i in range(7)})
    agent = start(node, kubelet, "--mig-strategy", "single")
    assert kubelet.plugin().having("Healthy") == [mig(i, n) for i in range(7) for n in range(7)]
    assert "GPU 7 (0000:e1:00.0) is not offered in full" in wait_for(lambda: problem(agent))


def test_a_dead_gpu_neither_hides_nor_dictates_the_others_partitions(node, kubelet):
    node.driver(mig={str(i): ["3g.40gb"] for i in range(8)})
    start(node, kubelet, "--mig-strategy", "single", "--probe-timeout", "2s")
    plugin = kubelet.plugin()
    node.driver(mig={str(i): ["3g.40gb"] * 2 for i in range(7)}, hang=[7])
    node.print(xid(7, 119))
    wait_for(lambda: len(plugin.having("Healthy")) == 14, 60)
    node.driver(lost=[7])
    wait_for(lambda: plugin.having("Healthy") == [uuid(i) for i in range(7)], 60)
    assert plugin.having("Unhealthy") == [mig(7, 0)]


def test_no_index_from_an_earlier_boot_is_handed_out(node, kubelet):
    start(node, kubelet)
    kubelet.plugin()
    node.reboot()
    kubelet.plugins.clear()
    node.driver(hang=True)
    start(node, kubelet, "--device-id-strategy", "index", settled=False)
    assert kubelet.plugin().allocate(uuid(4))["envs"] == {"NVIDIA_VISIBLE_DEVICES": uuid(4)}


@pytest.mark.parametrize("machine", shared_files("nvidia-smi/h?00-mig-590.json"))
def test_captured_mig_machines(node, kubelet, machine):
    node.smi = SHARED / "tools" / "fake-nvidia-smi"
    node.env["FAKE_SMI_MACHINE"] = str(machine)
    replace(node.folder / "scenario.json", "{}")
    start(node, kubelet, "--mig-strategy", "mixed")
    lines = [line.split() for line in json.loads(machine.read_text())["commands"]["-L"]["stdout"].splitlines()[1:]]
    assert lines
    for words in lines:
        assert words[-1][:-1] in kubelet.plugin("nvidia.com/mig-" + words[1]).having("Healthy")


def test_memory_stays_on_one_gpu_or_is_refused(node, kubelet):
    node.driver(set={"0": {"memory.total": "24564"}})
    start(node, kubelet, "--share-memory")
    plugin = kubelet.plugin(MEMORY)
    assert len(plugin.having("Healthy")) == 23 + 7 * 79 and kubelet.registrations == [MEMORY]
    assert plugin.allocate(*plugin.prefer(20))["envs"] == {
        "NVIDIA_VISIBLE_DEVICES": uuid(0), "ALIYUN_COM_GPU_MEM_IDX": "0", "ALIYUN_COM_GPU_MEM_CONTAINER": "20",
        "ALIYUN_COM_GPU_MEM_DEV": "23"}
    assert {one.split("-_-")[0] for one in plugin.prefer(24)} == {uuid(1)}
    assert plugin.prefer(80) == []
    with pytest.raises(grpc.RpcError, match="no single GPU of this node has 80 GiB free"):
        plugin.allocate(*plugin.having("Healthy")[:80])
    node.print(xid(7, 119))
    assert wait_for(lambda: plugin.having("Unhealthy")) == [f"{uuid(7)}-_-{n}" for n in range(79)]


@pytest.mark.parametrize("profile, units", [(None, 8 * 79), ({"gpu_count": 6, "memory_mib": 40960}, 6 * 40),
                                            ({"device_name": "Tesla T4"}, 0)])
def test_while_observation_fails_nothing_beyond_the_profile_is_offered(node, kubelet, profile, units):
    replace(node.folder / "profile.json", json.dumps(profile))
    flags = ["--share-memory", *(["--profile", node.folder / "profile.json"] if profile else [])]
    agent = start(node, kubelet, *flags)
    plugin = kubelet.plugin(MEMORY)
    node.driver(fail="version_mismatch")
    wait_for(lambda: agent.report()["admission"] == "qualified_profile_only")
    agent.observe(1)
    wait_for(lambda: len(plugin.having("Healthy")) == units)
    assert len(plugin.lists[-1]) == 8 * 79
    agent.stop()
    kubelet.plugins.clear()
    start(node, kubelet, *flags)
    before, plugin = plugin.lists[-1], kubelet.plugin(MEMORY)
    assert plugin.lists[0] == before
    node.driver()
    wait_for(lambda: not plugin.having("Unhealthy"))


def test_a_gpu_that_has_never_answered_is_not_offered(node, kubelet):
    replace(node.root / f"proc/driver/nvidia/gpus/{pci(0)}/information", f"GPU UUID: \t {uuid(0)}\n")
    node.driver(fail="version_mismatch")
    start(node, kubelet)
    assert kubelet.plugin().lists[0] == {uuid(0): "Unhealthy"}


def test_a_replay_never_reaches_the_kubelet(node, kubelet):
    replace(node.folder / "one.json", node.run("snapshot").stdout)
    agent = start(node, kubelet, "--replay", node.folder / "one.json", settled=False)
    wait_for(lambda: "replay has ended" in agent.output.read_text())
    assert "never reaches a scheduler" in agent.output.read_text()
    assert [socket.name for socket in kubelet.sockets.iterdir()] == ["kubelet.sock"]


@pytest.mark.parametrize("flags, words", [
    (["--mig-strategy", "mixd"], "did you mean 'mixed'"), (["--replicas", "0"], "1 to 256"),
    (["--device-list-strategy", "envvar,cdi"], "cdi-cri"), (["--share-memory", "--replicas", "2"], "choose one"),
    (["--device-list-strategy", "auto,envvar"], "auto alone"), (["--toolkit-dir", "toolkit"], "whole path"),
    (["--kube-api", "http://127.0.0.1:1"], "https://"), (["--cdi-kind", "gpu"], "VENDOR/CLASS")])
def test_wrong_settings(tmp_path, flags, words):
    done = gpuwitness("run", "--state-dir", tmp_path, *flags)
    assert done.returncode == 64 and words in done.stderr
