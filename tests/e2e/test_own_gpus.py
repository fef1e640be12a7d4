"""Which cards are the agent's, what they are called, and that observing them does no harm."""
import json
import os
from pathlib import Path

import pytest

from harness import pci, replace, wait_for, xid
from kube import Kubelet, uuid

DISPLAY = "0000:02:00.0"


def describe(node, gpu, more=""):
    replace(node.root / f"proc/driver/nvidia/gpus/{pci(gpu)}/information", f"Device Minor: \t {gpu}\n{more}")


def settled(node):
    agent = node.start()
    agent.observe(4)
    return agent


@pytest.mark.parametrize("driver, lines", [
    ("nouveau", [f"NVRM: GPU {DISPLAY} is already bound to nouveau."]),
    (None, [f"NVRM: ignoring the legacy GPU {DISPLAY}", f"nvidia: probe of {DISPLAY} failed with error -1"]),
    (None, [f"NVRM: The NVIDIA GPU {DISPLAY} (PCI ID: 10de:1d01)",
            "NVRM: installed in this system is not supported by open",
            f"nvidia: probe of {DISPLAY} failed with error -1"]),
], ids=["nouveau", "legacy", "no GSP"])
def test_a_display_card_is_left_alone(node, driver, lines):
    node.plug(DISPLAY, "0x030000", driver, "0x128b")
    node.print(*lines)
    agent = settled(node)
    assert (agent.report()["health"], len(agent.report()["gpus"]), agent.history()["incidents"]) == ("healthy", 8, [])
    assert f"not judged: {DISPLAY} (it is a display card" in node.run("doctor").stdout
    assert node.run("scan").returncode == 0


def test_a_virtual_function_is_no_gpu(node):
    agent = node.start()
    node.print("NVRM: Ignoring probe for VF 0000:41:00.4 ", "nvidia: probe of 0000:41:00.4 failed with error -1")
    agent.sync()
    assert len(agent.report()["gpus"]) == 8 and agent.history()["incidents"] == []


def test_an_excluded_card_is_left_alone(node):
    describe(node, 7, "GPU Excluded:\t Yes\n")
    node.driver(absent=[7])
    report = settled(node).report()
    assert (report["health"], len(report["gpus"])) == ("healthy", 7)


@pytest.mark.parametrize("described", [[], [2, 5], range(8)], ids=["no driver files", "its own", "all"])
def test_a_container_judges_the_gpus_that_it_was_given(node, described):
    for gpu in described:
        describe(node, gpu)
    for gpu in (2, 5):
        replace(node.root / f"dev/nvidia{gpu}", "")
    node.driver(absent=[0, 1, 3, 4, 6, 7])
    agent = settled(node)
    assert [(gpu["index"], gpu["pci"], gpu["health"]) for gpu in agent.report()["gpus"]] == [
        (0, pci(2), "healthy"), (1, pci(5), "healthy")]
    node.driver(absent=[0, 1, 3, 4, 5, 6, 7])
    wait_for(lambda: agent.out_of_service() == [pci(5)])


@pytest.mark.parametrize("device_class, driver", [("0x030200", "nvidia"), ("0x030200", None), ("0x030000", "nouveau")])
def test_a_card_that_never_came_up_beside_its_twins_is_missing(node, device_class, driver):
    for gpu in range(8):
        node.unplug(pci(gpu))
        node.plug(pci(gpu), device_class, driver if gpu == 3 else "nvidia")
        if gpu != 3 or driver == "nvidia":
            describe(node, gpu)
            replace(node.root / f"dev/nvidia{gpu}", "")
    node.driver(absent=[3])
    agent = node.start()
    incident, = wait_for(agent.incidents)
    assert (incident["kind"], incident["index"], incident["pci"]) == ("missing", 3, pci(3))


def test_nouveau_that_holds_every_card_is_the_cause_and_the_remedy(node):
    node.driver(fail="driver_not_loaded")
    agent = node.start()
    node.print(f"NVRM: GPU {pci(0)} is already bound to nouveau.")
    assert "Blacklist nouveau" in wait_for(agent.incidents)[0]["remedy"]
    node.driver()
    wait_for(lambda: agent.closed(kind="init_failed", closed_by="observed"))


