"""The device plugin under the GPU Operator: its handshakes, and CDI specifications."""
import json
import shutil

import pytest
import yaml

from gpu_operator import DRIVER, OWN_KIND, TOOLKIT, VALIDATIONS, install_ctk, install_toolkit, validate
from harness import replace, wait_for, xid
from kube import Kubelet, uuid
from test_device_plugin import problem, start


@pytest.fixture
def run(node, keep):
    """Starts the agent, and gives it with the kubelet."""
    kubelet = keep(Kubelet())

    def run(*flags):
        kubelet.plugins.clear()
        return start(node, kubelet, *flags), kubelet
    return run


def ctk_calls(node):
    path = node.folder / "ctk-calls"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def offers(kubelet, count):
    wait_for(lambda: len(kubelet.plugin().having("Healthy")) == count)


def node_spec(gpus, library="/usr/lib/libcuda.so.1.2"):
    return yaml.safe_dump({"cdiVersion": "0.5.0", "kind": "nvidia.com/gpu",
                           "devices": [{"name": uuid(gpu)} for gpu in gpus],
                           "containerEdits": {"mounts": [{"hostPath": library}]}}, explicit_start=True)


def test_it_waits_for_the_toolkit_then_makes_a_specification_and_uses_it(node, run):
    install_toolkit(node.root)
    agent, kubelet = run()
    assert "has not written /run/nvidia/validations/toolkit-ready" in wait_for(lambda: problem(agent))
    assert kubelet.registrations == [] and ctk_calls(node) == []
    validate(node.root)
    offers(kubelet, 8)
    granted = kubelet.plugin().allocate(uuid(2))
    assert granted["envs"] == {"NVIDIA_VISIBLE_DEVICES": "void"}
    assert granted["cdi"] == list(granted["annotations"].values()) == [f"{OWN_KIND}={uuid(2)}"]
    call, = ctk_calls(node)
    hook = f"--nvidia-cdi-hook-path=/{TOOLKIT}/nvidia-cdi-hook"
    assert {f"--driver-root=/{DRIVER}", "--dev-root=/", hook} < set(call)
    wait_for(lambda: not problem(agent))

    (node.root / VALIDATIONS / "toolkit-ready").unlink()  # the validator's pod restarts
    wait_for(lambda: len(ctk_calls(node)) > 1)
    assert len(kubelet.plugin().having("Healthy")) == 8
    shutil.rmtree(node.root / TOOLKIT)
    offers(kubelet, 0)
    install_toolkit(node.root)
    validate(node.root)
    offers(kubelet, 8)


@pytest.mark.parametrize("toolkit, uses_cdi", [("auto", False), (None, True)])
def test_the_strategy_without_cdi_mode_and_with_the_nodes_own_toolkit(node, run, toolkit, uses_cdi):
    if toolkit:
        install_toolkit(node.root, toolkit)
    else:
        install_ctk(node.root / "usr/bin")
    validate(node.root)
    _, kubelet = run()
    offers(kubelet, 8)
    granted = kubelet.plugin().allocate(uuid(2))
    assert granted["envs"] == {"NVIDIA_VISIBLE_DEVICES": uuid(2)} and ("cdi" in granted) == uses_cdi


def test_a_restart_keeps_the_gpus_on_offer_although_nvidia_ctk_hangs(node, run):
    install_toolkit(node.root)
    validate(node.root)
    agent, kubelet = run()
    offers(kubelet, 8)
    agent.stop()
    node.driver(ctk="hang")
    agent, kubelet = run()
    wait_for(lambda: len(ctk_calls(node)) == 2)
    node.print(xid(7, 119))
    offers(kubelet, 7)
    assert set(kubelet.plugin().lists[0].values()) == {"Healthy"}


def test_a_driver_upgrade_takes_the_gpus_off_offer_until_there_is_a_new_specification(node, run):
    install_toolkit(node.root)
    validate(node.root)
    _, kubelet = run()
    offers(kubelet, 8)
    (node.root / DRIVER / "libcuda.so.590.48.01").unlink()
    offers(kubelet, 0)
    node.driver(driver="610.1")
    validate(node.root, "610.1")
    offers(kubelet, 8)
    assert "libcuda.so.610.1" in (node.root / "run/cdi/gpuwitness.json").read_text()


