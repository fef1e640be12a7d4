"""The agent over NVIDIA's own nvidia-smi. Its wording, layout and exit status are real; the values are made up."""
import json
import re
import subprocess

import pytest

import real_smi
from harness import FAKE_SMI, ROOT, gpuwitness, pci, replace, wait_for
from kube import Kubelet, mig

APP = {"pid": 4242, "process_name": "/usr/bin/python3", "used_gpu_memory": 1000}
SWITCH = "0000:10:00.0"
EVERY_GPU = [str(gpu) for gpu in range(8)]


@pytest.fixture(params=real_smi.RELEASES)
def release(request, node):
    real_smi.use(node, request.param)
    return request.param


@pytest.fixture
def hopper(node):
    real_smi.use(node, "535")


def wiring(node):
    links = node.usual["links"]
    return {gpu: [[SWITCH, int(gpu) * links + link] for link in range(links)] for gpu in EVERY_GPU}


def questions():
    """Every command line of src/sources/gpu/nvidia_smi/smi_command.cc, as a pattern."""
    source = (ROOT / "src/sources/gpu/nvidia_smi/smi_command.cc").read_text()
    lines = re.findall(r'\{SmiQuery::k\w+, "([^"]+)"\}', source)
    assert len(lines) >= 12
    return [re.escape(line) + (".*" if line.endswith(("=", "--gpm-metrics")) else "") for line in lines]


def faults(agent):
    return sorted((one["kind"], one["pci"]) for one in agent.incidents())


def test_every_command_line_runs_and_is_understood(node, release, keep):
    node.plug(SWITCH, "0x068000", "nvidia-nvswitch")
    node.driver(apps={"2": [APP]}, mig={"7": ["3g.40gb", "1g.10gb"]}, wiring=wiring(node))
    agent = node.start("--compat", "gpud,dcgm", "--device-plugin", *keep(Kubelet()).flags)
    agent.observe(1)
    assert node.run("bundle", "--state-dir", node.state, "--output", node.folder / "bundle.tar.gz").returncode == 0
    asked = {" ".join(call[1:]) for call in node.calls()}
    unasked = [one for one in questions() if not any(re.fullmatch(one, call) for call in asked)]
    assert len(unasked) == (release == "470"), unasked  # it has no profiling counters
    assert agent.report()["health"] == "healthy"

    gpu = agent.gpu(2)
    values = {name: reading.get("value") for name, reading in gpu["readings"].items()}
    assert [name for name, reading in gpu["readings"].items() if reading["state"] == "unavailable"] == []
    assert (values["nvlinks_up"], values["row_remap_failed"], values["pcie_replays"]) == (node.usual["links"], False, 3)
    assert values["nvlink_replay_errors"] == 2 * node.usual["links"] and values["enforced_power_limit_watts"] == 700
    assert [(one["pid"], one["name"]) for one in gpu["processes"]] == [(4242, "/usr/bin/python3")]
    assert {path["value"] for path in gpu["layout"]["paths"]} == {f"NV{node.usual['links']}"}
    assert gpu["layout"]["switch_links"][0]["value"][0] == 2 * node.usual["links"]
    assert [one["uuid"] for one in agent.gpu(7)["layout"]["mig_devices"]] == [mig(7, 0), mig(7, 1)]


def test_the_profiling_series(node, hopper):
    agent = node.start("--compat", "dcgm")
    want = {"GR_ENGINE_ACTIVE": 0.51, "PIPE_TENSOR_ACTIVE": 0.55, "DRAM_ACTIVE": 0.6}
    assert {name: agent.metric(f"DCGM_FI_PROF_{name}", gpu="0") for name in want} == want


@pytest.mark.parametrize("scenario, kind", [
    ({"lost": [3]}, "missing"), ({"absent": [3]}, "missing"), ({"hang": [3]}, "unresponsive"),
    ({"reset_required": [3]}, "reset_required"), ({"set": {"3": {"remapped_rows.failure": "Yes"}}}, "gpu_memory"),
    ({"set": {"3": {"clocks_throttle_reasons.active": "0x88"}}}, "slowdown"), ({"links_down": {"3": [0, 1]}}, "link"),
    ({"set": {"3": {"pcie.link.width.current": "4", "utilization.gpu": "97"}}}, "link"),
], ids=lambda value: value if isinstance(value, str) else next(iter(value)))
def test_a_fault_opens_and_closes(node, release, scenario, kind):
    agent = node.start("--probe-timeout", "1500ms", "--interval", "100ms")
    node.driver(**scenario)
    wait_for(lambda: faults(agent) == [(kind, pci(3))])
    assert [gpu["pci"] for gpu in agent.report()["gpus"] if gpu["health"] != "healthy"] == [pci(3)]
    node.driver()
    wait_for(lambda: agent.report()["health"] == "healthy")


@pytest.mark.parametrize("failure, words", [("driver_not_loaded", "couldn't communicate"),
                                            ("version_mismatch", "version mismatch")])
def test_a_driver_that_is_away_is_unknown(node, release, failure, words):
    node.driver(fail=failure)
    done = node.run("doctor")
    assert done.returncode == 3 and words in done.stdout


def test_a_fabric_that_does_not_come_up(node, hopper):
    node.driver(set=dict.fromkeys(EVERY_GPU, {"fabric.state": "In Progress"}))
    agent = node.start("--interval", "50ms")
    wait_for(lambda: len(agent.out_of_service()) == 8)
    assert faults(agent) == [("fabric_manager", None)]
    node.driver()
    wait_for(lambda: agent.report()["health"] == "healthy")


