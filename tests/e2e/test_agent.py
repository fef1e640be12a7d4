"""From a line in the log to the outputs, and through restarts and reboots."""
import json
import shutil
import subprocess

from harness import pci, replace, wait_for, xid


def test_a_fault_is_named_everywhere_until_it_is_repaired(node):
    agent = node.start()
    assert agent.ask("status").returncode == 0
    assert [value for _, value in agent.series("gpuwitness_gpu_health")] == [0] * 8

    node.print(xid(7, 119), xid(7, 154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"),
               xid(2, 79))
    wait_for(lambda: agent.out_of_service() == [pci(2), pci(7)])
    assert agent.series("gpuwitness_gpu_health", pci=pci(7)) == [({"node": "gpu-17", "pci": pci(7)}, 2)]
    assert agent.metric("gpuwitness_node_health") == 0
    assert agent.series("gpuwitness_incident", gpu="7") == [({
        "node": "gpu-17", "pci": pci(7), "gpu": "7", "uuid": "GPU-00000007-0000-0000-0000-000000000007",
        "kind": "xid", "code": "119", "severity": "unhealthy", "action": "reboot", "drill": "false"}, 1)]
    status = agent.ask("status")
    assert status.returncode == 2
    assert f"Xid 119 on GPU 7 ({pci(7)})" in status.stdout and f"Xid 79 on GPU 2 ({pci(2)})" in status.stdout
    assert "reboot" in status.stdout
    assert json.loads(agent.ask("status", "--json").stdout)["incidents"] == agent.incidents()
    assert "GPU Reset Required" in agent.ask("explain", "--gpu", "7").stdout
    subprocess.run(["promtool", "check", "metrics"], input=agent.request("/metrics")[1].encode(), check=True)

    node.reboot()
    node.unplug(pci(2))
    node.driver(absent=[2])
    agent = node.start()
    wait_for(lambda: agent.closed(code=119, closed_by="reboot"))
    agent.observe()
    assert {one["kind"] for one in agent.incidents(pci=pci(2))} == {"xid", "missing"}
    assert agent.incidents(kind="missing")[0]["uuid"].startswith("GPU-00000002")
    assert agent.metric("gpuwitness_gpu_health") == 2 and agent.out_of_service() == [pci(2)]
    assert agent.metric("gpuwitness_incident_closed", pci=pci(7), closed_by="reboot") > 1.7e9

    node.reboot()
    node.plug(pci(2))
    node.driver()
    agent = node.start()
    wait_for(lambda: agent.report()["health"] == "healthy")
    assert sorted(one["closed_by"] for one in agent.closed()) == ["observed", "reboot", "reboot"]
    assert agent.ask("history").stdout.count("closed after") == 3


def test_set_healthy_outlasts_a_kill_and_the_same_fault_opens_anew(node):
    agent = node.start()
    node.print(xid(3, 119))
    first, = wait_for(agent.incidents)
    assert agent.ask("set-healthy").returncode == 64
    assert agent.ask("set-healthy", "--gpu", "4").returncode == 1
    assert agent.ask("set-healthy", "--gpu", "3", "sxid").returncode == 1
    assert agent.ask("set-healthy", "--gpu", first["uuid"], "--note", "power cycled").returncode == 0
    agent.kill()

    agent = node.start()
    assert agent.report()["health"] == "healthy"
    assert [(one["id"], one["note"]) for one in agent.closed(closed_by="operator")] == [(first["id"], "power cycled")]
    node.print(xid(3, 119))
    second, = wait_for(agent.incidents)
    assert second["id"] != first["id"] and second["count"] == 1
    assert agent.events(code="119") == 2


def test_one_cards_reboots_do_not_escalate_anothers(node):
    for gpu in (1, 1):
        agent = node.start()
        node.print(xid(gpu, 79))
        wait_for(lambda: agent.incidents(action="reboot"))
        node.reboot()
    agent = node.start()
    wait_for(lambda: not agent.incidents())
    node.print(xid(1, 79), xid(2, 79))
    wait_for(lambda: len(agent.incidents()) == 2)
    assert {one["index"]: one["action"] for one in agent.incidents()} == {1: "inspect_hardware", 2: "reboot"}


def test_an_xid_for_an_unknown_address_alerts(node):
    agent = node.start()
    node.print(xid("0009:aa:00.0", 79))
    wait_for(lambda: agent.metric("gpuwitness_gpu_health", pci="0009:aa:00.0") == 2)
    assert agent.incidents()[0]["index"] is None
    assert agent.ask("set-healthy", "--incident", agent.incidents()[0]["id"]).returncode == 0
    assert agent.metric("gpuwitness_gpu_health", pci="0009:aa:00.0") == 0


def test_a_drill_is_marked_everywhere_and_ends(node):
    agent = node.start()
    assert agent.ask("drill", "--gpu", "9").returncode == 1
    assert "raises no alert" in agent.ask("drill", "--gpu", "1", "--xid", "13").stderr
    assert agent.ask("drill", "--gpu", pci(1)).returncode == 0
    assert agent.metric("gpuwitness_gpu_health", pci=pci(1)) == 2
    assert agent.metric("gpuwitness_incident", drill="true", code="119") == 1
    assert agent.out_of_service() == []
    assert all("DRILL" in agent.ask(*argv).stdout for argv in (["status"], ["history"], ["explain", "--gpu", "1"]))
    agent.ask("drill", "--gpu", "2", "--xid", "79", "--for", "100ms")
    wait_for(lambda: agent.closed(code=79, closed_by="drill_ended"))
    assert agent.metric("gpuwitness_incident_closed", code="79", drill="true")


def test_text_from_the_log_stays_text(node):
    agent = node.start()
    node.append(xid(1, 119, 'pid=1, name=\x1b]0;x\x07"\\, \x1b[2J\x08').encode() + b"\xff\xc2\x9b\n")
    wait_for(agent.incidents)
    texts = [agent.ask(*argv).stdout for argv in (["status"], ["history"], ["explain", "--gpu", "1"])]
    texts += [node.run("scan", node.log).stdout, agent.output.read_text(), agent.request("/metrics")[1]]
    assert all(character == "\n" or character.isprintable() for text in texts for character in text)
    assert r'\x1b]0;x\x07"\ (pid 1)' in texts[0]


def test_labels_are_escaped(node):
    agent = node.start("--node-name", 'a"b\\c')
    assert agent.series("gpuwitness_node_health") == [({"node": 'a"b\\c'}, 0)]


def test_a_long_state_path_works(node):
    node.state = node.folder / ("long" * 40)
    assert node.start().ask("status").returncode == 0


def test_without_a_gpu_it_says_so_and_keeps_serving(node):
    for gpu in range(8):
        node.unplug(pci(gpu))
    node.smi = "/no/nvidia-smi"
    agent = node.start()
    wait_for(lambda: "no NVIDIA GPU found" in agent.output.read_text())
    status = agent.ask("status")
    assert status.returncode == 3 and "No NVIDIA GPU" in status.stdout
    assert agent.incidents() == [] and agent.metric("gpuwitness_source_up", source="nvidia_smi") == 0


def test_without_a_probe_or_sysfs_the_log_and_the_boot_decide(node):
    shutil.rmtree(node.root / "sys")
    agent = node.start("--no-hardware-probe", settled=False)
    wait_for(lambda: agent.report()["health"] == "healthy")
    node.print(xid(1, 119))
    wait_for(lambda: agent.metric("gpuwitness_gpu_health") == 2)
    node.new_boot_id()
    wait_for(lambda: agent.metric("gpuwitness_gpu_health") == 0)
    assert node.calls() == []


def test_another_card_in_the_slot_closes_the_incident(node):
    agent = node.start()
    node.print(xid(1, 64))
    wait_for(agent.incidents)
    node.reboot()
    node.driver(set={"1": {"uuid": "GPU-new"}})
    agent = node.start()
    wait_for(lambda: agent.closed(closed_by="replaced"))
    assert agent.gpu(1)["uuid"] == "GPU-new"


def test_a_gpu_given_to_a_vm_is_not_missing(node):
    node.unplug(pci(1))
    node.plug(pci(1), driver="vfio-pci")
    node.plug("0000:01:00.1", device_class="0x040300", driver="snd_hda_intel")
    node.plug("0000:01:00.4")
    (node.devices / "0000:01:00.4/physfn").symlink_to(f"../{pci(0)}")
    node.driver(absent=[1])
    agent = node.start()
    agent.observe(4)
    assert agent.report()["health"] == "healthy" and len(agent.report()["gpus"]) == 8


def test_a_policy_file_reaches_the_agent(node):
    replace(node.folder / "policy.yml", "xid:\n  13:\n    class: fatal\n    action: inspect_hardware\n")
    agent = node.start("--policy", node.folder / "policy.yml")
    node.print(xid(1, 13))
    assert wait_for(agent.incidents)[0]["action"] == "inspect_hardware"