def test_an_error_of_a_port_is_that_of_the_gpu_behind_it(node):
    folder = node.root / "sys/devices/pci0000:00/0000:00:02.0" / pci(1)
    folder.parent.mkdir(parents=True)
    (node.devices / pci(1)).rename(folder)
    (node.devices / pci(1)).symlink_to(folder)
    agent = node.start()
    node.print(*(f"{{1}}[Hardware Error]: {text}" for text in [
        "event severity: recoverable", " Error 0, type: recoverable", "  section_type: PCIe error",
        "  port_type: 4, root port", "  device_id: 0000:00:02.0"]))
    assert [(one["kind"], one["index"]) for one in wait_for(agent.incidents)] == [("pcie_error", 1)]


def test_each_gpu_keeps_its_number(node, keep):
    kubelet = keep(Kubelet())
    flags = ["--compat", "dcgm", "--device-plugin", "--device-id-strategy", "index", *kubelet.flags]
    agent = node.start(*flags)
    node.print(xid(4, 63), xid(3, 79))
    wait_for(lambda: len(agent.incidents()) == 2)
    node.reboot()
    node.unplug(pci(3))
    node.driver(absent=[3])
    agent = node.start(*flags)
    node.print(xid(4, 48))
    incident, = wait_for(lambda: agent.incidents(code=48))
    gpus = agent.report()["gpus"]
    assert [gpu["index"] for gpu in gpus] == list(range(8))
    assert [gpu["nvidia_smi_index"] for gpu in gpus] == [0, 1, 2, None, 3, 4, 5, 6]
    assert {(one["index"], one["pci"]) for one in agent.history()["incidents"]} == {(3, pci(3)), (4, pci(4))}
    assert agent.series("gpuwitness_gpu_info", gpu="4")[0][0]["pci"] == pci(4)
    assert agent.series("DCGM_FI_DEV_GPU_TEMP", gpu="7")[0][0]["UUID"] == uuid(7)
    note = f"nvidia-smi now counts GPU 4 ({pci(4)}) as 3"
    assert note in incident["remedy"] and note in agent.ask("explain", "--gpu", "4").stdout
    assert f"GPU 7 ({pci(7)}) as 6" in agent.ask("status").stdout
    closed = json.loads(agent.ask("set-healthy", "--gpu", "3", "--json").stdout)["incidents"]
    assert {one["pci"] for one in closed} == {pci(3)}


def test_nvidia_smi_is_not_run_while_the_module_is_absent(node):
    replace(node.root / "sys/module/ext4/refcnt", "1\n")
    done = node.run("doctor")
    assert done.returncode == 3 and "modprobe nvidia" in done.stdout
    agent = node.start()
    assert agent.report()["health"] == "unknown" and node.calls() == []
    replace(node.root / "sys/module/nvidia/initstate", "live\n")
    wait_for(lambda: agent.report()["health"] == "healthy")


def test_a_first_slow_call_is_not_killed(node):
    """Its kill could make the driver's read of the firmware fail."""
    script = node.folder / "cold-nvidia-smi"
    script.write_text(f"""#!/bin/sh
if [ ! -e {node.folder}/started ]; then
  echo $$ >>{node.folder}/began
  while [ ! -e {node.folder}/started ]; do sleep 0.05; done
  echo $$ >>{node.folder}/finished
fi
exec {node.smi} "$@"
""")
    script.chmod(0o755)
    node.smi = script
    agent = node.start("--probe-timeout", "1500ms")
    wait_for(lambda: agent.report()["admission"] == "qualified_profile_only")
    began = (node.folder / "began").read_text().split()
    assert len(began) == 9 and all(Path("/proc", pid).exists() for pid in began)
    os.mknod(node.folder / "started")
    wait_for(lambda: agent.report()["health"] == "healthy")
    assert sorted((node.folder / "finished").read_text().split()) == sorted(began)
    assert agent.history()["incidents"] == []


def test_doctor_knows_that_a_gpu_has_started_since_its_failure(node):
    node.print(f"NVRM: GPU {pci(2)}: RmInitAdapter failed! (0x61:0x56:1770)")
    assert [node.run(command).returncode for command in ("doctor", "scan")] == [0, 0]
