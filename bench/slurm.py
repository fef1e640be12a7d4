"""The wrappers that Slurm runs, on a node with a failed GPU. scontrol is a stand-in."""
import subprocess
import time
from pathlib import Path

from .agent import start
from .common import ROOT, Figure, tests


def worst_ms(*argv: object, env: dict[str, str], status: int = 0) -> float:
    times = []
    for _ in range(100):
        began = time.perf_counter()
        done = subprocess.run([str(word) for word in argv], env=env, capture_output=True)
        times.append(time.perf_counter() - began)
        assert done.returncode == status, done
    return max(times) * 1000


def measure(program: Path, folder: Path) -> list[Figure]:
    scontrol = folder / "scontrol"
    scontrol.write_text("#!/bin/sh\necho 'NodeName=gpu-17\n   State=IDLE Weight=1'\n")
    scontrol.chmod(0o755)
    agent = start(program, folder)
    env = {"GPUWITNESS_STATE_DIR": str(agent.node.state), "GPUWITNESS_SLURM_NODE": "gpu-17",
           "GPUWITNESS_SCONTROL": str(scontrol)}
    try:
        agent.node.print(tests.xid(7, 119))
        tests.wait_for(agent.out_of_service)
        figures = []
        for name, status in (("prolog", 1), ("health-check", 0)):
            script = (ROOT / "deploy/slurm" / name).read_text().replace("PATH=/usr", f"PATH={folder}:/usr")
            figures.append(Figure(f"Slurm's {name}: worst of 100", worst_ms("sh", "-c", script, env=env, status=status),
                                  "ms", 100, f"an empty script {worst_ms('sh', '-c', ':', env=env):.1f} ms"))
        return figures
    finally:
        agent.stop()
