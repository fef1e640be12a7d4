"""Memory and the state folder over a simulated month; see tests/sim/month.cc."""
import re
import subprocess
from pathlib import Path

from .common import ROOT, Figure

FULL_BY_DAY = 12
LATE_FROM_DAY = 21


def measure(program: Path, folder: Path) -> list[Figure]:
    lines = subprocess.check_output([ROOT / "build/simulation", "month", folder / "state"], text=True).splitlines()
    days = [[int(number) for number in re.findall(r"\d+", line)] for line in lines]
    figures = []
    for column, what in ((1, "anonymous memory"), (2, "state folder")):
        # The heap swings from day to day, so peak is held against peak.
        early = max(day[column] for day in days[FULL_BY_DAY - 1:LATE_FROM_DAY - 1])
        late = max(day[column] for day in days[LATE_FROM_DAY - 1:])
        figures.append(Figure(f"a month: {what}, late against early", late / early, "times", 1.05,
                              f"{early / 1024:.1f} MiB early; {days[-1][3]} incidents in all"))
    return figures
