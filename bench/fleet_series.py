"""The series of a made-up fleet."""
import time
from collections.abc import Iterator

from .common import tests

GPUS = 8
LEVELS = {1: "degraded", 2: "unhealthy"}


def node_series(node: int, is_dead: bool) -> Iterator[tuple[str, str, float]]:
    """Each has its name without the prefix, its labels beside the node, and its value."""
    yield from (("node_health", "", 0), ("paused", "", 0), ("replay", "", 0),
                ("source_up", ',source="device_plugin"', 1))
    levels = [2 if is_dead else {0: 2, 50: 1}.get((node * GPUS + gpu) % 100, 0) for gpu in range(GPUS)]
    if not any(levels):
        yield "healthy_node_gpus", "", GPUS
    for gpu, health in enumerate(levels):
        number, slot = node * GPUS + gpu, f',pci="{tests.pci(gpu)}"'
        yield "gpu_health", slot, health
        yield "gpu_in_service", slot, int(health < 2)
        yield "gpu_info", f'{slot},gpu="{gpu}",uuid="GPU-{number:036}",model="NVIDIA H100 80GB HBM3",driver="590.48"', 1
        yield "gpu_workload", f'{slot},workload_namespace="ml",workload_pod="t-{node}",owner_kind="Job",owner="t"', 1
        if not health:
            continue
        fault = f'{slot},kind="xid",code="119"'
        state = f'{fault},gpu="{gpu}",severity="{LEVELS[health]}",action="reboot",drill="false"'
        yield "incident", state, 1
        yield "incident_opened", fault, time.time()
        yield "incident_reason", f'{state},reason="xid",arg_incident="{number}",arg_clears="clears.reboot"', time.time()
        yield "advice", f'{slot},advice="GPU {gpu}, Xid 119: GPU firmware stopped answering. Reboot the node."', health


def fleet_metrics(nodes: int, dead_nodes: int = 0, only: tuple[str, ...] = ()) -> str:
    """One GPU in a hundred is unhealthy, and as many are degraded. So is every GPU of the first `dead_nodes`."""
    return "".join(f'gpuwitness_{name}{{node="n{node}"{labels}}} {value}\n' for node in range(nodes)
                   for name, labels, value in node_series(node, node < dead_nodes) if not only or name in only)
