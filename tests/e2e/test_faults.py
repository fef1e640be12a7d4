"""The real program, agent and gateway, on a machine that fails under it."""
import collections
import contextlib
import fcntl
import json
import os
import random
import resource
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from chat import Chat
from fleet import Gateway
from harness import PROGRAM, SANITIZED, gpuwitness, open_database, pci, replace, wait_for, xid

GPU = {"node": "gpu-17", "pci": pci(7)}


class Disk:
    """A small file system at `folder`, which only `program` and `run` see. Tests reach it at `outside`."""

    def __init__(self, folder):
        if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
            pytest.skip("this user cannot make a mount namespace")
        folder.mkdir()
        script = 'mount -t tmpfs -o size=2m disk "$0" && echo ready && exec cat'
        self.holder = subprocess.Popen(["unshare", "-rm", "sh", "-c", script, folder], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE)
        assert self.holder.stdout.readline() == b"ready\n"
        self.folder, self.outside = folder, Path(f"/proc/{self.holder.pid}/root{folder}")
        self.enter = ["nsenter", f"--target={self.holder.pid}", "-U", "-m", "--preserve-credentials"]
        self.program = folder.with_name("program")
        replace(self.program, f'#!/bin/sh\nexec {" ".join(self.enter)} "{PROGRAM}" "$@"\n')
        self.program.chmod(0o755)

    def fail(self, how):
        if how == "read-only":
            return self.remount("ro")
        with contextlib.suppress(OSError), (self.outside / "filler").open("wb", 0) as filler:
            while filler.write(bytes(4096)):
                pass

    def mend(self):
        self.remount("rw")
        (self.outside / "filler").unlink(missing_ok=True)

    def remount(self, mode):
        subprocess.run([*self.enter, "mount", "-o", f"remount,bind,{mode}", self.folder], check=True)

    def close(self):
        self.holder.communicate()


def limit_files(service, count):
    most = resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (count, most))


def test_kills_at_random_moments_lose_no_line_no_confirmed_command_and_no_card(node, keep):
    chat, dice = keep(Chat("webhook")), random.Random(9)
    node.start(*chat.flags).stop()
    lines, confirmed = collections.Counter(), set()
    for turn in range(12):
        agent = node.start(*chat.flags, settled=False)
        for gpu, code in ((dice.randrange(7), dice.choice([13, 119, 120])) for _ in range(dice.randrange(1, 30))):
            lines[pci(gpu), code] += 1
            node.print(xid(gpu, code))
        time.sleep(dice.random() / 10)
        if turn % 3 == 0:
            done = agent.ask("set-healthy", "--gpu", dice.randrange(7), "--json")
            confirmed |= {one["id"] for one in json.loads(done.stdout or '{"incidents": []}')["incidents"]}
        agent.kill()
    agent = node.start(*chat.flags)
    assert {key: agent.events(pci=key[0], code=str(key[1])) for key in lines} == lines
    incidents = agent.history()["incidents"]
    in_incidents = collections.Counter()
    for one in incidents:
        in_incidents[one["pci"], one["code"]] += one["count"]
    assert in_incidents == {key: count for key, count in lines.items() if key[1] != 13}
    assert confirmed and {one["id"] for one in incidents if one["closed"]} == confirmed
    assert len({one["id"] for one in incidents}) == len(incidents)
    wait_for(lambda: set(agent.out_of_service()) <= {gpu["pci"] for card in chat.cards() for gpu in card["subjects"]})
    assert "recovered" not in [card["news"] for card in chat.cards()]


