"""The fabric and the host: each check's fault, its recovery, and what only looks like it."""
import json
import shutil
import socket

import pytest

from conftest import shared_files
from harness import pci, replace, wait_for

SWITCHES = ["0000:80:00.0", "0000:82:00.0"]
PORT = "sys/class/infiniband/mlx5_0/ports/1/"
BRIDGE = "sys/devices/pci0000:00/0000:00:01.0/"


def write(node, files):
    """None removes a file or folder."""
    for path, content in files.items():
        if content is not None:
            replace(node.root / path, f"{content}\n")
        elif (node.root / path).exists():
            (node.root / path).rename(node.folder / "gone")
            shutil.rmtree(node.folder / "gone") if (node.folder / "gone").is_dir() else (node.folder / "gone").unlink()


def start(node, *flags):
    agent = node.start("--interval", "30ms", *flags)
    look(agent)
    return agent


def look(agent, times=1):
    for _ in range(times):
        assert agent.request("/v1/components/trigger-check?tagName=gpu")[0] == 200


def checks(agent):
    return {one["name"]: one["state"] for one in agent.report()["checks"]}


def stays_quiet(agent):
    """For longer than any check waits."""
    look(agent, 22)
    assert agent.report()["incidents"] == []


def port(state="4: ACTIVE", rate=400, **counters):
    counters = {"link_downed": 7, "symbol_error": 0, "port_rcv_errors": 5000, "link_error_recovery": 0,
                "local_link_integrity_errors": 0, **counters}
    return {**{PORT + "counters/" + name: value for name, value in counters.items()},
            PORT + "rate": f"{rate} Gb/sec (4X NDR)", PORT + "phys_state": "5: LinkUp", PORT + "state": state}


def process(pid, name, state="S", where="0", switches=5):
    stat = f"{pid} ({name}) {state} 1"
    return {f"proc/{pid}/task/{pid}/stat": stat, f"proc/{pid}/task/{pid}/wchan": where,
            f"proc/{pid}/task/{pid}/status": f"voluntary_ctxt_switches:\t{switches}", f"proc/{pid}/stat": stat}


def memory(available):
    return {"proc/meminfo": f"MemTotal: 1000000 kB\nMemFree: 100 kB\nMemAvailable: {available} kB\nHugetlb: 500000 kB"}


def mounts(*lines):
    return {"proc/1/mountinfo": "\n".join(f"{n} 1 8:{n} / {line}" for n, line in enumerate(lines))}


KERNEL = process(2, "kthreadd")
DISK = "/my\\040data rw - ext4 /dev/sda1 {}"
UNCABLED = {"sys/class/infiniband/mlx5_1/ports/1/state": "1: DOWN"}
LIBCUDA = "usr/lib64/libcuda.so.1"

# name: the check, a sound node, what only looks wrong, the fault, and words of its summary
CASES = {
    "port down": ("infiniband", port(), UNCABLED, port("1: DOWN", rate=10), "mlx5_0/1 was up, and is down"),
    "port gone": ("infiniband", port(), UNCABLED, {"sys/class/infiniband": None}, "was up, and is down"),
    "port slow": ("infiniband", port(), port(port_rcv_errors=5020, link_downed=8, port_xmit_discards=9999),
                  port(rate=200), "slower than it was"),
    "peermem": ("peermem", {**port(), "sys/module/nvidia_peermem/refcnt": 0, "sys/module/nvidia/refcnt": 1},
                {"sys/module/nv_peer_mem/refcnt": 0, "sys/module/nvidia_peermem": None},
                {"sys/module/nv_peer_mem": None}, "nvidia_peermem is not loaded"),
    "cpu": ("cpu", {"sys/devices/system/cpu/online": "0-3,8-11", "proc/loadavg": "1 1 1 1/9 9"},
            {"proc/loadavg": "99 30 16 1/9 9"}, {"proc/loadavg": "40 40 40 1/9 9"}, "more tasks wait"),
    "memory": ("memory", memory(400000), memory(15000), memory(5000), "almost out of memory"),
    "files": ("open_files", {"proc/sys/fs/file-nr": "900\t0\t1000000"},
              {"proc/sys/fs/file-nr": "9000000\t0\t9223372036854775807"}, {"proc/sys/fs/file-nr": "950\t0\t1000"},
              "file descriptors"),
    "read-only": ("disks", mounts(DISK.format("rw")),
                  mounts("/my\\040data ro - ext4 /dev/sda1 rw,errors=remount-ro", "/usr ro - ext4 /dev/sda2 ro"),
                  mounts(DISK.format("ro")), "/my data has turned read-only"),
    "stuck": ("stuck_processes", {**KERNEL, **process(70, "a) S (b")},
              {**process(71, "cp", "D", "io_schedule"), **process(72, "python", "S", "os_wait_interruptible")},
              process(70, "a) S (b", "D", "os_acquire_rwlock_write"), "stuck in the NVIDIA driver"),
    "module": ("modules", {"sys/module/ib_core/refcnt": 0, "sys/module/other/refcnt": 0}, {"sys/module/other": None},
               {"sys/module/ib_core": None}, "ib_core is not loaded"),
    "library": ("libraries", {LIBCUDA: ""}, {LIBCUDA: None, "run/nvidia/driver/" + LIBCUDA: ""},
                {"run/nvidia/driver": None}, "libcuda.so.1 is missing"),
}


