"""Debian's slurmctld and slurmd, on loopback and in a folder of their own."""
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import PROGRAM, ROOT, Node, gpuwitness, wait_for, xid
from load_tests import OK, burn, printing

DRIVER_LOADS = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01"


class Slurm:
    def __init__(self, folder, node, more):
        with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
            ports = a.getsockname()[1], b.getsockname()[1]
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "key").chmod(0o600)
        (folder / "slurm.conf").write_text("\n".join([
            "ClusterName=lab", f"SlurmctldHost={socket.gethostname().split('.')[0]}(127.0.0.1)", "SlurmUser=root",
            f"SlurmctldPort={ports[0]}", f"SlurmdPort={ports[1]}", f"AuthInfo=socket={folder}/munge",
            "CommunicationParameters=NoInAddrAny,NoCtldInAddrAny", f"StateSaveLocation={folder}/saved",
            f"SlurmdSpoolDir={folder}/spool", f"SlurmctldPidFile={folder}/ctld.pid", f"SlurmdPidFile={folder}/d.pid",
            "ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none", "MailProg=/bin/true",
            "NodeName=gpu-17 NodeAddr=127.0.0.1 NodeHostname=localhost", "PartitionName=all Nodes=ALL Default=YES",
            *more, ""]))
        node.env["SLURM_CONF"] = str(folder / "slurm.conf")
        self.env, self.servers = node.env, []
        self.start("munged", "-F", "-f", "--key-file", folder / "key", "--socket", folder / "munge", "--pid-file",
                   folder / "munge.pid", "--seed-file", folder / "seed")
        wait_for((folder / "munge").exists)
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D", "-N", "gpu-17")

    def start(self, program, *arguments):
        self.servers.append(subprocess.Popen([f"/usr/sbin/{program}", *map(str, arguments)], env=self.env))

    def run(self, *argv):
        return subprocess.run(argv, env=self.env, capture_output=True, text=True, timeout=120).stdout.strip()

    def state(self):
        return self.run("sinfo", "-h", "-o", "%t %E").replace("* ", " ")

    def close(self):
        for server in reversed(self.servers):
            server.kill()
            server.wait()


@pytest.fixture
def site():
    folder = Path(tempfile.mkdtemp())
    node, started = Node(folder / "node"), []

    def start(*more):
        started.append(Slurm(folder, node, more))
        wait_for(lambda: started[0].state() == "idle none", 120, pause=0.2)
        return started[0]
    yield node, start
    node.stop()
    for slurm in started:
        slurm.close()
    shutil.rmtree(folder)


def installed(node, wrapper):
    """The shipped wrapper, finding this program and this agent."""
    path = node.folder / wrapper
    path.write_text((ROOT / "deploy/slurm" / wrapper).read_text().replace(
        "PATH=/usr", f"export GPUWITNESS_STATE_DIR={node.state} SLURM_CONF={node.folder.parent}/slurm.conf\n"
        f"PATH={PROGRAM.parent}:/usr"))
    path.chmod(0o755)
    return path


def test_the_agent_drains_and_resumes_and_leaves_an_administrators_drain_alone(site):
    node, start = site
    slurm = start()
    agent = node.start("--slurm")
    agent.ask("drill", "--gpu", "1")
    node.print(xid(7, 119))
    wait_for(lambda: "would drain gpu-17" in agent.output.read_text())
    assert slurm.state() == "idle none"
    agent.stop()

    agent = node.start("--slurm", "--act")
    reason = f"gpuwitness: Xid 119 on GPU 7 (0000:e1:00.0): reboot (incident {agent.incidents(drill=False)[0]['id']})"
    wait_for(lambda: slurm.state() == "drain " + reason)
    slurm.run("scontrol", "update", "NodeName=gpu-17", "State=RESUME")
    wait_for(lambda: slurm.state() == "drain " + reason)
    node.reboot()
    agent = node.start("--slurm", "--act")
    wait_for(lambda: slurm.state() == "idle none")

    node.print(xid(3, 79))
    wait_for(lambda: "Xid 79" in slurm.state())
    slurm.run("scontrol", "update", "NodeName=gpu-17", "State=DRAIN", "Reason=new cables")
    node.print(xid(4, 119))
    wait_for(lambda: "left alone" in agent.output.read_text())
    node.print(DRIVER_LOADS)
    wait_for(lambda: not agent.out_of_service())
    assert "left alone" in agent.ask("slurm", "--act", "--slurm-node", "gpu-17", env=node.env).stdout
    assert slurm.state() == "drain new cables"