@pytest.mark.parametrize("who", ["agent", "gateway"])
def test_a_start_waits_for_the_lock_and_the_port_of_a_dying_predecessor(node, keep, who):
    state = node.state if who == "agent" else node.folder / "gateway"
    state.mkdir(exist_ok=True)
    lock = (state / "lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    port = socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{port.getsockname()[1]}"
    threading.Timer(0.5, lock.close).start()
    threading.Timer(1, port.close).start()
    flags = ["--listen", address, *keep(Chat("webhook")).flags]
    successor = node.start(*flags) if who == "agent" else keep(Gateway(node.folder, *flags))
    assert successor.url == f"http://{address}" and successor.request("/metrics")[0] == 200


def test_a_port_that_stays_in_use_is_refused(node):
    with socket.create_server(("127.0.0.1", 0)) as port:
        refused = node.run("run", "--state-dir", node.state, "--listen", f"127.0.0.1:{port.getsockname()[1]}")
    assert refused.returncode == 1 and "in use" in refused.stderr and "--listen" in refused.stderr


def test_kills_of_the_gateway_lose_no_accepted_alert_and_make_no_second_card(tmp_path, keep):
    chat, dice, accepted = keep(Chat("webhook")), random.Random(9), []
    for turn in range(10):
        gateway = Gateway(tmp_path, *chat.flags)
        for _ in range(dice.randrange(1, 5)):
            accepted.append(f"node-{len(accepted)}")
            gateway.alertmanager("firing", {"node": accepted[-1], "pci": pci(1)})
        time.sleep(dice.choice([0, 0.95 + dice.random() / 8]))  # cards are made a second after the last webhook
        gateway.kill()
    gateway = keep(Gateway(tmp_path, *chat.flags))
    wait_for(lambda: gateway.metric("gpuwitness_gateway_open_cases") == len(accepted))
    wait_for(lambda: {card["node"] for card in chat.cards()} == set(accepted))
    wait_for(lambda: gateway.metric("gpuwitness_outbox_cards") == 0)
    # A card that was under way at a kill comes again, under the same id.
    assert sorted({card["id"]: card["node"] for card in chat.cards()}.values()) == sorted(accepted)


@pytest.mark.parametrize("how", ["full", "read-only"])
@pytest.mark.parametrize("end", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_agent_starts_on_a_failed_disk_forgets_nothing_and_alerts(node, keep, how, end):
    disk, chat = keep(Disk(node.state)), keep(Chat("webhook"))
    agent = node.start(*chat.flags, program=disk.program)
    node.print(xid(1, 119))
    wait_for(lambda: agent.metric("gpuwitness_cards_delivered_total"))
    agent.stop(end)
    replace(node.log, "[    0.000000] the line is gone from the log\n")
    disk.fail(how)

    agent = node.start(*chat.flags, program=disk.program)
    node.print(xid(2, 79))
    wait_for(lambda: agent.out_of_service() == [pci(1), pci(2)] and agent.incidents(kind="storage", subject="ledger"))
    wait_for(lambda: any("79" in message.title + message.text for message in chat.messages))
    wait_for(lambda: agent.incidents(kind="storage", subject="outbox"))
    assert ("no command reaches this agent" in agent.output.read_text()) == (how == "read-only")

    disk.mend()
    wait_for(lambda: not agent.incidents(kind="storage"))
    agent.stop()
    replace(node.log, "[    0.000000] and so is this one\n")
    assert node.start(program=disk.program).out_of_service() == [pci(1), pci(2)]
    assert not list(disk.outside.glob("*damaged*"))


@pytest.mark.parametrize("how", ["full", "read-only"])
def test_a_first_start_on_a_failed_disk_alerts(node, keep, how):
    disk = keep(Disk(node.state))
    disk.fail(how)
    agent = node.start(program=disk.program)
    node.print(xid(2, 79))
    wait_for(lambda: agent.out_of_service() == [pci(2)] and agent.incidents(kind="storage"))


@pytest.mark.parametrize("how", ["full", "read-only"])
def test_the_gateway_starts_on_a_failed_disk_sends_its_card_and_asks_for_a_retry(tmp_path, keep, how):
    disk, chat = keep(Disk(tmp_path / "gateway")), keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags, program=disk.program))
    gateway.alertmanager("firing", GPU)
    wait_for(lambda: chat.messages)
    gateway.stop()
    disk.fail(how)
    gateway = keep(Gateway(tmp_path, *chat.flags, program=disk.program))
    gateway.alertmanager("firing", {**GPU, "node": "gpu-18"}, answer=503)
    wait_for(lambda: gateway.metric("gpuwitness_gateway_open_cases") == 2 and len(chat.messages) == 2)
    disk.mend()
    gateway.alertmanager("firing", {**GPU, "node": "gpu-18"})


