import gzip
import json
import os
import subprocess
import time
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
    for xid_every, goal in ((100, 1.5), (10000, 1.0)):
        ours, grep = against_grep(program, log, 200, xid_every)
        figures.append(Figure(f"scan of 200 MB, an Xid in {xid_every} lines: CPU", ours / grep, "x grep", goal,
                              f"{ours * 1000:.0f} ms against {grep * 1000:.0f} ms"))
    small = against_grep(program, log, 20, 10000)[0]
    return [*figures, Figure("scan of 200 MB against 20 MB: CPU", ours / small, "x", 12, "10 x the size")]


def save_hosts(folder: Path, log: bytes, count: int) -> list[Path]:
    """Each file is a gzip member with its host's own first lines, and one with the lines that all share."""
    folder.mkdir()
    shared = gzip.compress(log, 6)
    files = [folder / f"gpu-{number:04}.log.gz" for number in range(count)]
    for file in files:
        file.write_bytes(gzip.compress(f"[    0.000000] Linux version 6.8.0 on {file.name}\n".encode()) + shared)
    return files


def run_for_wall(argv: list[object], stdin: bytes = b"") -> tuple[float, int, bytes]:
    """Seconds, peak resident KiB, and the output."""
    start = time.monotonic()
    done = subprocess.run(["/usr/bin/time", "-qf", "%M", *map(str, argv)], input=stdin, capture_output=True,
                          env={"LC_ALL": "C", "PATH": os.defpath})
    return time.monotonic() - start, int(done.stderr.split()[-1]), done.stdout


def fleet(program: Path, folder: Path) -> list[Figure]:
    want = make_log(folder / "log", "--megabytes=2", "--xid-every=10000", "--format=dmesg")
    log = (folder / "log").read_bytes()

    def scan(hosts: Path, count: int) -> tuple[float, int]:
        seconds, peak, output = run_for_wall([program, "scan", "--json", hosts])
        result = json.loads(output)
        assert len(result["hosts"]) == count
        assert sum(one["count"] for one in result["findings"]) == count * want["xid_lines"]
        return seconds, peak

    names = "\n".join(map(str, save_hosts(folder / "few", log, 500))).encode()
    zgrep: list[object] = ["xargs", "-P", len(os.sched_getaffinity(0)), "-n", 1, "zgrep", "-c", "NVRM: Xid"]
    turns = [(scan(folder / "few", 500)[0], run_for_wall(zgrep, names)[0]) for _ in range(3)]
    ours, theirs = (min(times) for times in zip(*turns))
    save_hosts(folder / "many", log, 5000)
    many, peak = min(scan(folder / "many", 5000) for _ in range(2))
    return [Figure("scan of 500 hosts' gzipped 2 MB: wall time", ours / theirs, "x zgrep", 0.35,
                   f"{ours:.2f} s against {theirs:.2f} s"),
            Figure("scan of 5,000 hosts against 500: wall time", many / ours, "x", 11, f"{many:.1f} s"),
            Figure("scan of 5,000 hosts: peak memory", peak / 1024, "MiB", 100)]
