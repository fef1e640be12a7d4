"""A lab is slow to start, so one run holds many steps. This carries their results out to pytest."""
import json
import subprocess
import traceback

from harness import ROOT

PYTHON = ["env", "PYTHONPATH=tests/e2e", "PYTHONDONTWRITEBYTECODE=1", "/usr/bin/python3", "-u"]


def take(steps, *arguments):
    """Inside the lab."""
    for step in steps:
        try:
            step(*arguments)
            result = "passed"
        except Exception:
            result = traceback.format_exc()
        print("STEP", json.dumps([step.__name__, result]))


def results_of(*command):
    """Outside it: "passed" or a traceback, by step."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return dict(json.loads(line[5:]) for line in done.stdout.splitlines() if line.startswith("STEP "))
