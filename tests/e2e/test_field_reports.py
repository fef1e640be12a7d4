"""The published reports that are one machine's kernel log give their labelled result."""
import json
import re

import pytest

from conftest import shared_files
from harness import gpuwitness

# These hold nvidia-smi's or another program's output, several machines, or are in a container that scan does not read.
NO_KERNEL_LOG = ("bug-report-", "fm-", "smi-", "quiet-smi-", "job-log-", "hosts-", "export-zip", "journal-binary-")


@pytest.mark.parametrize("label", [one for one in shared_files("field-reports/*.json")
                                   if not one.id.startswith(NO_KERNEL_LOG)])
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
    if cause := want.get("first_cause"):
        assert f"First cause: Xid {cause['code']} on GPU {cause['pci']}" in gpuwitness("scan", log).stdout