@pytest.mark.parametrize("case", CASES)
def test_fault_recovery_and_look_alike(node, case):
    check, sound, look_alike, fault, words = CASES[case]
    write(node, sound)
    agent = start(node, "--require-modules", "ib-core" if case == "module" else "")
    write(node, look_alike)
    stays_quiet(agent)
    assert checks(agent)[check] == "passing"
    write(node, fault)
    incident, = wait_for(agent.incidents)
    assert words in incident["summary"] and (incident["severity"], incident["check"]) == ("degraded", check)
    assert agent.out_of_service() == [] and agent.metric("gpuwitness_node_health") == 1

    agent.stop()
    agent = start(node, "--require-modules", "ib-core" if case == "module" else "")
    look(agent, 2)
    assert [one["id"] for one in agent.incidents()] == [incident["id"]] and checks(agent)[check] == "failing"
    write(node, sound)
    assert wait_for(agent.closed)[0]["closed_by"] == "observed"


def test_every_check_is_unsupported_where_it_does_not_apply_and_can_be_turned_off(node):
    node.driver(set={str(i): {"fabric.state": "N/A"} for i in range(8)})
    agent = start(node)
    look(agent)
    assert set(checks(agent).values()) == {"unsupported"}
    write(node, memory(1))
    wait_for(agent.incidents)
    said = node.run("doctor")
    assert said.returncode == 1 and "Checks failing: memory" in said.stdout and "almost out of memory" in said.stdout
    agent.stop()
    agent = start(node, "--skip-checks", "Memory, open-files")
    assert agent.closed()[0]["closed_by"] == "operator"
    assert [name for name, state in checks(agent).items() if state == "off"] == ["memory", "open_files"]
    assert "did you mean 'disks'" in node.run("doctor", "--skip-checks", "disk").stderr


def test_a_read_only_disk_does_not_recover_when_a_pod_leaves(node):
    def table(mode, *points):
        return {"proc/1/mountinfo": "\n".join(f"1 1 8:1 / {point} rw - ext4 /dev/sda1 {mode}" for point in points)}
    write(node, table("rw", "/k/pods/a", "/data"))
    agent = start(node)
    write(node, table("ro", "/k/pods/a", "/data"))
    wait_for(agent.incidents)
    write(node, table("ro", "/data"))
    look(agent, 2)
    assert agent.closed() == []


@pytest.mark.parametrize("point, owner, watched", [
    ("/data", 0, True), ("/home/mnt", 1000, False), ("/k/pods/a/volumes/b", 0, False)])
def test_a_fuse_mount_of_a_user_or_a_pod_is_not_the_nodes(node, point, owner, watched):
    write(node, mounts(f"{point} rw - fuse.s3fs bucket rw,user_id={owner}"))
    (node.root / point[1:]).mkdir(parents=True)
    assert (point in start(node).request("/machine-info")[1]) == watched


def test_a_stuck_thread_of_a_process_on_a_gpu(node):
    node.driver(apps={"0": [{"pid": 70, "process_name": "python", "used_gpu_memory": 1}]})
    write(node, {**KERNEL, **process(70, "python"), "proc/70/task/71/stat": "71 (python) D 1",
                 "proc/70/task/71/stack": "[<0>] os_acquire_mutex+0x30/0x40 [nvidia]"})
    agent = start(node)
    assert wait_for(agent.incidents)[0]["evidence"] == "python (pid 70) waits in os_acquire_mutex"


def test_an_adapter_at_a_new_address_is_no_fault(node):
    write(node, port())
    for address in ("0000:18:00.0", "0000:19:00.0"):
        link = node.root / PORT / "../../device"
        link.unlink(missing_ok=True)
        link.symlink_to(f"../{address}")
        stays_quiet(start(node))
        node.reboot()


def test_set_healthy_accepts_a_port_that_was_unplugged(node):
    write(node, port())
    agent = start(node)
    write(node, port("1: DOWN"))
    wait_for(agent.incidents)
    assert agent.ask("set-healthy", "accelerator-nvidia-infiniband").returncode == 0
    stays_quiet(agent)


