"""What the benchmarks share: a made-up node, logs, and ways to measure a process."""
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests" / "e2e"))
import browser  # noqa: E402
import chat  # noqa: E402
import fleet  # noqa: E402
import harness  # noqa: E402
import kube  # noqa: E402
import real_smi  # noqa: E402

# The tests' harness has no type annotations.
tests: Any = harness
browsers: Any = browser
chats: Any = chat
servers: Any = fleet
cluster: Any = kube
real_nvidia_smi: Any = real_smi


@dataclass
class Figure:
    what: str
    value: float
    unit: str
    goal: float | None = None  # at most
    baseline: str = ""

    def holds(self) -> bool:
        return self.goal is None or self.value <= self.goal


def install(folder: Path) -> Path:
    """Resident memory depends on how the file entered the page cache, so measure a copy, as users run."""
    return Path(shutil.copy(tests.PROGRAM, folder / "gpuwitness"))


def make_log(path: Path, *flags: str) -> dict[str, Any]:
    """Writes a log and gives its exact counts."""
    with path.open("wb") as log:
        made = subprocess.run([sys.executable, ROOT / "tests/tools/make_kernel_log.py", *flags], stdout=log,
                              stderr=subprocess.PIPE, check=True)
    counts: dict[str, Any] = json.loads(made.stderr)
    return counts


def run_for_cpu(*argv: object) -> tuple[float, bytes]:
    """User and system seconds, and the output."""
    with subprocess.Popen([str(word) for word in argv], stdout=subprocess.PIPE, env={"LC_ALL": "C"}) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, output


def cpu_seconds(pid: int) -> float:
    """Of all threads, without children, to the nanosecond."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
