"""The GPU-hours that 10,000 GPUs lose in four weeks, on a real Prometheus."""
import contextlib
import json
import random
import statistics
import subprocess
import time
from pathlib import Path
from typing import TextIO

from .common import Figure, servers, tests
from .fleet_series import GPUS

NODES = 1250
DAYS = 28
FAULTS_PER_NODE_DAY = 0.004  # in stepfun-ai/InfiniteHBD-Trace


def write_node(past: TextIO, node: int, minutes: list[int], is_working: set[int]) -> None:
    past.writelines(f'gpuwitness_paused{{node="n{node}"}} 0 {at}\n' for at in minutes)
    for gpu in range(GPUS):
        slot = f'node="n{node}",pci="{tests.pci(gpu)}"'
        past.writelines(f'gpuwitness_gpu_info{{{slot},uuid="GPU-{node}-{gpu}"}} 1 {at}\n' for at in minutes)
        past.writelines(f"gpuwitness_gpu_utilization_ratio{{{slot}}} {int(at in is_working)} {at}\n" for at in minutes)


def backfill(folder: Path) -> float:
    """Gives the true GPU-hours. A failed node works on for a third of its outage, is drained, and then is off."""
    dice, now, hours = random.Random(1), int(time.time()) // 60 * 60, 0.0
    failing = dice.sample(range(NODES), round(NODES * DAYS * FAULTS_PER_NODE_DAY))
    with (folder / "past").open("w") as past:
        for node in range(NODES):
            if node not in failing:
                write_node(past, node, list(range(now - DAYS * 86400, now - 86400, 86400)), set())
                continue
            third = 60 * round(min(dice.lognormvariate(5, 1), 2000) + 5)
            began = now - 3 * third - 60 * dice.randrange(300, (DAYS - 5) * 1440)
            scraped = range(began, began + 2 * third, 60)
            around = [*range(began - 3600, began, 60), *scraped,
                      *range(began + 3 * third, began + 3 * third + 3600, 60)]
            write_node(past, node, around, set(range(began, began + third, 60)))
            for gpu in range(dice.choice([1, 1, 1, GPUS])):
                name = (f'gpuwitness_gpu_withdrawn{{node="n{node}",pci="{tests.pci(gpu)}",uuid="GPU-{node}-{gpu}",'
                        f'kind="xid",code="79",model="H100",driver="590",own="{str(gpu == 0).lower()}"}}')
                past.writelines(f"{name} {began} {at}\n" for at in scraped)
                hours += 3 * third / 3600
        past.write("# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "--max-block-duration=60h", "openmetrics",
                    folder / "past", folder / "tsdb"], check=True, capture_output=True)
    return hours


def measure(program: Path, folder: Path) -> list[Figure]:
    true_hours = backfill(folder)
    times = []
    with contextlib.closing(servers.Prometheus(folder, [])) as prometheus:
        for _ in range(3):
            began = time.monotonic()
            said = subprocess.check_output([program, "fleet", "--prometheus", prometheus.url, "--losses", "--json"])
            times.append(time.monotonic() - began)
    hours = json.loads(said)["gpu_hours"]
    return [Figure("28 days' losses of 10,000 GPUs: worst of 3", max(times), "s", 5,
                   f"median {statistics.median(times):.2f} s"),
            Figure("their error", 100 * abs(hours / true_hours - 1), "%", 2,
                   f"{hours:.0f} of {true_hours:.0f} GPU-hours")]
