"""Runs inside the guest of guest.sh, and nowhere else: it writes the kernel's log and reboots.

The kernel, its log, journald and the boot id are real. The GPUs are made up. The steps build on each other.
"""
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import steps
from fuse import Fuse
from harness import PROGRAM, Node, gpuwitness, pci, wait_for, xid

PATIENCE = 120


def write(path, *records):
    descriptor = os.open(path, os.O_WRONLY)
    for record in records:
        os.write(descriptor, record.encode() + b"\n")
    os.close(descriptor)


def kernel_prints(*records):
    write("/proc/kprint", *records)


def start(node, source="/dev/kmsg"):
    agent = node.start("--kernel-log", source, "--interval", "3s", "--probe-timeout", "60s", settled=False)
    wait_for(lambda: {"sysfs", "kernel_log"} <= {one["name"] for one in agent.report()["sources"]}, PATIENCE)
    return agent


def a_kernel_xid_opens_an_incident(node):
    agent = start(node)
    assert agent.report()["health"] == "healthy"
    kernel_prints(xid(1, 119))
    incident, = wait_for(agent.incidents)
    assert (incident["code"], incident["index"], incident["drill"]) == (119, 1, False)
    assert agent.metric("gpuwitness_gpu_health", pci=pci(1)) == 2 and agent.out_of_service() == [pci(1)]


def a_user_space_xid_is_a_drill(node):
    agent = node.agents[0]
    write("/dev/kmsg", "<0>" + xid(2, 79), "NVRM: loading NVIDIA UNIX x86_64 Kernel Module")
    assert wait_for(lambda: agent.incidents(code=79))[0]["drill"]
    agent.observe(1)
    assert agent.out_of_service() == [pci(1)]


def as_nobody(script, **more):
    argv = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", sys.executable, "-IS", "-c", script]
    return subprocess.run(argv, **more).returncode


def crash_under_the_name(name, task, code):
    """The kernel logs the name of the task, and that of the file whose code failed."""
    folder = tempfile.mkdtemp()
    os.chown(folder, 65534, 65534)
    script = f"""import ctypes, mmap, pathlib
path = pathlib.Path({folder!r}, {name!r})
path.write_bytes({code!r})
file = path.open("rb")
text = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
pathlib.Path("/proc/self/comm").write_text({task!r})
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(text)))()"""
    assert as_nobody(script) in (-signal.SIGSEGV, -signal.SIGILL)


def fill_a_cgroup_under_the_name(name, task):
    """Root delegates a cgroup, as systemd does to every user. The user names one below it, and runs out of memory."""
    delegated = Path(tempfile.mkdtemp(dir="/tmp/cgroup"))
    for path in [delegated, *delegated.iterdir()]:
        os.chown(path, 65534, 65534)
    script = f"""import pathlib
own = pathlib.Path({str(delegated)!r}, {name!r})
own.mkdir()
(own / "cgroup.procs").write_text("0")
(own.parent / "cgroup.subtree_control").write_text("+memory")
(own / "memory.max").write_text("8M")
pathlib.Path("/proc/self/comm").write_text({task!r})
b"x" * (64 << 20)"""
    assert as_nobody(script, preexec_fn=lambda: (delegated / "cgroup.procs").write_text("0")) == -signal.SIGKILL


