"""Jobs on GPUs, exit codes for other callers, and the states that a real Slurm is slow to reach."""
import json

import pytest

from harness import gpuwitness, open_database, pci, replace, wait_for, xid

SCOPE = "0::/system.slice/slurmstepd.scope"
OURS = "gpuwitness: Xid 119 on GPU 7 (0000:e1:00.0): reboot (incident {})"
CGROUPS = [("9:cpu:/\n4:freezer:/slurm/uid_1000/job_11/step_0", "11"),
           ("4:devices:/slurm_gpu17/uid_5/job_12/step_batch", "12"),
           (f"{SCOPE}/job_13/step_0/user/task_0", "13"),
           ("0::/../gpu17_slurmstepd.scope/job_14/step_extern/user", "14"),
           (f"{SCOPE}/sEKNKTV3WPV500/step_0/user/task_0", "15"), (f"{SCOPE}/sEKNKTV3WPV501/step_0", "sEKNKTV3WPV501"),
           ("0::/user.slice/job_17/step_0", None)]


def slurm_step(node, agent, state, reason):
    scontrol = node.folder / "scontrol"
    replace(scontrol, f"#!/bin/sh\necho 'NodeName=n\n   State={state} Weight=1\n   Reason={reason} [root@2026]'\n")
    scontrol.chmod(0o755)
    return json.loads(agent.ask("slurm", "--scontrol", scontrol, "--slurm-node", "n", "--json").stdout)


def test_the_job_on_each_gpu_in_every_cgroup_layout(node):
    for gpu, (cgroup, _) in enumerate(CGROUPS):
        replace(node.root / f"proc/{100 + gpu}/cgroup", cgroup + "\n")
    for pid, name, parent, user in [(104, "python", 50, 7), (50, "slurmstepd", 40, 7), (40, "slurmstepd", 1, 0)]:
        replace(node.root / f"proc/{pid}/status", f"Name:\t{name}\nPPid:\t{parent}\nUid:\t{user}\t{user}\n")
        replace(node.root / f"proc/{pid}/cmdline", f"slurmstepd: [{666 if user else 15}.0]")
    node.driver(apps={str(i): [{"pid": 100 + i, "process_name": "python", "used_gpu_memory": 1}] for i in range(7)})
    agent = node.start()
    assert {(one["pci"], one["owner_kind"], one["owner"]) for one, _ in agent.series("gpuwitness_gpu_workload")} == {
        (pci(gpu), "SlurmJob", job) for gpu, (_, job) in enumerate(CGROUPS) if job}
    node.driver()
    wait_for(lambda: not agent.series("gpuwitness_gpu_workload"))
    node.print(xid(2, 119))
    wait_for(agent.incidents)
    assert "SlurmJob 13" in agent.ask("status").stdout


def test_each_caller_gets_its_own_exit_status(node):
    def statuses():
        return [gpuwitness("status", "--caller", caller, "--state-dir", node.state).returncode
                for caller in ("nagios", "npd", "prolog", "kured")]
    assert statuses() == [3, 2, 0, 1]
    agent = node.start()
    assert statuses() == [0, 0, 0, 1]
    agent.ask("notice", "--id", "a", "--text", "one | two")
    assert statuses() == [1, 0, 0, 1]
    agent.ask("drill", "--gpu", "0")
    assert statuses() == [2, 0, 0, 1]
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    assert statuses() == [2, 1, 1, 0]
    said = agent.ask("status", "--caller", "nagios").stdout
    assert said.startswith("GPU CRITICAL - Xid 119 on GPU 7 (0000:e1:00.0): reboot | unhealthy=2;;;0;8\n")
    assert said.count("|") == 1 and len(agent.ask("status", "--caller", "npd").stdout) <= 80
    node.driver(set={"3": {"remapped_rows.failure": "Yes"}})
    wait_for(lambda: len(agent.out_of_service()) == 2)
    assert statuses() == [2, 1, 1, 1]


