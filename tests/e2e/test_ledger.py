import random
import resource
import shutil
import time

from harness import gpuwitness, open_database, pci, replace, wait_for, xid


def query(node, sql):
    with open_database(node.state / "ledger.db") as database:
        return database.execute(sql).fetchall()


def test_a_second_agent_is_refused(node):
    agent = node.start()
    second = node.run("run", "--state-dir", node.state, "--listen", "127.0.0.1:0")
    assert second.returncode == 1 and "another agent" in second.stderr
    assert agent.ask("status").returncode == 0


def test_a_crash_replays_to_the_same_incidents(node):
    node.start().stop()
    shutil.copytree(node.state, node.folder / "before")
    node.print(xid(1, 119), xid(2, 79), xid(1, 119))
    runs = []
    for _ in range(2):
        runs.append([(one["id"], one["count"]) for one in node.start().incidents()])
        node.stop()
        shutil.rmtree(node.state)
        shutil.copytree(node.folder / "before", node.state)
    assert runs[0] == runs[1] and len(runs[0]) == 2


def test_kills_during_a_storm_leave_exact_counts_and_a_bounded_ledger(node):
    dice = random.Random(3)
    for _ in range(6):
        agent = node.start(settled=False)
        node.print(*(xid(i % 8, 13, f"Ch {i:08x}") for i in range(20000)))
        time.sleep(dice.random() / 8)
        agent.kill()
    node.print(xid(5, 79))
    agent = node.start(settled=False)
    wait_for(agent.incidents, timeout=120)
    assert agent.events(code="13") == 120000
    agent.stop()
    assert query(node, "SELECT count(*) FROM events")[0][0] <= 20000


def test_a_newer_ledger_is_refused_untouched(node):
    node.start().stop()
    assert query(node, "PRAGMA user_version")[0][0] >= 1
    query(node, "PRAGMA user_version = 999")
    before = (node.state / "ledger.db").read_bytes()
    done = node.run("run", "--state-dir", node.state)
    assert done.returncode == 1 and "format 999" in done.stderr
    assert (node.state / "ledger.db").read_bytes() == before


def test_a_cloned_image_archives_the_ledger(node):
    dmi = node.root / "sys/class/dmi/id/product_uuid"
    replace(dmi, "AAAA\n")
    agent = node.start()
    node.print(xid(1, 64))
    wait_for(agent.incidents)
    node.reboot()
    replace(dmi, "BBBB\n")
    assert node.start().history()["incidents"] == []
    assert list(node.state.glob("ledger.db.archived-*"))


def test_a_full_disk_is_an_incident_and_stops_no_alert(node):
    agent = node.start()
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    node.print(xid(1, 119), xid(2, 79))
    wait_for(lambda: agent.incidents(kind="storage", subject="ledger"))
    assert agent.out_of_service() == [pci(1), pci(2)]
    unconfirmed = agent.ask("set-healthy", "--gpu", "2")
    assert unconfirmed.returncode == 3 and "cannot write the ledger" in unconfirmed.stderr
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    wait_for(lambda: not agent.incidents(kind="storage"))
    agent.stop()
    agent = node.start()
    assert agent.out_of_service() == [pci(1)] and agent.closed(code=79, closed_by="operator")


def test_commands_without_an_agent_cannot_tell(tmp_path):
    for argv in (["status"], ["history"], ["set-healthy", "--all"], ["drill", "--gpu", "0"], ["explain", "--gpu", "0"]):
        done = gpuwitness(*argv, "--state-dir", tmp_path)
        assert (done.returncode, done.stdout) == (3, "") and "no agent" in done.stderr
