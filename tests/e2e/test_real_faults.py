"""The hardware faults of a year in a real fleet (stepfun-ai/InfiniteHBD-Trace, Apache-2.0), as a node shows them.

Each has its harmless look-alike, the fault, and its recovery. test_bmc.py has the fans, supplies, battery and CPU, and
test_host.py a port that is down, gone or slower than it was.
"""
import pytest

from harness import pci, wait_for, xid
from test_host import look, start, stays_quiet, write

BUSY = {"utilization.gpu": "97", "utilization.memory": "30"}


def readings(**fields):
    return {"set": {"5": {name.replace("__", "."): value for name, value in fields.items()}}}


# name: what only looks wrong, the fault, and its reason
OF_THE_DRIVER = {
    "double-bit ECC": (readings(ecc__errors__uncorrected__aggregate__total="3"),
                       readings(ecc__errors__uncorrected__volatile__total="1"), "gpu_memory"),
    "unknown error": (readings(fan__speed="[Unknown Error]"), {"reset_required": [5]}, "reset_required"),
    "nvidia-smi's timeout": ({"delay": 0.01}, {"hang": [5]}, "unresponsive"),
    "lost": (readings(persistence_mode="Disabled"), {"lost": [5]}, "missing"),
    "not found": (readings(persistence_mode="Disabled"), {"absent": [5]}, "missing"),
    "hot": (readings(temperature__gpu="86", clocks_throttle_reasons__active="0x0000000000000004"),
            readings(clocks_throttle_reasons__active="0x0000000000000048"), "slowdown"),
    "hot memory": (readings(temperature__memory="94"), readings(temperature__memory="97"), "gpu_memory"),
    "no spare rows": (readings(remapped_rows__correctable="1"), readings(remapped_rows__histogram__none="1"),
                      "gpu_memory"),
    "single-bit ECC": (readings(ecc__errors__corrected__volatile__total="12"), readings(remapped_rows__pending="Yes"),
                       "gpu_memory"),
    "narrow link": (readings(pcie__link__width__current="8"),
                    {"set": {"5": {**BUSY, "pcie.link.width.current": "8"}}}, "link"),
    "slow link": (readings(pcie__link__gen__current="1"), {"set": {"5": {**BUSY, "pcie.link.gen.current": "3"}}},
                  "link"),
}


@pytest.mark.parametrize("case", OF_THE_DRIVER)
def test_what_nvidia_smi_shows(node, case):
    look_alike, fault, kind = OF_THE_DRIVER[case]
    agent = node.start("--interval", "30ms", *(["--probe-timeout", "1s"] if "hang" in fault else []))
    agent.observe(1)
    node.driver(**look_alike)
    agent.observe(4)
    assert agent.history()["incidents"] == []
    node.driver(**fault)
    wait_for(lambda: agent.incidents(kind=kind, pci=pci(5)), 60)
    node.driver()
    wait_for(lambda: agent.closed(kind=kind, closed_by="observed"), 60)


OF_THE_KERNEL = {
    "double-bit ECC": (xid(5, 63), xid(5, 48)),
    "Xid": (xid(5, 13), xid(5, 119)),
    "machine check": ("mce: CPU supports 32 MCE banks",
                      "mce: [Hardware Error]: CPU 3: Machine Check Exception: 5 Bank 4: b200000000070f0f"),
}


@pytest.mark.parametrize("case", OF_THE_KERNEL)
def test_what_the_kernel_logs(node, case):
    look_alike, fault = OF_THE_KERNEL[case]
    agent = node.start()
    node.print(look_alike)
    agent.sync()
    assert agent.out_of_service() == [] and agent.incidents(severity="unhealthy") == []
    before = len(agent.incidents())
    node.print(fault)
    wait_for(lambda: len(agent.incidents()) > before)
    node.reboot()
    agent = node.start()
    wait_for(lambda: agent.incidents() == [])


ZEROS = ":".join(["0000"] * 8)
IPV4 = "0000:0000:0000:0000:0000:ffff:0a00:0007"


def adapter(number, rate=400, lanes=16, slot_lanes=16, board="MT_838", gids=None, link_layer="Ethernet"):
    folder = f"sys/class/infiniband/mlx5_{number}/"
    files = {"board_id": board, "device/current_link_width": lanes, "device/max_link_width": 16,
             "max_link_width": slot_lanes, "ports/1/link_layer": link_layer, "ports/1/rate": f"{rate} Gb/sec (4X NDR)"}
    table = {0: "fe80" + IPV4[4:], 1: "fe80" + IPV4[4:], **({2: IPV4, 3: IPV4} if gids is None else gids)}
    for index in range(6):
        files[f"ports/1/gid_attrs/types/{index}"] = "RoCE v2" if index % 2 else "IB/RoCE v1"
        files[f"ports/1/gids/{index}"] = table.get(index, ZEROS)
    return {folder + name: value for name, value in {**files, "ports/1/state": "4: ACTIVE"}.items()}


def efa(drops):
    return {**adapter(3, link_layer="Unspecified"), "sys/class/infiniband/mlx5_3/ports/1/hw_counters/rx_drops": drops}


# name: what only looks wrong, what then happens to the fourth adapter, and the reason. A new one has no past.
OF_AN_ADAPTER = {
    "low speed": (adapter(4, rate=100, board="MT_359"), adapter(3, rate=200), "port_slower_than_peers"),
    "narrow link": (adapter(4, lanes=8, slot_lanes=8), adapter(3, lanes=8), "adapter_pcie_narrow"),
    "lost GID": ({**adapter(3), **adapter(4, gids={})}, adapter(3, gids={2: IPV4}), "gid_lost"),
    "moved GID": (adapter(3, gids={3: IPV4, 5: IPV4}), adapter(3, gids={4: IPV4, 5: IPV4}), "gid_moved"),
}


@pytest.mark.parametrize("case", OF_AN_ADAPTER)
def test_what_sysfs_shows_of_an_adapter(node, case):
    look_alike, fault, reason = OF_AN_ADAPTER[case]
    write(node, {**adapter(0), **adapter(1), **adapter(2), **look_alike})
    agent = start(node)
    stays_quiet(agent)
    write(node, fault)
    incident, = wait_for(agent.incidents)
    assert (incident["reason"], incident["severity"]) == (reason, "degraded") and "mlx5_3" in incident["summary"]
    agent.stop()
    agent = start(node)
    look(agent, 2)
    assert [one["id"] for one in agent.incidents()] == [incident["id"]]
    write(node, adapter(3))
    assert wait_for(agent.closed)[0]["closed_by"] == "observed"

    write(node, fault)
    wait_for(agent.incidents)
    assert agent.ask("set-healthy", "--all").returncode == 0
    stays_quiet(agent)


def test_efas_counters(node):
    write(node, efa(5000))
    agent = start(node)
    write(node, efa(5020))
    stays_quiet(agent)
    write(node, efa(5200))
    assert wait_for(agent.incidents)[0]["reason"] == "efa_errors"