@pytest.mark.parametrize("state, known, driver, step", [
    ("IDLE+DRAIN", True, {}, "resume"), ("DOWN+DRAIN+NOT_RESPONDING", True, {}, "resume"),
    ("IDLE+DRAIN+REBOOT_REQUESTED", True, {}, "wait"), ("IDLE+DRAIN", False, {}, "ask_person"),
    ("IDLE+DRAIN", True, {"fail": "driver_not_loaded"}, "wait")])
def test_it_resumes_only_on_evidence(node, state, known, driver, step):
    agent = node.start()
    node.print(xid(7, 119))
    incident, = wait_for(agent.incidents)
    reason = OURS.format(incident["id"] if known else "from-a-lost-ledger")
    agent.ask("set-healthy", "--all")
    node.driver(**driver)
    agent.observe(3)
    assert slurm_step(node, agent, state, reason) == {"node": "n", "step": step, "acted": False, "reason": reason}


@pytest.mark.parametrize("states, step", [
    (["MIXED+POWER_DOWN", "IDLE+CLOUD+POWERED_DOWN", "IDLE+POWERING_DOWN", "IDLE+POWER"], "drain"),
    (["DOWN", "DOWN*", "DOWN+POWERED_DOWN", "MIXED+DRAIN+POWER_DOWN", "ALLOCATED+FAIL"], "leave")])
def test_power_saving_is_not_being_down(node, states, step):
    agent = node.start()
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    steps = {state: slurm_step(node, agent, state, "another reason")["step"] for state in states}
    assert steps == dict.fromkeys(states, step)


def test_wrong_slurm_settings(node):
    for name in ("ALL", "gpu[1-9]", "a,b"):
        assert gpuwitness("slurm", "--slurm-node", name).returncode == 64
    agent = node.start("--slurm", "--scontrol", node.folder / "absent")
    assert "give its place with --scontrol" in wait_for(
        lambda: [one["problem"] for one in agent.report()["sources"] if one["name"] == "slurm"])[0]


def test_kured_is_not_asked_twice_for_one_fault(node):
    agent = node.start()
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    assert agent.ask("status", "--caller", "kured").returncode == 0
    node.reboot()
    node.driver(fail="driver_not_loaded")
    agent = node.start()
    assert agent.out_of_service() == [pci(7)] and agent.ask("status", "--caller", "kured").returncode == 1


def test_another_fault_does_not_make_slurm_forget_an_inspection(node):
    replace(node.folder / "policy", "xid: {79: {class: fatal, action: inspect_hardware}}")
    agent = node.start("--policy", node.folder / "policy")
    node.print(xid(2, 79))
    reason = f"gpuwitness: Xid 79 on GPU 2 ({pci(2)}): inspect_hardware (incident {wait_for(agent.incidents)[0]['id']})"
    node.reboot()
    agent = node.start()
    node.print(xid(5, 119))
    wait_for(lambda: len(agent.out_of_service()) == 2)
    assert slurm_step(node, agent, "IDLE+DRAIN", reason)["step"] == "wait"


def test_the_inspection_of_something_else_keeps_no_repaired_node_drained(node):
    agent = node.start()
    node.print(xid(2, 79))
    reason = f"gpuwitness: Xid 79 on GPU 2 ({pci(2)}): inspect_hardware (incident {wait_for(agent.incidents)[0]['id']})"
    agent.ask("set-healthy", "--all")
    node.print("mce: [Hardware Error]: Machine check events logged")
    assert wait_for(agent.incidents)[0]["action"] == "inspect_hardware"
    assert slurm_step(node, agent, "IDLE+DRAIN", reason)["step"] == "resume"


def test_kured_is_not_asked_again_when_the_boot_has_left_the_history(node):
    agent = node.start()
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    node.reboot()
    node.driver(fail="driver_not_loaded")
    node.start().stop()
    with open_database(node.state / "ledger.db") as database:
        database.executemany("INSERT INTO changes (body) SELECT json_set(body, '$.reading', 'a') FROM changes "
                             "WHERE number = 1", [()] * 1000)
    agent = node.start()
    assert "boot" not in [one["reading"] for one in agent.history()["changes"]]
    assert agent.ask("status", "--caller", "kured").returncode == 1