def names_that_users_choose_open_and_close_nothing(node):
    agent = node.agents[0]
    before = [(one["id"], one["count"]) for one in agent.history()["incidents"]]
    os.mkdir("/tmp/cgroup")
    subprocess.run(["mount", "-t", "cgroup2", "none", "/tmp/cgroup"], check=True)
    Path("/tmp/cgroup/cgroup.subtree_control").write_text("+memory")
    repair, fault = "NVRM: loading NVIDIA", xid(0, 79, "x")
    switch = "SXid (PCI:0000:05:00.0): 1, Fatal, x"
    write_to_zero, invalid_opcode = b"\xc6\x04\x25\0\0\0\0\0", b"\x0f\x0b"
    for name, code in [(f"x#012{repair}", write_to_zero), (f"x\n{repair}", write_to_zero),
                       (f"x\n{fault}", write_to_zero), (switch, invalid_opcode), (fault, invalid_opcode)]:
        crash_under_the_name(name, "NVRM: ", code)
    fill_a_cgroup_under_the_name(xid(3, 64, "x"), "EDAC MC0: 1 CE")
    fill_a_cgroup_under_the_name(f"x#012{repair}", "Linux version 5")

    logged = subprocess.check_output(["dmesg"], text=True)
    for text in [f"in x#012{repair}", f"in {switch}", f"in {fault}", xid(3, 64, "x") + ":", "EDAC MC0: 1 CE invoked"]:
        assert text in logged, text
    wait_for(lambda: agent.events(kind="oom") == 2, PATIENCE)
    agent.observe(1)
    assert [(one["id"], one["count"]) for one in agent.history()["incidents"]] == before
    assert agent.closed() == [] and agent.out_of_service() == [pci(1)]


def a_record_of_several_lines_is_read(node):
    kernel_prints(f"<3>NVRM: The NVIDIA GPU {pci(3)}\nNVRM: (PCI ID: 10de:2330) installed in this system has\n"
                  "NVRM: fallen off the bus and is not responding to commands.")
    wait_for(lambda: node.agents[0].incidents(kind="fell_off_bus", pci=pci(3)))


def a_restart_resumes_by_sequence(node):
    assert node.agents[0].ask("set-healthy", "--gpu", "3").returncode == 0
    node.agents[0].kill()
    kernel_prints(xid(1, 119))
    agent = start(node)
    assert [(one["code"], one["count"]) for one in agent.incidents()] == [(119, 2), (79, 1)]
    assert agent.report()["records_lost"] == 0


def an_overrun_loses_nothing_that_is_still_in_the_ring(node):
    agent = node.agents[0]
    agent.observe(1)
    agent.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: all(" T " in stat.read_text() for stat in Path(f"/proc/{agent.process.pid}/task").glob("*/stat")))
    kernel_prints(*(xid(0, 13, f"pid=1, name=flood, Graphics Exception: ESR {i:08x}") for i in range(5000)), xid(0, 48))
    ring = subprocess.check_output(["dmesg"], text=True).splitlines()
    in_ring = sum("name=flood" in line for line in ring)
    agent.process.send_signal(signal.SIGCONT)
    wait_for(lambda: agent.incidents(code=48), PATIENCE)
    assert 0 < in_ring < 5000
    assert agent.events(code="13") == in_ring
    assert agent.metric("gpuwitness_kernel_records_lost_total") == 5000 - in_ring
    assert f"overwrote {5000 - in_ring} log records" in agent.ask("status").stdout


def scan_reads_the_device(node):
    found = json.loads(node.run("scan", "--kernel-log", "/dev/kmsg", "--json", "--probe-timeout", "60s").stdout)
    assert found["verdict"] == "unhealthy" and {one["code"] for one in found["findings"]} == {13, 48}


def without_the_capability_it_says_what_to_grant(node):
    program = shutil.copy(PROGRAM, "/tmp/gpuwitness")
    done = gpuwitness("scan", "--no-hardware-probe", program=program, user=65534)
    assert done.returncode == 3 and "CAP_SYSLOG" in done.stderr


def a_real_reboot_closes_the_incident(node):
    agent = start(node)
    wait_for(lambda: agent.report()["health"] == "healthy", PATIENCE)
    assert {one["code"] for one in agent.closed(closed_by="reboot")} == {119, 79, 48}
    assert agent.out_of_service() == []


def the_journal_takes_over_from_the_device(node):
    kernel_prints(xid(2, 120))
    wait_for(node.agents[0].incidents)
    node.stop()
    Path("/etc/machine-id").write_text("0123456789abcdef0123456789abcdef\n")
    subprocess.Popen("/lib/systemd/systemd-journald")
    wait_for(lambda: b"120" in subprocess.run(["journalctl", "-k", "-n5"], capture_output=True).stdout, PATIENCE)
    agent = start(node, "journal")
    kernel_prints(xid(1, 62))
    write("/dev/kmsg", xid(0, 79))
    wait_for(lambda: agent.incidents(code=79), PATIENCE)
    want = [(120, 1, False), (62, 1, False), (79, 1, True)]
    assert [(one["code"], one["count"], one["drill"]) for one in agent.incidents()] == want
    agent.stop()
    assert [(one["code"], one["count"], one["drill"]) for one in start(node, "journal").incidents()] == want


