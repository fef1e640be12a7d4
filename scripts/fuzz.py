"""fuzz.py SECONDS [TARGET...]: runs libFuzzer on each target of tests/fuzz/targets.cc for that long."""
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEEDS = ROOT / "tests/fuzz/corpus"
WORK = ROOT / "build/fuzz"


def write_dictionary() -> Path:
    """The plain words of the source's strings, which no mutation would hit upon."""
    text = "".join(path.read_text() for path in ROOT.glob("src/**/*.[ch]*"))
    words = sorted(set(re.findall(r'"([ !#-\[\]-z]{2,40})"', text)))
    (WORK / "words.dict").write_text("".join(f'"{word}"\n' for word in words))
    return WORK / "words.dict"


def fuzz(target: str, seconds: str, dictionary: Path) -> bool:
    grown = WORK / "corpus" / target
    grown.mkdir(parents=True, exist_ok=True)
    done = subprocess.run([WORK / "fuzzer", grown, SEEDS / target, f"-max_total_time={seconds}", "-timeout=10",
                           "-max_len=16384", "-rss_limit_mb=2048", f"-dict={dictionary}", "-close_fd_mask=2",
                           f"-artifact_prefix={SEEDS / target}/"],
                          env={**os.environ, "FUZZ_TARGET": target}, stderr=subprocess.PIPE, errors="replace")
    lines = done.stderr.splitlines()
    progress = [number for number, line in enumerate(lines) if re.match(r"#\d+\t", line)] or [0]
    if done.returncode == 0:
        print(f"{target}: no fault in", lines[progress[-1]].lstrip("#").split("\t")[0], "inputs", flush=True)
    else:
        print(f"{target}: FAULT; its input is now a test", *lines[progress[-1]:][:40], sep="\n  ", flush=True)
    return done.returncode == 0


def main(seconds: str = "60", *targets: str) -> int:
    known = sorted(path.name for path in SEEDS.iterdir())
    if not seconds.isdigit() or not set(targets) <= set(known):
        sys.exit(f"usage: ./dev fuzz [SECONDS [TARGET...]], with targets from {', '.join(known)}")
    dictionary = write_dictionary()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(lambda target: fuzz(target, seconds, dictionary), targets or known))) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