def test_a_fabric_that_registers_again_is_no_fault(node, hopper):
    agent = node.start()
    node.driver(set=dict.fromkeys(EVERY_GPU, {"fabric.state": "In Progress"}))
    agent.observe(5)
    assert agent.gpu(0)["readings"]["fabric_state"]["value"] == "In Progress" and agent.history()["incidents"] == []


@pytest.mark.parametrize("state", ["N/A", "[N/A]"])
def test_a_gpu_without_a_fabric(node, hopper, state):
    node.driver(set=dict.fromkeys(EVERY_GPU, {"fabric.state": state}), links_down=dict.fromkeys(EVERY_GPU, [4, 5]))
    found = json.loads(node.run("doctor", "--json").stdout)
    assert found["health"] == "healthy" and found["gpus"][0]["readings"]["fabric_state"] == {"state": "unsupported"}


def test_the_same_links_down_on_every_gpu_of_a_switched_board(node, hopper):
    node.driver(links_down=dict.fromkeys(EVERY_GPU, [0, 1, 2, 3]))
    found = json.loads(node.run("doctor", "--json").stdout)
    assert [one["evidence"] for one in found["incidents"]] == ["14 of 18 links are up"] * 8


def test_mig_takes_the_links_down(node, release):
    agent = node.start()
    node.driver(mig={"3": ["7g.80gb"]})
    wait_for(lambda: agent.gpu(3)["readings"]["nvlinks_up"].get("value") == 0)
    agent.observe(4)
    assert agent.history()["incidents"] == []


def test_a_process_name_is_only_text(node, release):
    row = f"x\n00000000:{pci(1)[5:]}, 1, 1, [GPU is lost]\nUnable to determine the device handle for GPU1: lost"
    node.driver(apps={"0": [{**APP, "process_name": row}, {**APP, "pid": 7, "process_name": "device handle for GPU0"}]})
    found = json.loads(node.run("doctor", "--json").stdout)
    assert found["health"] == "healthy"
    assert [[one["pid"] for one in gpu["processes"]] for gpu in found["gpus"][:2]] == [[4242, 7], []]


@pytest.mark.parametrize("root, programs, libraries", [
    ("home/kubernetes/bin/nvidia", "bin", "lib64"), ("", "usr/sbin", "usr/lib64"),
    ("", "usr/lib/wsl/lib", "usr/lib/wsl/lib"), ("", "usr/libexec/nvidia/tesla/bin", "usr/lib/nvidia/tesla"),
], ids=["gke", "sbin", "wsl2", "bottlerocket"])
def test_it_is_found_with_its_library(node, hopper, root, programs, libraries):
    for folder, file in [(programs, real_smi.CACHE / "535/nvidia-smi"),
                         (libraries, real_smi.STUB / "libnvidia-ml.so.1")]:
        replace(node.root / root / folder / file.name, file.read_bytes())
        (node.root / root / folder / file.name).chmod(0o755)
    env = dict(node.env, STUB_NVML_VERSION=real_smi.version("535"), PATH="/nonexistent")
    done = gpuwitness("doctor", "--kernel-log", node.log, "--host-root", node.root, env=env)
    assert "answers for 8 of 8 GPUs" in done.stdout


@pytest.mark.parametrize("scenario", [
    {}, {"apps": {"1": [APP]}, "links_down": {"0": [1, 2]}}, {"mig": {"1": ["3g.40gb", "1g.10gb"]}}, {"lost": [1]},
    {"absent": [0]}, {"reset_required": [1]}, {"fail": "driver_not_loaded"},
    {"set": {"0": {"fabric.state": "In Progress", "fabric.status": "N/A", "remapped_rows.pending": "Yes"}}},
], ids=lambda scenario: next(iter(scenario), "healthy"))
def test_the_stand_in_gives_the_agent_what_the_real_program_does(node, release, scenario):
    """Compares the main query byte for byte, and of every other call all that the agent takes from it."""
    real = node.smi
    for gpu in range(2, 8):
        node.unplug(pci(gpu))
    # 470 has no reserved memory, and so counts it as free.
    free = {"memory.free": "81559"} if release == "470" else {}
    changes = {gpu: {**free, **scenario.get("set", {}).get(gpu, {})} for gpu in "01"}
    node.driver(**{"count": 2, "frozen": [0, 1], **scenario, "set": changes})

    def observed(program):
        node.smi = program
        agent = node.start("--compat", "dcgm", "--interval", "1h")
        gpus = agent.report()["gpus"]
        agent.stop()
        (node.state / "ledger.db").unlink()
        facts = {(gpu["pci"], name): (one["state"], one.get("value"))
                 for gpu in gpus for name, one in gpu["readings"].items()}
        own = ("readings", "withdrawn_by")
        return facts | {(gpu["pci"], key): value for gpu in gpus for key, value in gpu.items() if key not in own}

    assert observed(real) == observed(FAKE_SMI)
    for call in {tuple(call[1:]) for call in node.calls()[-6:] if call[1].startswith("--query-gpu")}:
        ours, theirs = (subprocess.run([program, *call], env=node.env, capture_output=True, text=True)
                        for program in (FAKE_SMI, real))
        assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
