"""Neither lost state nor a rollback passes for a repair."""
import json
import shutil

import pytest

from chat import Chat
from harness import open_database, pci, replace, wait_for, xid
from kube import ApiServer


@pytest.fixture
def api(keep, tmp_path):
    return keep(ApiServer(tmp_path))


def fail_and_forget(node, api, line, condition):
    node.start(*api.flags)
    node.print(line)
    wait_for(lambda: api.statuses().get(condition) == "True")
    node.stop()
    shutil.rmtree(node.state)


def wrap_the_log(node):
    replace(node.log, "[ 9000.000000] usb 1-1: new device\n")


@pytest.mark.parametrize("log_wraps", [True, False])
def test_a_condition_of_this_boot_stays_until_there_is_evidence(node, api, log_wraps):
    fail_and_forget(node, api, xid(7, 119), "GpuRebootRequired")
    if log_wraps:
        wrap_the_log(node)
    calls = len(api.calls)
    agent = node.start(*api.flags)
    wait_for(lambda: agent.out_of_service() == [pci(7)])
    agent.observe(3)
    assert "Xid 119 on GPU 7" in agent.incidents(kind="inherited")[0]["evidence"]
    assert api.statuses()["GpuRebootRequired"] == "True" and len(api.calls) > calls
    node.stop()
    assert node.start(*api.flags).out_of_service() == [pci(7)]
    node.reboot()
    agent = node.start(*api.flags)
    wait_for(lambda: api.statuses()["GpuRebootRequired"] == "False")
    assert agent.closed(kind="inherited", closed_by="reboot") and agent.out_of_service() == []


def test_a_reboot_ends_it_even_without_the_ledger(node, api):
    fail_and_forget(node, api, xid(7, 119), "GpuRebootRequired")
    node.reboot()
    agent = node.start(*api.flags)
    wait_for(lambda: api.statuses()["GpuRebootRequired"] == "False")
    assert agent.history()["incidents"] == []


def test_no_reboot_ends_a_need_for_inspection(node, api):
    fail_and_forget(node, api, xid(2, 64), "GpuInspectionRequired")
    node.reboot()
    agent = node.start(*api.flags)
    incident, = wait_for(agent.incidents)
    assert agent.out_of_service() == [pci(2)] and api.statuses()["GpuInspectionRequired"] == "True"
    assert agent.ask(*incident["remedy"].split("gpuwitness ")[1].split()).returncode == 0
    wait_for(lambda: api.statuses()["GpuInspectionRequired"] == "False")


def test_a_ledger_that_knows_of_the_repair_inherits_nothing(node, api):
    node.start(*api.flags)
    node.print(xid(7, 119))
    wait_for(lambda: api.statuses().get("GpuRebootRequired") == "True")
    node.stop()
    node.start().ask("set-healthy", "--all")
    node.stop()
    agent = node.start(*api.flags)
    wait_for(lambda: api.statuses()["GpuRebootRequired"] == "False")
    assert agent.incidents() == []


def test_a_lost_ledger_is_no_clean_bill_of_health(node):
    agent = node.start()
    node.print(xid(7, 79))
    wait_for(agent.out_of_service)
    agent.stop()
    for file in node.state.glob("ledger.db*"):
        file.unlink()
    wrap_the_log(node)
    node.start()
    node.reboot()
    agent = node.start()
    incident, = agent.incidents()
    assert (incident["reason"], agent.report()["health"]) == ("ledger_lost", "degraded")
    assert agent.ask("set-healthy", "--incident", incident["id"]).stderr == "" and agent.incidents() == []


def test_another_copy_of_the_log_reopens_nothing(node):
    agent = node.start()
    node.print(xid(1, 119))
    wait_for(agent.incidents)
    agent.ask("set-healthy", "--all")
    agent.stop()
    other = node.folder / "syslog"
    other.write_text("".join(f"Mar  3 06:20:04 gpu-17 kernel: {line}" for line in node.log.open()))
    node.log = other
    agent = node.start()
    assert agent.incidents() == [] and agent.events(code="119") == 1
    node.print(xid(1, 119))
    wait_for(agent.out_of_service)


def rename(path, table, old, new):
    """As a later release would have written it."""
    with open_database(path) as database:
        for key, body in database.execute(f"SELECT * FROM {table}").fetchall():
            if old in body:
                row = json.loads(body.replace(old, new))
                row.pop("checksum", None)
                database.execute(f"UPDATE {table} SET body = ? WHERE body = ?", [json.dumps(row), body])


@pytest.mark.parametrize("file, table", [("ledger.db", "current"), ("outbox.db", "items")])
def test_an_unknown_name_is_no_damage(node, keep, file, table):
    chat = keep(Chat("webhook"))
    node.start(*chat.flags)
    node.print(xid(1, 64))
    wait_for(chat.cards)
    node.stop()
    rename(node.state / file, table, '"kind":"xid"', '"kind":"from_the_future"')
    before = (node.state / file).read_bytes()
    done = node.run("run", "--state-dir", node.state, "--listen", "127.0.0.1:0", *chat.flags)
    assert done.returncode == 1 and "a later release wrote it" in done.stderr and "from_the_future" in done.stderr
    assert (node.state / file).read_bytes() == before and not list(node.state.glob("*damaged*"))


def test_an_unknown_name_in_the_past_costs_only_that_row(node):
    agent = node.start()
    node.print(xid(1, 64), "nfs: server a not responding")
    wait_for(lambda: len(agent.incidents()) == 2)
    agent.stop()
    rename(node.state / "ledger.db", "events", '"nfs"', '"from_the_future"')
    agent = node.start()
    assert [one["code"] for one in agent.history()["events"]] == [64] and agent.out_of_service() == [pci(1)]
    assert not list(node.state.glob("*damaged*"))


def test_kured_reboots_for_a_fault_from_before_the_agents_start(node):
    node.start()
    node.reboot()
    node.print(xid(1, 79))
    node.uptime += 40
    node.print("usb 1-1: new device")
    node.driver(lost=[1])
    agent = node.start()
    assert agent.ask("status", "--caller", "kured").returncode == 0
    wait_for(lambda: agent.incidents(kind="missing"))
    node.reboot()
    assert node.start().ask("status", "--caller", "kured").returncode == 1
