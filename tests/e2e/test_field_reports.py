"""The published reports give their labelled result."""
import json
import re

import pytest

from conftest import shared_files
from harness import gpuwitness


@pytest.mark.parametrize("label", shared_files("field-reports/*.json"))
def test_a_report(label):
    want = json.loads(label.read_text())
    log, = (path for path in label.parent.glob(label.stem + ".*") if path != label)
    found = json.loads(gpuwitness("scan", "--json", log).stdout)
    findings = found["findings"]
    assert found["verdict"] in [want["verdict"], *want.get("also_fair", [])]
    if "findings" in want:
        assert sorted((one["kind"], one["code"], one["pci"]) for one in findings) == sorted(
            (one["kind"], one["code"], one["pci"]) for one in want["findings"])
    assert set(want.get("pci", [])) <= {one["pci"] for one in findings}
    assert re.search(want.get("mentions", ""), " ".join(one["summary"] + one["remedy"] for one in findings))
    assert set(want.get("hosts", [])) <= {one["host"] for one in findings if one["class"] == "fatal"}
    if cause := want.get("first_cause"):
        assert cause.items() <= found["first_cause"].items()
        assert f"First cause: Xid {cause['code']} on GPU {cause['pci']}" in gpuwitness("scan", log).stdout
