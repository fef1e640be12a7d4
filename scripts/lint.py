"""Every static check. clang-tidy's verdicts are cached by the content of a file and of all that it includes."""
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuwitness" / "tidy"
TIDY_COMMANDS = ROOT / "build" / "tidy"

# The build's flags are for g++, and libstdc++ 12 calls its own deprecated functions in stable_sort.
TIDY_FLAGS = ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-deprecated-declarations"]

# What each room may include besides itself. See docs/architecture.md.
SOURCES_AND_VIEWS = {"kernel", "hardware", "ledger", "api", "outlet", "kube", "slurm", "notice"}
ROOMS: dict[str, set[str]] = {
    "core": set(),
    "catalog": {"core"},
    "health": {"core", "catalog"},
    "os": {"core"},
    **{room: {"core", "os"} for room in SOURCES_AND_VIEWS},
    "api": {"core", "catalog", "os"},
    **{room: {"core", "os", "outlet"} for room in ("kube", "slurm", "notice")},
    "remediate": {"core", "os", "kube", "api"},
    "notify": {"core", "catalog", "os"},
    "agent": {"core", "catalog", "health", "os", "notify"} | SOURCES_AND_VIEWS,
    "gateway": {"core", "catalog", "os", "notify", "api"},
    "cli": {"core", "catalog", "health", "os", "notify", "agent", "gateway", "remediate"} | SOURCES_AND_VIEWS,
}
PURE_ROOMS = {"core", "catalog", "health"}
IMPURE = re.compile(r"#include <(unistd\.h|fcntl\.h|fstream|iostream|cstdio|filesystem|thread|sys/)|_clock::now\(")


def files(*patterns: str) -> list[Path]:
    folders = ("src", "tests", "cmake", "scripts", "bench")
    return sorted(path for folder in folders for pattern in patterns for path in (ROOT / folder).rglob(pattern))


@functools.cache
def includes(path: Path) -> list[Path]:
    names = re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE)
    names = [re.sub(r"(\.grpc)?\.pb\.h$", ".proto", name) for name in names]  # what they are generated from
    return [found for name in names for found in (ROOT / "src" / name, path.parent / name) if found.is_file()]


def check_rooms() -> bool:
    problems = []
    for path in sorted((ROOT / "src").rglob("*.[ch]*")):
        room = path.relative_to(ROOT / "src").parts[0]
        for other in includes(path):
            other_room = other.relative_to(ROOT / "src").parts[0]
            if other_room != room and other_room not in ROOMS[room]:
                problems.append(f"{path}: the room {room} may not include from {other_room}")
        if room in PURE_ROOMS and (impure := IMPURE.search(path.read_text())):
            problems.append(f"{path}: the room {room} does no I/O and reads no clock, but has '{impure[0]}'")
    print(*problems, sep="\n", end="\n" if problems else "")
    return not problems


def closure(path: Path, seen: set[Path]) -> set[Path]:
    if path not in seen:
        seen.add(path)
        for other in includes(path):
            closure(other, seen)
    return seen


def tidy(path: Path, salt: str) -> bool:
    digest = hashlib.sha256(salt.replace(str(ROOT), "").encode())
    for part in sorted(closure(path, set())):
        digest.update(str(part.relative_to(ROOT)).encode() + part.read_bytes())
    passed = CACHE / digest.hexdigest()
    if passed.exists():
        return True
    done = subprocess.run(["clang-tidy-19", "--quiet", *TIDY_FLAGS, "-p", str(TIDY_COMMANDS), str(path)],
                          capture_output=True, text=True)
    if done.returncode == 0:
        passed.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def check_tidy() -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy-19", "--version"], text=True) + (ROOT / ".clang-tidy").read_text()
    commands = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    commands = [entry for entry in commands if not Path(entry["file"]).is_relative_to(ROOT / "build")]
    for entry in commands:  # clang cannot read g++'s precompiled headers
        entry["command"] = re.sub(r" -Winvalid-pch| -include \S*cmake_pch.hxx", "", entry["command"])
    TIDY_COMMANDS.mkdir(exist_ok=True)
    (TIDY_COMMANDS / "compile_commands.json").write_text(json.dumps(commands))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda entry: tidy(Path(entry["file"]), version + entry["command"]), commands)))


def run(*argv: object) -> bool:
    return subprocess.run([str(word) for word in argv], cwd=ROOT).returncode == 0


def main() -> int:
    results = {
        "clang-format": run("clang-format-19", "--dry-run", "--Werror", *files("*.cc", "*.h")),
        "rooms": check_rooms(),
        "shellcheck": run("shellcheck", "dev", ".ci/run", *files("*.sh"), *(ROOT / "deploy/slurm").iterdir(),
                          *(ROOT / "deploy/packages").glob("*.sh")),
        "eslint": run("node_modules/.bin/eslint", "src/outputs/http/page"),
        "tsc": run("node_modules/.bin/tsc"),
        "flake8": run(sys.executable, "-m", "flake8"),
        "mypy": run(sys.executable, "-m", "mypy", "--no-error-summary", "--cache-dir=build/mypy", "scripts", "bench"),
        "clang-tidy": check_tidy(),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint: {len(results) - len(failed)} passed, {len(failed)} failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
