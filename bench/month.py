"""Memory and the state folder over a simulated month; see tests/sim/month.cc."""
import re
import subprocess
from pathlib import Path

from .common import ROOT, Figure

FULL_BY_DAY = 15


def measure(program: Path, folder: Path) -> list[Figure]:
    lines = subprocess.check_output([ROOT / "build/simulation", "month", folder / "state"], text=True).splitlines()
    days = [[int(number) for number in re.findall(r"\d+", line)] for line in lines]
    figures = []
    for column, what in ((1, "anonymous memory"), (2, "state folder")):
        then, most = days[FULL_BY_DAY - 1][column], max(day[column] for day in days[FULL_BY_DAY:])
        figures.append(Figure(f"a month: {what} against day {FULL_BY_DAY}", most / then, "times", 1.05,
                              f"{then / 1024:.1f} MiB then; {days[-1][3]} incidents in all"))
    return figures
