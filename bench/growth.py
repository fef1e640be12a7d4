"""Ten times the input costs about ten times, for the inputs that could make it worse. scan.py has the plain log."""
import gzip
import json
import tarfile
from collections.abc import Callable
from pathlib import Path

from .common import ROOT, Figure, chats, cpu_seconds, run_for_cpu, servers, tests

FRAME = (ROOT / "tests/fixtures/recording-1.jsonl").read_bytes().splitlines(keepends=True)[0]
LINE: bytes = tests.xid(1, 119).encode() + b"\n"


def member(number: int) -> bytes:
    header = tarfile.TarInfo(f"log-{number}")
    header.size = len(LINE)
    return header.tobuf() + LINE.ljust(512, b"\0")


# What it is, the command, and the input at a size; the larger size is near the limit where there is one.
FILES: list[tuple[str, list[str], Callable[[int], bytes]]] = [
    ("one line of Xids", ["scan"], lambda size: LINE[:-1] * 30000 * size),
    ("an archive's files", ["scan"], lambda size: gzip.compress(b"".join(map(member, range(9000 * size))), 1)),
    ("a policy's codes", ["explain", "1", "--policy"],
     lambda size: b"xid:\n" + b"".join(b"  %d: {class: fatal}\n" % code for code in range(3000 * size))),
    ("a recording's snapshots", ["diff"], lambda size: FRAME * 300 * size),
    ("a snapshot's keys", ["diff"],
     lambda size: b"{" + b"".join(b'"%d":{},' % key for key in range(90000 * size)) + FRAME[1:]),
]


def webhook(folder: Path, size: int) -> float:
    chat = chats.Chat("webhook")
    chat.outage = chats.Refusal(404, "")  # so that sending does not count
    gateway = servers.Gateway(folder / str(size), *chat.flags)
    try:
        alerts = [{"labels": {"node": f"n{i // 8}", "pci": tests.pci(i % 8)}} for i in range(4000 * size)]
        assert gateway.request("/alertmanager", json.dumps({"alerts": alerts}).encode())[0] == 200
        tests.wait_for(lambda: gateway.metric("gpuwitness_gateway_open_cases"), timeout=120, pause=0.2)
        return cpu_seconds(gateway.process.pid)
    finally:
        gateway.close()
        chat.close()


def figure(what: str, small: float, large: float) -> Figure:
    return Figure(f"ten times {what}: CPU", large / small, "times", 15, f"{small:.3f} s and {large:.2f} s")


def measure(program: Path, folder: Path) -> list[Figure]:
    figures = []
    for what, argv, make in FILES:
        costs = []
        for size in (1, 10):
            (folder / "input").write_bytes(make(size))
            runs = [run_for_cpu(program, *argv, folder / "input") for _ in range(5)]
            assert runs[0][1], f"{what} was refused"
            costs.append(min(seconds for seconds, _ in runs))
        figures.append(figure(what, *costs))
    for size in (1, 10):
        (folder / str(size)).mkdir()
    return [*figures, figure("a webhook's alerts", webhook(folder, 1), webhook(folder, 10))]
