"""The kernel quotes names that users choose. None of them opens or closes an incident."""
import json

import pytest

from harness import gpuwitness, pci, replace, xid

FORGERIES = [
    "NVRM: loading NVIDIA UNIX x86_64 Kernel Module", xid(1, 79), xid(2, 64),
    xid(7, 154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
    "SXid (PCI:0000:05:00.0): 1, Fatal, x", "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 1, Fatal, x",
    "NVRM: fallen off the bus and is not responding", "nfs: server a not responding", "-- Reboot --",
    f"kernel: {xid(1, 79)}", f"[ 1000.000000] {xid(1, 79)}", "NVRM: XID (PCI:0000:21:00): 79",
]
QUOTING = [
    "a.out[4242]: segfault at 0 ip 000055d0c8a01129 sp 00007ffd0a3c5e10 error 6 in {}[55d0c8a01000+1000]",
    "NVRM: [4242]: segfault at 0 ip 000055d0c8a01129 sp 00007ffd0a3c5e10 error 6 in {}[55d0c8a01000+1000]",
    "traps: a.out[4242] trap invalid opcode ip:55d0c8a01129 sp:7ffd0a3c5e10 error:0 in {}[55d0c8a01000+1000]",
    "Memory cgroup stats for /user.slice/{}:",
    "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/{}",
    "overlayfs: failed to resolve '{}': -2",
]
TASK_NAMES = ["EDAC MC0: 1 CE", "Linux version 5", "[1.000000]", "INFO: task x", "XFS (sda): ", "kernel: NVRM: "]


def messages():
    names = [lead + text + tail for text in FORGERIES
             for lead, tail in [("", ""), ("x\n", "\nx"), ("x#012", ""), ("x ", "")]]
    yield from (message.format(name) for message in QUOTING for name in names)
    for name in TASK_NAMES:
        yield f"{name} invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0"
        yield QUOTING[0].replace("a.out", name).format(":1 blocked for more than 9 seconds; Shutting down filesystem")
    # An Xid quotes a task's name, which can hold a newline.
    yield xid(0, 13, "pid=1, name=\nEDAC MC0: 1 CE , Graphics Exception")


SHAPES = {
    "device": lambda text, n: f"6,{n},{n}000000,-;" + text.replace("\n", "\\x0a"),
    "dmesg": lambda text, n: f"[{n:5}.000000] " + text.replace("\n", "\n" + " " * 15),
    "rsyslog": lambda text, n: "Mar  3 06:20:04 gpu-17 kernel: " + text.replace("\n", "#012"),
    "rsyslog with uptime": lambda text, n: f"Mar  3 06:20:04 gpu-17 kernel: [{n:5}.000000] "
    + text.replace("\n", "#012"),
    "journalctl": lambda text, n: "Mar 03 06:20:04 gpu-17 kernel: " + text.replace("\n", "\n" + " " * 31),
    "journal": lambda text, n: json.dumps({"_TRANSPORT": "kernel", "MESSAGE": text}),
}


def log_in(shape):
    lines = [xid(7, 119), *messages()]
    return "".join(SHAPES[shape](text, 2000 + n) + "\n" for n, text in enumerate(lines))


@pytest.mark.parametrize("when", ["live", "backlog"])
@pytest.mark.parametrize("shape", SHAPES)
def test_in_a_followed_log(node, shape, when):
    agent = node.start()
    if when == "backlog":
        agent.stop()
    node.append(log_in(shape))
    node.uptime = 9000
    agent = agent if when == "live" else node.start()
    agent.sync()
    agent.observe()
    assert [(one["code"], one["pci"], one["closed"]) for one in agent.history()["incidents"]] == [(119, pci(7), None)]
    assert agent.out_of_service() == [pci(7)]


@pytest.mark.parametrize("lead", ["", "gpu-17: ", "/var/log/kern.log:"])
@pytest.mark.parametrize("shape", ["dmesg", "rsyslog"])
def test_in_a_saved_log(tmp_path, shape, lead):
    lines = log_in(shape).splitlines(keepends=True)
    # A tool that puts its own words before every line hides which lines are a record's later ones.
    replace(tmp_path / "log", "".join(lead + line for line in lines if not (lead and line.startswith(" "))))
    found = json.loads(gpuwitness("scan", "--json", tmp_path / "log").stdout)
    assert [(one["code"], one["pci"]) for one in found["findings"]] == [(119, pci(7)), (13, pci(0))]
    assert found["problems"] == []


def test_a_followed_log_of_an_unknown_shape_is_not_healthy(node):
    agent = node.start()
    node.append(json.dumps({"time": "2026-03-03T01:06:40Z", "log": xid(1, 79)}) + "\n")
    agent.sync()
    agent.observe(1)
    incident, = agent.incidents()
    assert incident["kind"] == "blind" and "Follow /dev/kmsg" in incident["evidence"] and agent.out_of_service() == []
