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

PURE_MODULES = {"base", "model", "catalog", "health"}
IMPURE = re.compile(r"#include <(unistd\.h|fcntl\.h|fstream|iostream|cstdio|filesystem|thread|sys/)|_clock::now\(")


def files(*patterns: str) -> list[Path]:
    folders = ("src", "tests", "cmake", "scripts", "bench")
    return sorted(path for folder in folders for pattern in patterns for path in (ROOT / folder).rglob(pattern))


@functools.cache
def includes(path: Path) -> list[Path]:
    names = re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE)
    names = [re.sub(r"(\.grpc)?\.pb\.h$", ".proto", name) for name in names]  # what they are generated from
    return [found for name in names for found in (ROOT / "src" / name, path.parent / name) if found.is_file()]


def read_modules() -> dict[str, set[str]]:
    """The folder of each module in CMakeLists.txt, with the folders of all that it depends on."""
    rows = [row.split() for row in re.findall(r"^module\(([^)]+)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)]
    folders = {"gw_" + Path(row[0]).name: row[0] for row in rows}
    modules: dict[str, set[str]] = {}
    for folder, *libraries in rows:  # a module stands below those that it uses, so there is no cycle
        modules[folder] = {folder}.union(*(modules[folders[name]] for name in libraries if name in folders))
    return modules


def check_modules() -> bool:
    modules = read_modules()

    def module_of(path: Path) -> str:
        return next(folder for folder in modules if path.is_relative_to(ROOT / "src" / folder))

    problems = []
    for path in sorted((ROOT / "src").rglob("*.[ch]*")):
        module = module_of(path)
        text = path.read_text()
        for other in map(module_of, includes(path)):
            if other not in modules[module]:
                problems.append(f"{path}: {module} may not include from {other}; see CMakeLists.txt")
        impure = IMPURE.search(text)
        if impure and module in PURE_MODULES:
            problems.append(f"{path}: {module} does no I/O and reads no clock, but has '{impure[0]}'")
        # gpud's and DCGM's names for our kinds are a translation, and no decision.
        is_output = module.startswith(("outputs/", "alerting", "cli")) and module != "outputs/compat"
        if is_output and re.search(r"\bKind::k", text):
            problems.append(f"{path}: an output names a kind; let the report or the table of kinds decide")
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
        digest.update(str(part.relative_to(ROOT)).encode() + part.read_bytes().replace(bytes(ROOT), b""))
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


def is_ours(path: Path) -> bool:
    """Whether it is a source file, or the unit that CMake made of a folder of them."""
    is_unit = path.parent.name == "Unity" and path.parent.parent.name.startswith("gw_")
    return is_unit or not path.is_relative_to(ROOT / "build")


def check_tidy() -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy-19", "--version"], text=True) + (ROOT / ".clang-tidy").read_text()
    commands = json.loads((ROOT / "build" / "compile_commands.json").read_text())
    commands = [entry for entry in commands if is_ours(Path(entry["file"]))]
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
        "modules": check_modules(),
        "shellcheck": run("shellcheck", "dev", ".ci/run", *files("*.sh"),
                          *(path for path in (ROOT / "deploy/slurm").iterdir() if not path.suffix),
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
