import json
from pathlib import Path

from .common import Figure, make_log, run_for_cpu

ROUNDS = 9


def against_grep(program: Path, log: Path, megabytes: int, xid_every: int) -> tuple[float, float]:
    """The best CPU time of each, taken in turns."""
    want = make_log(log, f"--megabytes={megabytes}", f"--xid-every={xid_every}")
    ours, greps = [], []
    for _ in range(ROUNDS):
        seconds, output = run_for_cpu(program, "scan", "--json", log)
        result = json.loads(output)
        assert (result["lines"], sum(one["count"] for one in result["findings"])) == (want["lines"], want["xid_lines"])
        ours.append(seconds)
        greps.append(run_for_cpu("grep", "-c", "NVRM: Xid", log)[0])
    return min(ours), min(greps)


def measure(program: Path, folder: Path) -> list[Figure]:
    log = folder / "kern.log"
    figures = []
    for xid_every in (100, 10000):
        ours, grep = against_grep(program, log, 200, xid_every)
        figures.append(Figure(f"scan of 200 MB, an Xid in {xid_every} lines: CPU", ours / grep, "x grep", 1.5,
                              f"{ours * 1000:.0f} ms against {grep * 1000:.0f} ms"))
    small = against_grep(program, log, 20, 10000)[0]
    return [*figures, Figure("scan of 200 MB against 20 MB: CPU", ours / small, "x", 12, "10 x the size")]
