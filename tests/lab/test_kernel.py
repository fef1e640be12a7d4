"""Boots a real kernel twice and runs guest_steps.py in it. Each of its steps is a test here."""
from pathlib import Path

import pytest

from guest_steps import BOOTS
from steps import PYTHON, results_of

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    disk = tmp_path_factory.mktemp("lab") / "state.img"
    return results_of(HERE / "guest.sh", "--disk", disk, "--timeout", "1200", *PYTHON, HERE / "guest_steps.py")


@pytest.mark.parametrize("step", [step.__name__ for boot in BOOTS for step in boot])
def test_on_a_real_kernel(results, step):
    assert results.get(step, "it did not run") == "passed"