@pytest.mark.parametrize("counters, words", [({"link_downed": 10}, "flaps"), ({"symbol_error": 100}, "rising errors")])
def test_a_ports_counters(node, counters, words):
    write(node, port())
    agent = start(node)
    write(node, port(**counters))
    assert words in wait_for(agent.incidents)[0]["summary"]


@pytest.mark.parametrize("tree", shared_files("nvidia-smi/sysfs/infiniband-h100.json"))
def test_the_captured_infiniband_tree(node, tree):
    write(node, {path[1:]: content for path, content in json.loads(tree.read_text()).items()})
    agent = start(node)
    stays_quiet(agent)
    ports = {labels["device"]: (labels["link_layer"], value * 8 / 1e9)
             for labels, value in agent.series("gpuwitness_port_rate_bytes_per_second")}
    assert ports.pop("mlx5_bond_0") == ("Ethernet", 200) and list(ports.values()) == [("InfiniBand", 400)] * 8
    assert agent.metric("gpuwitness_port_up") == 9
    assert agent.metric("gpuwitness_port_errors_total", device="mlx5_0") == 14


def test_peermem_is_expected_only_where_it_was_loaded_or_asked_for(node):
    write(node, {**port(), "sys/module/nvidia/refcnt": 1, "etc/modules-load.d/a.conf": "# nvidia-peermem"})
    agent = start(node)
    stays_quiet(agent)
    node.driver(fail="driver_not_loaded")
    write(node, {"etc/modules-load.d/a.conf": "nvidia-peermem"})
    stays_quiet(agent)
    node.driver()
    assert wait_for(agent.incidents)[0]["check"] == "peermem"


def test_a_runtime_that_stops_listening(node, monkeypatch):
    def listen(folder, name):
        (node.root / folder).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(node.root / folder)
        write(node, {f"{folder}/{name}": None})
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(name)
        listener.listen()
        return listener
    listen("run/crio", "crio.sock").close()  # left by one that was never at work here
    with listen("run/containerd", "containerd.sock"):
        agent = start(node)
        stays_quiet(agent)
    assert wait_for(agent.incidents)[0]["summary"] == "Nothing listens on the socket of containerd"
    with listen("run/containerd", "containerd.sock"):
        wait_for(agent.closed)


def test_a_bridges_errors_are_those_of_the_gpus_below_it(node):
    def counts(corrected, fatal):
        return {BRIDGE + "aer_dev_correctable": f"Receiver Error 3\nTOTAL_ERR_COR {corrected}",
                BRIDGE + "aer_dev_nonfatal": "TOTAL_ERR_NONFATAL 2",
                BRIDGE + "aer_dev_fatal": f"TOTAL_ERR_FATAL {fatal}"}
    write(node, counts(50000, 0))
    for gpu in (2, 3):
        (node.devices / pci(gpu)).rename(node.root / BRIDGE / pci(gpu))
        (node.devices / pci(gpu)).symlink_to(node.root / BRIDGE / pci(gpu))
    agent = start(node)
    write(node, counts(50020, 0))
    stays_quiet(agent)
    write(node, counts(50020, 1))
    incidents = wait_for(agent.incidents)
    assert [(one["kind"], one["index"]) for one in incidents] == [("pcie_error", 2), ("pcie_error", 3)]
    assert "the bridge 0000:00:01.0" in incidents[0]["summary"] and agent.out_of_service() == []
    agent.ask("set-healthy", "--gpu", "2")
    assert [one["closed_by"] for one in agent.closed()] == ["operator"] * 2
    write(node, counts(50020, 2))
    wait_for(agent.incidents)
    node.reboot()
    write(node, counts(0, 0))
    assert start(node).incidents() == []


def with_switches(node, **scenario):
    for address in SWITCHES:
        node.plug(address, "0x068000", "nvidia-nvswitch")
    # GPU i has link 10 + i of both switches; GPU 7 is on the second alone.
    wiring = {str(i): [[address, 10 + i] for address in SWITCHES[i == 7:]] for i in range(8)}
    node.driver(wiring=wiring, **scenario)
    return wiring


@pytest.mark.parametrize("text, cut_off", [
    ("20034, Fatal, Link 13 LTSSM Fault Up", [3]), ("20034, Fatal, Link 40 LTSSM Fault Up", range(7)),
    ("23001, Fatal, Link 13 egress", range(7)), ("10007, IO failure", range(7)), ("12028, Non-fatal, Link 13 x", [])])