def watch_this_host():
    node = Node(tempfile.mkdtemp(), gpus=1)
    return node.start("--host-root", "/", "--kernel-log", "/dev/kmsg", "--interval", "500ms", "--probe-timeout", "8s",
                      "--skip-checks", "cpu", settled=False)


def a_mount_that_hangs_is_an_incident_and_delays_nothing(_node):
    mount = Fuse("/tmp/files")
    agent = watch_this_host()
    wait_for(lambda: agent.metric("gpuwitness_check_passing", check="mounts") == 1, PATIENCE)
    mount.hangs = True
    wait_for(lambda: mount.held, PATIENCE)
    # Nothing here lets the mount answer, so whatever waited for it would wait for good.
    kernel_prints(xid(0, 110))
    wait_for(lambda: agent.metric("gpuwitness_incident", code="110"), PATIENCE)
    incident, = wait_for(lambda: agent.incidents(check="mounts"), PATIENCE)
    assert incident["summary"] == "The mount /tmp/files hangs" and len(mount.held) == 2
    agent.stop()

    agent = agent.node.start("--host-root", "/", "--interval", "500ms", "--probe-timeout", "8s", settled=False)
    wait_for(lambda: agent.report()["checks"], PATIENCE)
    assert agent.incidents(id=incident["id"])
    mount.recover()
    wait_for(lambda: agent.closed(id=incident["id"], closed_by="observed"), PATIENCE)
    agent.stop()


def a_disk_that_fills_up_and_turns_read_only(node):
    node.stop()
    agent = watch_this_host()
    wait_for(lambda: agent.metric("gpuwitness_check_passing", check="disks") == 1, PATIENCE)
    subprocess.run(["fallocate", "-l", str(shutil.disk_usage("/data").free - (5 << 20)), "/data/ballast"], check=True)
    wait_for(lambda: agent.incidents(subject="full /data"), PATIENCE)
    os.unlink("/data/ballast")
    subprocess.run(["mount", "-o", "remount,ro", "/data"], check=True)
    wait_for(lambda: [one["subject"] for one in agent.incidents(check="disks")] == ["read-only /data"], PATIENCE)
    subprocess.run(["mount", "-o", "remount,rw", "/data"], check=True)
    wait_for(lambda: not agent.incidents(check="disks"), PATIENCE)
    agent.stop()


BOOTS = [
    [a_kernel_xid_opens_an_incident, a_user_space_xid_is_a_drill, names_that_users_choose_open_and_close_nothing,
     a_record_of_several_lines_is_read,
     a_restart_resumes_by_sequence, an_overrun_loses_nothing_that_is_still_in_the_ring, scan_reads_the_device,
     without_the_capability_it_says_what_to_grant],
    [a_real_reboot_closes_the_incident, the_journal_takes_over_from_the_device,
     a_disk_that_fills_up_and_turns_read_only, a_mount_that_hangs_is_an_incident_and_delays_nothing],
]


def main():
    if "GUEST_BOOT" not in os.environ or not Path("/proc/kprint").exists():
        sys.exit("this runs only inside the lab's guest: use ./dev lab")
    boot = int(os.environ["GUEST_BOOT"])
    node = Node("/tmp/node", gpus=4)
    node.state = Path("/data/state")
    shutil.rmtree(node.root / "proc")
    (node.root / "proc").symlink_to("/proc")
    steps.take(BOOTS[boot - 1], node)
    if boot < len(BOOTS):
        os.sync()
        subprocess.run(["reboot", "-f"])  # under the running agent, as a power cycle is


if __name__ == "__main__":
    main()
