"""Early warnings, one card's record, and the bundle for a repair ticket."""
import json
import tarfile

import pytest

from harness import gpuwitness, pci, replace, wait_for, xid
from kube import uuid


def members(path):
    with tarfile.open(path) as archive:
        return {one.name.removeprefix("gpuwitness/"): archive.extractfile(one).read().decode() for one in archive}


def test_the_policy_sets_the_thresholds_of_wear(node):
    replace(node.folder / "policy.yaml", "wear:\n  corrected_ecc: {count: 10, within: 1h}\n  remapped_rows: off\n")
    agent = node.start("--policy", node.folder / "policy.yaml")
    node.driver(set={"2": {"ecc.errors.corrected.aggregate.total": "10"}, "3": {"remapped_rows.correctable": "50"}})
    agent.observe()
    incident, = agent.incidents()
    assert (incident["kind"], incident["index"], incident["severity"]) == ("wear", 2, "degraded")
    assert incident["evidence"] == "10 memory errors were corrected within 1h; the limit is 10"


@pytest.mark.parametrize("text, words", [("wear: {failure: off}", "did you mean 'failures'"),
                                         ("wear: {failures: {count: 0}}", "above zero"),
                                         ("wear: {failures: 3}", "takes off")])
def test_a_wrong_policy_of_wear(tmp_path, text, words):
    replace(tmp_path / "policy.yaml", text)
    assert words in gpuwitness("explain", "119", "--policy", tmp_path / "policy.yaml").stderr


def test_a_cards_record_follows_it_through_slots_and_out_of_the_node(node):
    def identity(gpu):
        return {"uuid": uuid(gpu), "serial": str(1650000000000 + gpu)}
    agent = node.start()
    node.print(xid(7, 119), xid(0, 31))
    wait_for(lambda: agent.events(code="31"))
    agent.ask("set-healthy", "--gpu", "7", "--note", "reseated", env={"SUDO_USER": "oncall"})
    node.reboot()
    node.driver(set={"0": identity(7), "7": identity(0)})
    agent = node.start()
    node.print(xid(0, 79), xid(7, 120))
    wait_for(lambda: len(agent.incidents()) == 2)
    node.reboot()
    node.driver(set={"0": identity(9), "7": identity(0)})
    agent = node.start()
    wait_for(lambda: not agent.incidents())

    for selector in identity(7).values():
        record = json.loads(agent.ask("history", "--gpu", selector, "--json").stdout)
        assert [place["pci"] for place in record["cards"][0]["places"]] == [pci(7), pci(0)]
        assert [(one["code"], one["closed_by"], one["by"]) for one in record["incidents"]] == [
            (119, "operator", "oncall"), (79, "replaced", None)]
        assert [one["code"] for one in record["events"]] == [119, 79]
    assert "oncall ran set-healthy" in agent.ask("history", "--gpu", uuid(7)).stdout
    assert "No incidents" in agent.ask("history", "--gpu", "0").stdout
    assert agent.ask("history", "--gpu", "123").returncode == 1


def test_a_bundle_holds_the_evidence_and_no_secret(node):
    node.env["GPUWITNESS_NOTIFY"] = "webhook=http://127.0.0.1:1/s3cret"
    node.driver(apps={"7": [{"pid": 6, "process_name": "/bin/serve --pass s3cret", "used_gpu_memory": 1}]})
    agent = node.start()
    node.print("far away", *(f"eth0: line {i}" for i in range(30)), "Kernel command line: ro luks=s3cret",
               'Unknown kernel command line parameters "rootpw=s3cret"', "systemd[1]: Started --auth s3cret",
               "CIFS: mounting with password=s3cret", xid(7, 119), "NVRM: the stack follows", xid(3, 63))
    wait_for(lambda: len(agent.incidents()) == 2)
    agent.ask("set-healthy", "--gpu", "3", "--note", "see https://me:s3cret@tickets.example/1?key=s3cret")
    for number, text in enumerate(["Authorization: Basic s3cret", "token: Bearer s3cret", 'password="a s3cret"',
                                   "pwd=s3cret", "key=s3cret"]):
        agent.ask("notice", "--id", f"https://u:s3cret@h/{number}", "--text", text)
    assert node.run("bundle", "--state-dir", node.state, "--output", node.folder / "b.tar.gz").returncode == 0
    files = members(node.folder / "b.tar.gz")
    assert set(files) == {"summary.txt", "report.json", "history.json", "snapshot.json", "kernel-lines.txt",
                          "nvidia-smi-q.txt"}
    assert "s3cret" not in "".join(files.values())
    for words in (uuid(7), "1650000000007", "590.48.01", "Xid 119 on GPU 7"):
        assert words in files["summary.txt"]
    assert all(words in files["kernel-lines.txt"] for words in ("eth0: line 29", "the stack follows", "119, pid"))
    assert "far away" not in files["kernel-lines.txt"] and "VBIOS" in files["nvidia-smi-q.txt"]
    assert len(json.loads(files["history.json"])["incidents"]) == 7
    assert gpuwitness("scan", node.folder / "b.tar.gz").returncode == 2


def test_a_bundle_finishes_without_an_agent_while_the_driver_hangs(node):
    node.driver(hang=True)
    node.print(xid(7, 119))
    done = node.run("bundle", "--state-dir", node.state, "--probe-timeout", "500ms",
                    "--output", node.folder / "b.tar.gz")
    summary = members(node.folder / "b.tar.gz")["summary.txt"]
    assert done.returncode == 0 and "Xid 119" in summary and "Left out: nvidia-smi-q.txt" in summary
    assert node.run("bundle").returncode == 64