def test_an_sxid_withdraws_the_gpus_that_it_cuts_off(node, text, cut_off):
    with_switches(node)
    agent = start(node)
    start_of_line = f"nvidia-nvswitch0: SXid (PCI:{SWITCHES[0]}): "
    node.print(start_of_line + text)
    if ", Fatal" in text:
        node.print(f"{start_of_line}{text[:5]}, Severity 1 Engine instance 13 Sub-engine instance 00")
    agent.sync()
    assert agent.out_of_service() == list(map(pci, cut_off))
    assert [address for one in agent.incidents() for address in one["cuts_off"]] == list(map(pci, cut_off))


def test_a_switch_that_is_gone(node):
    with_switches(node)
    agent = start(node)
    look(agent)
    node.unplug(SWITCHES[0])
    incident, = wait_for(agent.incidents)
    assert incident["kind"] == "nvswitch" and agent.out_of_service() == list(map(pci, range(7)))
    node.reboot()
    agent = start(node)
    look(agent, 2)
    assert agent.incidents(id=incident["id"])
    node.plug(SWITCHES[0], "0x068000", "nvidia-nvswitch")
    wait_for(lambda: not agent.out_of_service())

    node.reboot()  # with the bus numbered anew
    node.unplug(SWITCHES[0])
    node.unplug(SWITCHES[1])
    node.plug("0000:90:00.0", "0x068000", "nvidia-nvswitch")
    agent = start(node)
    assert [one["evidence"] for one in wait_for(agent.incidents)] == ["1 of 2 switches are present"]
    node.plug("0000:92:00.0", "0x068000", "nvidia-nvswitch")
    wait_for(lambda: not agent.incidents())
    stays_quiet(agent)


def test_a_fabric_that_is_not_set_up(node):
    waiting = {"2": {"fabric.state": "In Progress"}}
    node.driver(set={"2": {"fabric.state": "Not Supported"}})
    agent = start(node)
    stays_quiet(agent)
    node.driver(fail="version_mismatch")
    stays_quiet(agent)
    node.driver(set=waiting)
    assert wait_for(agent.incidents)[0]["kind"] == "fabric_manager" and agent.out_of_service() == [pci(2)]
    agent.stop()
    node.driver(lost=[2])
    agent = start(node)
    look(agent, 2)
    assert agent.incidents(kind="fabric_manager"), "a GPU that cannot be read is no good news"
    node.driver()
    wait_for(lambda: not agent.incidents())


@pytest.mark.parametrize("root", ["", "run/nvidia/driver/"])
def test_a_gpu_may_wait_for_its_partition(node, root):
    settings = root + "usr/share/nvidia/nvswitch/fabricmanager.cfg"
    write(node, {settings: "# FABRIC_MODE=0\nFABRIC_MODE=1\r\nFABRIC_MODE_RESTART=0"})
    node.driver(set={"2": {"fabric.state": "In Progress"}})
    agent = start(node)
    stays_quiet(agent)
    write(node, {settings: "# FABRIC_MODE=1\nFABRIC_MODE=0\nFABRIC_MODE_RESTART=1"})
    assert wait_for(agent.incidents)[0]["kind"] == "fabric_manager" and agent.out_of_service() == [pci(2)]
    write(node, {settings: "FABRIC_MODE=1"})
    look(agent, 3)
    assert agent.out_of_service() == [pci(2)], "waiting is no repair"


def test_a_gpu_in_a_partition_has_all_its_links_or_none(node):
    write(node, {"usr/share/nvidia/nvswitch/fabricmanager.cfg": "FABRIC_MODE=1"})
    agent = start(node)
    node.driver(links_down={"1": list(range(18)), "2": [0, 1, 2]})
    wait_for(agent.incidents)
    look(agent, 22)
    assert [(one["reason"], one["pci"]) for one in agent.incidents()] == [("nvlink_down", pci(2))]


@pytest.mark.parametrize("has_switches", [False, True])
def test_the_fabric_managers_process_counts_only_with_switches(node, has_switches):
    before_hopper = {str(i): {"fabric.state": "N/A"} for i in range(8)}
    with_switches(node, set=before_hopper) if has_switches else node.driver(set=before_hopper)
    agent = start(node)
    stays_quiet(agent)  # this agent cannot see the node's processes
    write(node, KERNEL)
    if not has_switches:
        return stays_quiet(agent)
    assert "does not run" in wait_for(agent.incidents)[0]["summary"] and agent.out_of_service() == []
    write(node, {**process(800, "nv-fabricmanage"), "proc/800/status": "Name:\tnv-fabricmanage\nUid:\t1000\t1000"})
    look(agent, 3)
    assert agent.closed() == [], "any user can give a program that name"
    write(node, process(900, "nv-fabricmanage"))
    wait_for(agent.closed)
