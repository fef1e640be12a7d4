"""Boots a real kernel twice and runs guest_steps.py in it. Each of its steps is a test here."""
import json
import subprocess
from pathlib import Path

import pytest

from guest_steps import BOOTS
from harness import ROOT

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    disk = tmp_path_factory.mktemp("lab") / "state.img"
    done = subprocess.run([HERE / "guest.sh", "--disk", disk, "--timeout", "1200", "env", "PYTHONPATH=tests/e2e",
                           "PYTHONDONTWRITEBYTECODE=1", "/usr/bin/python3", "-u", HERE / "guest_steps.py"],
                          cwd=ROOT, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return dict(json.loads(line[5:]) for line in done.stdout.splitlines() if line.startswith("STEP "))


@pytest.mark.parametrize("step", [step.__name__ for boot in BOOTS for step in boot])
def test_on_a_real_kernel(results, step):
    assert results.get(step, "it did not run") == "passed"
