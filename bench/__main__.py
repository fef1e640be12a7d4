"""Measures speed and memory beside their goals. Exits 1 if one is missed. Run it on an idle machine."""
import sys
import tempfile
from pathlib import Path

from . import agent, alerts, growth, losses, month, nvidia_smi, page, plugin, scan, slurm
from .common import install

BENCHMARKS = {"scan": scan.measure, "latency": agent.latency, "storm": agent.storm, "scrape": agent.scrape,
              "rest": agent.rest, "card": alerts.card, "rules": alerts.rules, "plugin": plugin.measure,
              "slurm": slurm.measure, "page": page.measure, "growth": growth.measure, "month": month.measure,
              "nvidia-smi": nvidia_smi.measure, "burst": alerts.burst, "losses": losses.measure,
              "hosts": scan.fleet}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    missed = 0
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as folder:
            for figure in BENCHMARKS[name](install(Path(folder)), Path(folder)):
                missed += not figure.holds()
                goal = "" if figure.goal is None else f"{'holds' if figure.holds() else 'MISSED'}: {figure.goal:g}"
                print(f"{figure.what:<50}{figure.value:8.2f} {figure.unit:<8}{goal:<13}{figure.baseline}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
