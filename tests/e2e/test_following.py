"""The kernel log as a followed file, a pipe and the journal. The device itself is tested in the lab."""
import gzip
import json
import os
import shutil
import signal

import pytest

from harness import SANITIZED, pci, replace, wait_for, xid


def rotate_by_rename(node):
    node.log.rename(f"{node.log}.1")
    node.log.touch()


def rotate_by_copy(node):
    shutil.copy(node.log, f"{node.log}.1")
    os.truncate(node.log, 0)


def rotate_and_pack(node):
    replace(node.log.with_name("kern.log.1.gz"), gzip.compress(node.log.read_bytes()))
    replace(node.log, "")


@pytest.mark.parametrize("rotate", [rotate_by_rename, rotate_by_copy, rotate_and_pack])
@pytest.mark.parametrize("agent_is", ["running", "slow", "down"])
def test_rotation_loses_nothing_and_repeats_nothing(node, rotate, agent_is):
    agent = node.start()
    node.print(xid(1, 119))
    wait_for(agent.incidents)
    if agent_is == "down":
        agent.stop()
    elif agent_is == "slow":
        agent.process.send_signal(signal.SIGSTOP)
    node.print(xid(1, 119))
    rotate(node)
    node.print(*[xid(1, 119)] * 5)  # longer than the old file, so that its size gives nothing away
    if agent_is == "down":
        agent = node.start()
    agent.process.send_signal(signal.SIGCONT)
    agent.sync()
    assert [one["count"] for one in agent.incidents()] == [7]


def test_rotation_by_copy_in_the_middle_of_a_read_loses_nothing(node):
    agent, lines = node.start(), 5000 if SANITIZED else 50000
    node.print(*[xid(1, 13)] * lines)
    wait_for(lambda: agent.events(code="13"), pause=0)
    agent.process.send_signal(signal.SIGSTOP)
    rotate_by_copy(node)
    node.print(*[xid(1, 31)] * (lines + 1000))
    agent.process.send_signal(signal.SIGCONT)
    agent.sync()
    assert (agent.events(code="13"), agent.events(code="31")) == (lines, lines + 1000)


def test_two_rotations_while_the_agent_is_down_lose_nothing(node):
    node.start().stop()
    os.utime(node.log, (1, 1))
    node.log.rename(f"{node.log}.2")
    node.print(xid(1, 119))
    rotate_by_rename(node)
    agent = node.start()
    agent.sync()
    assert [one["count"] for one in agent.incidents()] == [1]


def test_a_file_that_is_written_again_brings_nothing_back(node):
    node.print(*["usb 1-1: new device"] * 20, xid(1, 119))
    agent = node.start()
    agent.ask("set-healthy", "--all")
    text = node.log.read_bytes()
    os.truncate(node.log, 0)
    agent.observe()
    node.append(text)
    agent.sync()
    assert agent.incidents() == [] and agent.events(code="119") == 1


def test_earlier_boots_are_history_in_a_file_that_was_empty_at_first(node):
    os.truncate(node.log, 0)
    agent = node.start()
    node.append(xid(1, 79) + "\n-- Reboot --\n")
    agent.sync()
    assert agent.incidents() == [] and agent.events(code="79") == 1


def test_a_file_untouched_since_the_boot_holds_only_history(node):
    node.start().stop()
    node.print(xid(1, 119))
    os.utime(node.log, (1, 1))
    node.new_boot_id()
    assert node.start().report()["health"] == "healthy"


def test_the_renamed_file_is_read_until_the_writer_moves_on(node):
    agent = node.start()
    with node.log.open("a", buffering=1) as writer:
        rotate_by_rename(node)
        agent.observe()
        writer.write(xid(1, 119) + "\n")
        wait_for(agent.incidents)
    agent.sync()
    assert agent.events(code="119") == 1


def test_the_same_line_in_a_new_file_is_a_new_event(node):
    replace(node.log, xid(1, 119) + "\n")
    agent = node.start()
    rotate_by_rename(node)
    node.append(xid(1, 119) + "\n")
    wait_for(lambda: agent.events(code="119") == 2)


def test_a_file_replaced_by_its_copy_brings_nothing_back(node):
    node.print(xid(1, 119))
    agent = node.start()
    agent.ask("set-healthy", "--all")
    replace(node.log, node.log.read_bytes())
    agent.sync()
    assert agent.incidents() == []


def test_a_half_written_line_waits_for_its_end(node):
    agent = node.start()
    head, tail = xid(1, 119).split("119")
    node.append(head + "11")
    agent.observe()
    agent.kill()
    agent = node.start()
    node.append("9" + tail + "\n")
    agent.sync()
    assert [(one["code"], one["count"]) for one in agent.incidents()] == [(119, 1)]
    assert agent.events(code="11") == 0


def test_a_last_line_that_never_ends_is_judged(node):
    node.append(xid(1, 79))
    agent = node.start()
    wait_for(lambda: agent.incidents(code=79))