@pytest.mark.parametrize("ctk, offered", [("new", 7), ("old", 0)])
def test_a_lost_gpu_is_left_out_of_the_specification_where_the_toolkit_can(node, run, ctk, offered):
    install_toolkit(node.root)
    agent, kubelet = run()
    node.print(xid(3, 79))
    node.driver(lost=[3], ctk=ctk)
    wait_for(agent.out_of_service)
    agent.observe()
    validate(node.root)
    if not offered:
        assert "and 6 other GPUs" in wait_for(lambda: "GPU is lost" in (problem(agent) or "") and problem(agent))
    offers(kubelet, offered)


def test_the_nodes_own_specification_counts_while_a_container_can_start_with_it(node, run):
    library = node.root / "usr/lib/libcuda.so.1.2"
    replace(library, "")
    replace(node.root / "etc/cdi/nvidia.yaml", node_spec(range(6)))
    replace(node.root / "etc/cdi/broken.json", '{"kind": "nvidia.com/gpu", ')
    agent, kubelet = run("--device-list-strategy", "cdi-cri")
    offers(kubelet, 6)
    assert kubelet.plugin().allocate(uuid(5))["cdi"] == [f"nvidia.com/gpu={uuid(5)}"]
    said = wait_for(lambda: "there is no nvidia-ctk" in (problem(agent) or "") and problem(agent))
    assert "GPU 6 (0000:c1:00.0) and 1 other GPU" in said
    replace(node.root / "etc/cdi/twice.yaml", node_spec([0]))
    offers(kubelet, 5)
    replace(node.root / "run/cdi/nvidia.yaml", node_spec([0]))
    offers(kubelet, 6)
    library.unlink()
    offers(kubelet, 0)


def test_a_gpu_in_mig_mode_is_not_offered_whole(node, run):
    node.driver(mig={"6": ["3g.40gb"]})
    agent, kubelet = run()
    offers(kubelet, 7)
    assert "mig-strategy" in wait_for(lambda: problem(agent)) and kubelet.plugin().having("Unhealthy") == [uuid(6)]


def test_under_the_operator_a_fresh_specification_comes_before_the_nodes_own(node, run):
    install_toolkit(node.root)
    validate(node.root)
    replace(node.root / "etc/cdi/nvidia.yaml", node_spec(range(8), f"/{DRIVER}/libcuda.so.590.48.01"))
    _, kubelet = run()
    offers(kubelet, 8)
    wait_for(lambda: kubelet.plugin().allocate(uuid(2))["cdi"] == [f"{OWN_KIND}={uuid(2)}"])


def test_a_failed_gpu_that_answers_stays_in_the_specification(node, run):
    install_toolkit(node.root)
    agent, kubelet = run()
    node.print(xid(3, 95))
    wait_for(agent.out_of_service)
    validate(node.root)
    offers(kubelet, 7)
    assert uuid(3) in (node.root / "run/cdi/gpuwitness.json").read_text()


@pytest.mark.parametrize("case, words", [("moved", "--toolkit-dir"), ("late", "since the boot"), ("envvar", "auto")])
def test_the_variable_is_never_relied_on_under_the_operators_cdi(node, run, case, words):
    install_toolkit(node.root)
    validate(node.root)
    if case == "moved":
        (node.root / TOOLKIT).rename(node.root / "elsewhere")
        replace(node.root / "run/cdi/management.nvidia.com-gpu.yaml", "")
    if case == "late":
        shutil.rmtree(node.root / VALIDATIONS)
    agent, kubelet = run(*(["--device-list-strategy", "envvar"] if case == "envvar" else []))
    wait_for(lambda: words in (problem(agent) or ""))
    assert not any(plugin.having("Healthy") for plugin in kubelet.plugins.values())
