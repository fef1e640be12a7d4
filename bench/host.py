"""Makes a made-up node as large as a real 8-GPU server, so that every check has its work to do."""
import socket
from pathlib import Path
from typing import Any

from .common import tests

COUNTERS = ["link_downed", "symbol_error", "port_rcv_errors", "link_error_recovery", "local_link_integrity_errors"]
LISTENERS: list[socket.socket] = []


def add_bus(node: Any, files: dict[str, str]) -> None:
    switches = [f"0000:{0x10 + i:02x}:00.0" for i in range(4)]
    for address in switches:
        node.plug(address, "0x068000", "nvidia-nvswitch")
    node.driver(wiring={str(i): [[address, i] for address in switches] for i in range(8)})
    for number, device in enumerate(sorted(node.devices.iterdir())):
        folder = Path("sys/devices")
        for name in [*(f"0001:{number:02x}:{depth:02x}.0" for depth in range(3)), device.name]:
            folder /= name
            files.update({f"{folder}/aer_dev_{kind}": "TOTAL_ERR_X 0" for kind in ("correctable", "nonfatal", "fatal")})
        (node.root / folder).parent.mkdir(parents=True)
        device.rename(node.root / folder)
        device.symlink_to(node.root / folder)
    files.update({f"sys/bus/pci/devices/0002:{i:02x}:00.0/vendor": "0x8086" for i in range(250)})


def server(folder: Path) -> Any:
    node = tests.Node(folder)
    files = {"proc/loadavg": "1 1 1", "sys/devices/system/cpu/online": "0-127", "proc/sys/fs/file-nr": "9\t0\t999",
             "proc/meminfo": "MemTotal: 9999 kB\nMemAvailable: 9000 kB", "sys/module/nvidia_peermem/refcnt": "0",
             "sys/module/nvidia/initstate": "live",
             "usr/lib64/libcuda.so.1": "", "run/containerd/.keep": "", "mnt/.keep": "",
             "proc/1/mountinfo": "1 1 8:1 / / rw - ext4 /dev/a rw\n2 1 0:9 / /mnt rw - nfs4 files:/ rw\n"
             + "".join(f"{i} 1 0:{i} / /run/pod{i} rw - tmpfs tmpfs rw\n" for i in range(10, 200))}
    add_bus(node, files)
    for i in range(9):
        port = f"sys/class/infiniband/mlx5_{i}/ports/1"
        files.update({f"{port}/state": "4: ACTIVE", f"{port}/phys_state": "5: LinkUp", f"{port}/rate": "400 Gb/sec",
                      f"{port}/link_layer": "InfiniBand", f"{port}/../../device/current_link_width": "16",
                      **{f"{port}/counters/{name}": "0" for name in COUNTERS}})
    files["sdr elist"] = "\n".join(f"FAN{i} | {i:02X}h | ok | 29.{i} | 8000 RPM" for i in range(150))
    files["sel elist"] = "\n".join(f"{i:x} | Pre-Init | 1 | Fan FAN1 | Lower Critical going low" for i in range(500))
    files["sel info"] = "Entries : 500"
    files["ipmitool"] = f'#!/bin/sh\ncat "{node.root}/$*"'
    names = {2: "kthreadd", 900: "nv-fabricmanage"}
    files.update({f"proc/{pid}/stat": f"{pid} ({names.get(pid, 'task')}) S 1" for pid in range(2, 1502)})
    for path, content in files.items():
        tests.replace(node.root / path, content + "\n")
    (node.root / "ipmitool").chmod(0o755)
    node.env["GPUWITNESS_IPMITOOL"] = str(node.root / "ipmitool")
    LISTENERS.append(socket.create_server(str(node.root / "run/containerd/containerd.sock"), family=socket.AF_UNIX))
    return node
