"""What the agent's questions cost in NVIDIA's real nvidia-smi, over the stub library."""
import os
import subprocess
import time
from pathlib import Path

from .common import Figure, real_nvidia_smi, tests
from .host import server

# The slowest questions come round every 40 observations. At the default interval, that is ten minutes.
OBSERVATIONS = 80
PER_MINUTE = 4
INTERVAL_MS = 150


def children_cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def cost(program: Path, folder: Path, name: str, goal: float | None, *flags: str) -> list[Figure]:
    node = server(folder)
    real_nvidia_smi.use(node, "535")
    node.driver(wiring={str(gpu): [[f"0000:{0x10 + link % 4:02x}:00.0", 18 * gpu + link] for link in range(18)]
                        for gpu in range(8)})
    counts = folder / "nvml-calls"
    node.env["STUB_NVML_CALLS"] = str(counts)

    def nvml_calls() -> int:
        return sum(map(int, counts.read_text().split()))

    agent = node.start("--interval", f"{INTERVAL_MS}ms", *flags, program=program)
    try:
        agent.observe(1)
        calls, cpu = nvml_calls(), children_cpu_seconds(agent.process.pid)
        for _ in range(OBSERVATIONS // 8):
            agent.observe(7)
        calls, cpu = nvml_calls() - calls, children_cpu_seconds(agent.process.pid) - cpu
        assert agent.report()["health"] == "healthy"
    finally:
        agent.stop()

    query = next(call[1:] for call in reversed(node.calls()) if call[1].startswith("--query-gpu"))
    counts.unlink()
    bare_cpu = 0.0
    for _ in range(OBSERVATIONS):
        time.sleep(INTERVAL_MS / 1000)  # as the agent's are; back to back, they would find the caches warm
        with subprocess.Popen([node.smi, *query], env=node.env, stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.read().count(tests.pci(1)[5:].encode()) == 1
            usage = os.wait4(process.pid, 0)[2]
        bare_cpu += usage.ru_utime + usage.ru_stime
    bare_calls, minutes = nvml_calls(), OBSERVATIONS / PER_MINUTE
    return [Figure(f"nvidia-smi, {name}: NVML calls", calls / bare_calls, "x bare", goal,
                   f"{calls / minutes:.0f} a minute, bare {bare_calls / minutes:.0f}"),
            Figure(f"nvidia-smi, {name}: CPU", cpu / bare_cpu, "x bare", goal,
                   f"{cpu * 1000 / minutes:.0f} ms a minute, bare {bare_cpu * 1000 / minutes:.0f}")]


def measure(program: Path, folder: Path) -> list[Figure]:
    # dcgm-exporter's series take calls of their own, which are asked for with --compat.
    return [*cost(program, folder / "default", "by default", 1.5),
            *cost(program, folder / "compat", "with --compat", None, "--compat", "gpud,dcgm")]