DAMAGE = {
    "header": lambda data: b"not a database" * 7 + data[98:],
    "pages": lambda data: data[:4096] + random.Random(1).randbytes(len(data) - 4096),
    "cut": lambda data: data[:5000],
    "letter": lambda data: data.replace(b'"open":[{', b'"oper":[{'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_ledger_is_kept_and_rebuilt_from_the_log(node, damage):
    node.print(xid(1, 119))
    agent = node.start()
    assert len(agent.incidents()) == 1 and agent.out_of_service() == [], "a first install withdraws nothing"
    agent.stop()
    damaged = DAMAGE[damage]((node.state / "ledger.db").read_bytes())
    replace(node.state / "ledger.db", damaged)
    agent = node.start()
    assert "the ledger is damaged" in agent.output.read_text()
    assert agent.out_of_service() == [pci(1)] and agent.events() == 1
    assert damaged in [path.read_bytes() for path in node.state.glob("ledger.db.damaged-*")]


def damage_page_of(path, table):
    with open_database(path) as database:
        page, = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"x" * 4096)


@pytest.mark.parametrize("damage", ["UPDATE events SET body = '{x'", "DROP TABLE closed_incidents", "page"])
@pytest.mark.parametrize("rotated", [False, True])
def test_damage_to_the_past_forgets_no_fault_and_no_command(node, damage, rotated):
    agent = node.start()
    node.print(xid(1, 119), xid(2, 119))
    wait_for(lambda: len(agent.incidents()) == 2)
    agent.ask("set-healthy", "--gpu", "2")
    agent.stop()
    if damage == "page":
        damage_page_of(node.state / "ledger.db", "events")
    else:
        with open_database(node.state / "ledger.db") as database:
            database.execute(damage)
    if rotated:
        replace(node.log, "[    0.000000] the lines are gone from the log\n")
    for said in (True, False):
        agent = node.start()
        assert ("starts with its open incidents" in agent.output.read_text()) == said
        assert agent.out_of_service() == [pci(1)] and agent.events() == 2
        agent.stop()
    assert len(list(node.state.glob("ledger.db.damaged-*Z"))) == 1


def test_damaged_files_on_a_read_only_disk_stop_no_alert_and_are_kept(node, keep):
    disk, chat = keep(Disk(node.state)), keep(Chat("webhook"))
    for name in ("ledger.db", "outbox.db"):
        (disk.outside / name).write_text("not a database" * 100)
    disk.fail("read-only")
    agent = node.start(*chat.flags, program=disk.program)
    assert "folder is read-only" in gpuwitness("status", "--state-dir", node.state, program=disk.program).stderr
    assert agent.output.read_text().count("set aside once the disk allows") == 2
    node.print(xid(2, 79))
    wait_for(lambda: any("79" in message.title + message.text for message in chat.messages))
    disk.mend()
    wait_for(lambda: agent.closed(kind="storage") and len(list(disk.outside.glob("*.damaged-*Z"))) == 2)
    assert {path.read_text() for path in disk.outside.glob("*.damaged-*Z")} == {"not a database" * 100}
    agent.stop()
    replace(node.log, "[    0.000000] the line is gone from the log\n")
    assert node.start(program=disk.program).out_of_service() == [pci(2)]


def test_the_agent_refuses_a_newer_outbox(node, keep):
    flags = keep(Chat("webhook")).flags
    node.start(*flags).stop()
    with open_database(node.state / "outbox.db") as database:
        database.execute("PRAGMA user_version = 999")
    before = (node.state / "outbox.db").read_bytes()
    done = node.run("run", "--state-dir", node.state, "--listen", "127.0.0.1:0", *flags)
    assert done.returncode == 1 and "format 999" in done.stderr and (node.state / "outbox.db").read_bytes() == before


def test_an_emptied_ledger_is_no_first_install(node):
    node.start().stop()
    replace(node.state / "ledger.db", "")
    node.print(xid(1, 119))
    agent = node.start()
    assert "gone or empty" in agent.output.read_text() and agent.out_of_service() == [pci(1)]


def test_a_ledger_that_is_damaged_while_it_runs_is_written_anew(node):
    agent = node.start()
    node.print(xid(1, 119))
    wait_for(agent.incidents)
    with open_database(node.state / "ledger.db") as database:
        database.execute("DROP TABLE events")
    node.print(xid(2, 79))
    assert "is kept as" in wait_for(lambda: agent.closed(kind="storage"))[0]["evidence"]
    agent.stop()
    replace(node.log, "[    0.000000] the lines are gone from the log\n")
    assert node.start().out_of_service() == [pci(1), pci(2)]


def test_an_outbox_that_is_damaged_while_it_runs_is_written_anew(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", GPU)
    wait_for(lambda: gateway.metric("gpuwitness_cards_delivered_total"))
    with open_database(tmp_path / "gateway/outbox.db") as database:
        database.execute("DROP TABLE items")
    gateway.request("/alertmanager", json.dumps({"alerts": [{"labels": {"node": "gpu-18"}}]}).encode())
    wait_for(lambda: gateway.metric("gpuwitness_cards_delivered_total") == 2)
    gateway.stop()
    gateway = keep(Gateway(tmp_path, *chat.flags))
    assert wait_for(lambda: gateway.metric("gpuwitness_gateway_open_cases")) == 2


def test_the_gateway_keeps_a_damaged_outbox_and_refuses_a_newer_one(tmp_path, keep):
    chat, path = keep(Chat("webhook")), tmp_path / "gateway/outbox.db"
    replace(path, "not a database" * 100)
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", GPU)
    wait_for(lambda: chat.messages)
    gateway.stop()
    kept, = path.parent.glob("outbox.db.damaged-*Z")
    assert "the outbox is damaged" in gateway.output.read_text() and kept.read_text() == "not a database" * 100

    with open_database(path) as database:
        database.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    done = gpuwitness("gateway", "--state-dir", path.parent, "--listen", "127.0.0.1:0", *chat.flags)
    assert done.returncode == 1 and "format 999" in done.stderr and path.read_bytes() == before


@pytest.mark.parametrize("flags", [[], ["--no-hardware-probe"]], ids=["probe", "no-probe"])
def test_without_descriptors_nothing_recovers_nothing_is_withdrawn_and_a_fault_is_heard(node, flags):
    agent = node.start(*flags)
    node.print(xid(1, 79))
    wait_for(agent.incidents)
    node.unplug(pci(1))
    node.driver(absent=[1])
    limit_files(agent, 3)
    node.print("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01", xid(2, 119))
    wait_for(lambda: "Xid 119" in agent.output.read_text())
    wait_for(lambda: "source kernel_log is down" in agent.output.read_text())
    limit_files(agent, 1024)
    wait_for(lambda: agent.closed(kind="blind"))
    assert agent.out_of_service() == [pci(1), pci(2)] and not agent.closed(kind="xid")


def test_descriptors_for_only_some_children_make_no_gpu_missing(node):
    agent = node.start("--probe-timeout", "2s")
    node.driver(lost=[0], driver="550.54.15")  # from now on each GPU is asked by itself
    wait_for(lambda: agent.out_of_service() == [pci(0)])
    limit_files(agent, len(os.listdir(f"/proc/{agent.process.pid}/fd")) + 12)
    agent.observe(6)
    limit_files(agent, 1024)
    assert {one["pci"] for one in agent.history()["incidents"] if one["kind"] == "missing"} == {pci(0)}


@pytest.mark.skipif(SANITIZED, reason="the check of virtual calls needs a descriptor of its own")
def test_the_gateway_outlasts_a_lack_of_descriptors(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", GPU)
    limit_files(gateway, 3)
    with gateway.connect():
        wait_for(lambda: "did not take a message" in gateway.output.read_text())
    limit_files(gateway, 1024)
    assert wait_for(lambda: chat.messages)[0].title.startswith("Unhealthy")
    gateway.alertmanager("firing", {**GPU, "node": "gpu-18"})


def crowd(service):
    """Clients that say nothing, stop within a header, a body or a handshake, or never read their answers."""
    starts = [b"", b"GET /metrics HTTP/1.1\r\nHo", b"POST /alertmanager HTTP/1.1\r\nContent-Length: 60000\r\n\r\n{",
              b"\x16\x03\x01", b"GET /page/chart.min.js HTTP/1.1\r\n\r\n" * 50]
    clients = [service.connect() for _ in range(600)]
    for number, client in enumerate(clients):
        with contextlib.suppress(OSError):
            client.sendall(starts[number % len(starts)])
    return clients


@pytest.mark.parametrize("files", [1024, 128])
def test_hundreds_of_slow_clients_block_no_scrape_and_blind_nothing(node, keep, files):
    agent = node.start()
    limit_files(agent, files)
    for client in crowd(agent):
        keep(client)
    node.print(xid(1, 119))
    wait_for(lambda: agent.metric("gpuwitness_gpu_health", pci=pci(1)) == 2)
    agent.observe()
    assert agent.ask("status").returncode == 2 and "is down" not in agent.output.read_text()


def test_hundreds_of_slow_clients_block_no_webhook(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags))
    for client in crowd(gateway):
        keep(client)
    gateway.alertmanager("firing", GPU)
    wait_for(lambda: gateway.metric("gpuwitness_cards_delivered_total"))


@pytest.mark.parametrize("command", ["yes '0, 00000000:01:00.0, GPU-0'", "cat /dev/zero", "yes >&2"])
def test_an_nvidia_smi_that_prints_without_end_withdraws_nothing(node, command):
    node.smi = node.folder / "nvidia-smi"
    replace(node.smi, f"#!/bin/sh\nexec {command}\n")
    node.smi.chmod(0o755)
    agent = node.start()
    node.print(xid(1, 119))
    wait_for(lambda: agent.report()["admission"] == "qualified_profile_only" and agent.incidents())
    assert "printed more than 4 MiB" in agent.output.read_text()
    assert agent.out_of_service() == [pci(1)] and agent.gpu(0)["health"] == "unknown"
    assert agent.peak_memory_mib() < 100
