"""The terminal says each thing once, and in words."""
import re

import pytest

from harness import gpuwitness, wait_for, xid


def test_a_reboot_is_one_row_and_no_output_has_an_internal_name(node):
    agent = node.start()
    node.print(xid(7, 119), xid(2, 95), "NVRM: GPU 0000:21:00.0: GPU has fallen off the bus.")
    node.driver(set={str(gpu): {"power.limit": "300.00", "clocks_throttle_reasons.active": "0x0000000000000004"}
                     for gpu in range(8)})
    wait_for(lambda: len(agent.incidents()) == 3 and agent.history()["changes"])
    said = agent.ask("status").stdout + node.run("doctor").stdout
    node.reboot()
    agent = node.start()
    wait_for(lambda: len(agent.closed()) == 3)
    node.driver(fail="driver_not_loaded")
    agent.observe(4)
    history = agent.ask("history").stdout
    assert history.count("the node rebooted") == history.count("power limit (W)") == 1
    said += history + agent.ask("status").stdout + agent.ask("explain", "--gpu", "7").stdout
    assert [word for word in re.findall(r"\b[a-z]+_[a-z_]+\b", said) if word not in ("open_files", "stuck_processes",
                                                                                     "fabric_manager")] == []
    assert "fell off the bus on GPU 1" in said and gpuwitness("explain", *"fell off the bus".split()).returncode == 0


def test_a_fault_that_all_gpus_share_is_one_paragraph(node):
    node.driver(set={str(gpu): {"remapped_rows.pending": "Yes", "power.limit": "300.00"} for gpu in range(8)})
    agent = node.start()
    wait_for(lambda: len(agent.incidents()) == 8)
    status, doctor = agent.ask("status").stdout, node.run("doctor").stdout
    for said in (status, doctor):
        assert said.count("A faulty memory row") == 1 and "GPU memory fault on all 8 GPUs" in said
    assert all(incident["id"] in status for incident in agent.incidents()) and doctor.count("power limit 300 W") == 1


def test_the_help_groups_the_commands_by_task():
    groups = re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", gpuwitness("--help").stdout)
    assert [heading for heading, _ in groups][:2] == ["Find out what is wrong", "Handle a fault"]
    assert groups[0][1].split()[0] == "status" and max(rows.count("\n") for _, rows in groups) <= 7


@pytest.mark.parametrize("argv, hint", [
    (["stauts"], "did you mean 'status'"), (["histroy"], "did you mean 'history'"), (["healthy"], "'set-healthy'"),
    (["banana"], "--help lists them"), (["list"], "--help lists them"), (["ps"], "--help lists them"),
    (["status", "--jsno"], "did you mean --json"), (["status", "--banana"], "status --help")])
def test_only_a_close_word_gets_a_suggestion(argv, hint):
    done = gpuwitness(*argv)
    assert done.returncode == 64 and hint in done.stderr