def test_a_hold_drains_and_a_repaired_node_waits_for_its_test(site):
    node, start = site
    slurm, flags = start(), ["--slurm", "--act", "--require-verify"]
    agent = node.start(*flags)
    agent.ask("hold", "--gpu", "3", "--by", "alice", "--note", 'a "suspect" (incident 0)')
    wait_for(lambda: slurm.state().startswith("drain gpuwitness: GPU 3 (0000:61:00.0) held by alice: a"))
    agent.ask("release", "--gpu", "3")
    wait_for(lambda: slurm.state() == "idle none")

    unit = (ROOT / "deploy/slurm/gpuwitness-verify.service").read_text()
    is_due = unit.split("ExecCondition=gpuwitness ")[1].splitlines()[0].split()
    node.print(xid(7, 119))
    wait_for(lambda: "Xid 119" in slurm.state())
    assert gpuwitness(*is_due, "--state-dir", node.state).returncode == 1
    node.reboot()
    agent = node.start(*flags)
    wait_for(lambda: "waits for a load test" in slurm.state())
    for output, status in ((burn(*OK, rates=[0] * 8), 3), (burn(*OK), 0)):
        assert slurm.state().startswith("drain") and agent.ask(*is_due).returncode == 0
        assert node.run("verify", "--state-dir", node.state, "--", "sh", "-c",
                        printing(node, output)).returncode == status
    wait_for(lambda: slurm.state() == "idle none")


# Slurm 22.05 does not set the first over another reason, and no test has an unkillable job, so scontrol sets them.
REPLACED = ["gres/gpu count reported lower than configured (7 < 8)", "Kill task failed (JobId=7 StepId=0)",
            "Prolog error"]


def test_a_reason_that_slurm_has_put_over_ours_is_resumed_and_one_over_an_administrators_is_not(site):
    node, start = site
    slurm = start()

    def drain(reason):
        slurm.run("scontrol", "update", "NodeName=gpu-17", "State=DRAIN", f"Reason={reason}")

    def fail_and_repair(owner, reason):
        agent = node.agents[0]
        node.print(xid(7, 119))
        wait_for(lambda: agent.report()["slurm_drain"]["owner"] == owner)
        drain(reason)
        node.reboot()
        return node.start("--slurm", "--act")
    node.start("--slurm", "--act")
    for reason in REPLACED:
        agent = fail_and_repair("us", reason)
        wait_for(lambda: slurm.state() == "idle none" and agent.report()["slurm_drain"]["owner"] == "nobody")
        node.stop()
        shutil.rmtree(node.state)  # or the third Xid would ask for an inspection
        node.log.write_text("")
        node.start("--slurm", "--act")

    drain("new cables")
    agent = fail_and_repair("other", REPLACED[0])
    assert wait_for(lambda: agent.incidents(reason="slurm_waits"))[0]["severity"] == "degraded"
    assert slurm.state() == "drain " + REPLACED[0]
    slurm.run("scontrol", "update", "NodeName=gpu-17", "State=RESUME")
    wait_for(lambda: agent.incidents() == [])


def test_the_health_check_wrapper(site):
    node, start = site
    slurm = start(f"HealthCheckProgram={installed(node, 'health-check')}", "HealthCheckInterval=1")
    node.start()
    node.print(xid(7, 119))
    wait_for(lambda: slurm.state().startswith("drain gpuwitness: Xid 119 on GPU 7"), 120, pause=0.2)
    node.print(DRIVER_LOADS)
    wait_for(lambda: slurm.state() == "idle none", 120, pause=0.2)


def test_the_prolog_stops_a_job_only_on_a_failed_gpu(site):
    node, start = site
    slurm = start(f"Prolog={installed(node, 'prolog')}")
    assert slurm.run("srun", "echo", "ran") == "ran", "a missing agent must drain nothing"
    agent = node.start()
    node.print(xid(7, 119))
    wait_for(agent.out_of_service)
    assert slurm.run("srun", "echo", "ran") == ""
    wait_for(lambda: "Prolog error" in slurm.state())

    def reconcile():
        return agent.ask("slurm", "--act", "--slurm-node", "gpu-17", env=node.env).stdout
    assert "stays drained" in reconcile()
    node.print(DRIVER_LOADS)
    wait_for(lambda: "resumed" in reconcile())