def test_earlier_boots_are_history_that_escalates(node):
    for _ in range(2):
        node.print(xid(1, 79))
        node.reboot()
    agent = node.start()
    assert agent.report()["health"] == "healthy"
    node.print(xid(1, 79))
    assert wait_for(agent.incidents)[0]["action"] == "inspect_hardware"


def test_a_boot_read_partly_as_history_counts_once(node):
    agent = node.start()
    node.print(xid(1, 79))
    wait_for(agent.incidents)
    agent.stop()
    node.print(xid(1, 79))
    node.reboot()
    agent = node.start()
    wait_for(agent.closed)
    node.print(xid(1, 79))
    assert wait_for(agent.incidents)[0]["action"] == "reboot"


def test_a_new_boot_id_does_not_reread_the_file(node):
    agent = node.start()
    node.print(xid(1, 119))
    wait_for(agent.incidents)
    agent.stop()
    node.new_boot_id()
    agent = node.start()
    wait_for(lambda: agent.closed(closed_by="reboot"))
    assert agent.events(code="119") == 1


def test_a_boot_marker_alone_closes_nothing(node):
    agent = node.start()
    node.print(xid(1, 119))
    node.append("-- Reboot --\n")
    agent.sync()
    agent.observe()
    assert agent.out_of_service() == [pci(1)]


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: data.decode().encode("utf-16")], ids=["gzip", "utf-16"])
def test_a_packed_file_is_read_once(node, pack):
    node.print(xid(1, 119))
    replace(node.log, pack(node.log.read_bytes()))
    node.start().stop()
    assert [one["count"] for one in node.start().incidents()] == [1]


def test_a_file_with_a_byte_order_mark_is_followed_and_resumed(node):
    replace(node.log, f"\ufeff{xid(1, 119)}\n")
    agent = node.start()
    node.print(xid(2, 119))
    wait_for(lambda: len(agent.incidents()) == 2)
    agent.stop()
    assert [one["count"] for one in node.start().incidents()] == [1, 1]


@pytest.mark.parametrize("data, cause", [
    (f"[    1.000000] {xid(1, 119)}\n".encode("utf-16-le"), "save it as UTF-8"),
    (f"[    1.000000] usb 1-1: new device\n\ufeff[    2.000000] {xid(1, 119)}\n".encode(), "a shape that no"),
], ids=["utf-16 without a mark", "a mark in the middle"])
def test_a_file_that_cannot_be_decoded_is_not_healthy(node, data, cause):
    replace(node.log, data)
    blind, = node.start().incidents(kind="blind")
    assert cause in blind["evidence"]


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: replace(path, b"\x7fELF\n" * 100)], ids=["gone", "binary"])
def test_an_unreadable_log_is_an_incident_until_it_is_back(node, spoil):
    agent = node.start()
    spoil(node.log)
    blind, = wait_for(lambda: agent.incidents(kind="blind"))
    assert str(node.log) in blind["evidence"]
    assert agent.metric("gpuwitness_node_health") == 2 and agent.metric("gpuwitness_gpu_health") is None
    assert agent.metric("gpuwitness_source_up", source="kernel_log") == 0 and agent.out_of_service() == []
    replace(node.log, "usb 1-1: new device\n")
    wait_for(lambda: agent.report()["health"] == "healthy")


def test_a_device_that_is_not_the_log_is_blindness(node):
    assert node.start("--kernel-log", "/dev/null").incidents(kind="blind")


def test_a_pipe_is_read(node):
    node.log.unlink()
    os.mkfifo(node.log)
    agent = node.start()
    node.append(f"4,1,1,-;{xid(1, 119)}\n")
    node.append(f"12,2,2,-;{xid(2, 119)}\n")
    wait_for(lambda: [one["drill"] for one in agent.incidents()] == [False, True])


JOURNALCTL = """#!/bin/bash
[[ $* == *--follow* ]] || exec tail -n 1 "$0.json"
[[ $* =~ --after-cursor=i=([0-9]+) ]]
exec tail -n +$((${BASH_REMATCH[1]:-0} + 1)) -s 0.1 -f "$0.json"
"""


def test_the_journal_resumes_at_its_cursor(node):
    program, journal = node.folder / "bin/journalctl", node.folder / "bin/journalctl.json"
    replace(program, JOURNALCTL)
    program.chmod(0o755)
    node.env["PATH"] = f"{program.parent}:{node.env['PATH']}"
    journal.touch()

    def log(message, facility="0"):
        number = len(journal.read_text().splitlines()) + 1
        with journal.open("a") as file:
            file.write(json.dumps({"__CURSOR": f"i={number};", "_TRANSPORT": "kernel", "SYSLOG_FACILITY": facility,
                                   "MESSAGE": message}) + "\n")

    agent = node.start("--kernel-log", "journal")
    assert "no kernel messages" in agent.incidents(kind="blind")[0]["evidence"]
    log(xid(1, 119))
    wait_for(lambda: [one["code"] for one in agent.incidents()] == [119])
    agent.stop()
    log(xid(1, 119))
    agent = node.start("--kernel-log", "journal")
    log(xid(2, 79), facility="1")
    wait_for(lambda: agent.incidents(drill=True))
    assert agent.incidents(code=119)[0]["count"] == 2
