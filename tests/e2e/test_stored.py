"""What users have stored opens whole in every later release. Add a fixture with each new format, and edit none."""
import json

import pytest

from chat import Chat
from fleet import Gateway
from harness import ROOT, gpuwitness, open_database, pci, replace, wait_for

FIXTURES = ROOT / "tests/fixtures"
MOVE_AT_A_START = {"failures", "driver_silent_since", "checksum"}


def restore(name, path):
    """Gives the JSON of its rows, by table and key."""
    path.parent.mkdir(exist_ok=True)
    with open_database(path) as database:
        database.executescript((FIXTURES / name).read_text())
    return rows(path)


def rows(path):
    with open_database(path) as database:
        tables = [name for name, in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        return {table: {key: json.loads(body) for key, body in database.execute(f"SELECT * FROM {table}")}
                for table in tables}


def holds(new, old):
    """Whether `new` has all of `old`; it may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def restore_ledger(node, name, gpus):
    """On the node and in the boot that wrote it."""
    stored = restore(name, node.state / "ledger.db")
    (node.root / "proc/sys/kernel/random/boot_id").write_text(stored["current"]["state"]["boot"])
    for gpu in range(gpus, 8):
        node.unplug(pci(gpu))
    return stored


@pytest.mark.parametrize("name", ["ledger-1.sql", "ledger-2.sql"])
def test_a_ledger(node, name):
    stored = restore_ledger(node, name, gpus=2)
    state = stored["current"]["state"]
    node.driver(fail="driver_not_loaded")
    agent = node.start()
    history = agent.history()
    assert [(one["code"], one["closed_by"], one["note"]) for one in history["incidents"]] == [
        (79, "operator", "reseated"), (119, None, None)]
    assert holds(agent.closed(), list(stored["closed_incidents"].values()))
    assert holds(history["events"], list(stored["events"].values())) and agent.events() == 3
    assert holds(history["changes"], list(stored.get("changes", {}).values()))
    assert agent.gpu(1)["uuid"].startswith("GPU-00000001") and agent.out_of_service() == [pci(1)]
    agent.stop()
    again = rows(node.state / "ledger.db")["current"]["state"]
    assert {key for key in state if not holds(again[key], state[key])} <= MOVE_AT_A_START


def test_a_ledger_of_format_3(node):
    stored = restore_ledger(node, "ledger-3.sql", gpus=4)
    state = stored["current"]["state"]
    node.driver(fail="driver_not_loaded")
    agent = node.start("--interval", "1h")  # three failed observations would be news
    assert agent.out_of_service() == [pci(2), pci(3)]
    assert holds(agent.closed(), list(stored["closed_incidents"].values()))
    assert holds(agent.history()["events"], list(stored["events"].values()))
    agent.stop()
    again = rows(node.state / "ledger.db")["current"]["state"]
    assert {key for key in state if not holds(again[key], state[key])} <= MOVE_AT_A_START


def test_a_card_that_format_2_let_back_in_without_inspection_is_out_again(node):
    stored = restore_ledger(node, "lowered-ledger-2.sql", gpus=4)
    assert [one["severity"] for one in stored["current"]["state"]["open"]] == ["degraded"]
    node.driver(count=4)
    assert node.start().out_of_service() == [pci(1)]


def waiting(stored):
    return [card for key, card in sorted(stored["items"].items()) if key.startswith("card/")]


def test_an_agents_outbox(node, keep):
    chat = keep(Chat("webhook"))
    stored = restore("outbox-1-agent.sql", node.state / "outbox.db")
    node.start(*chat.flags)
    wait_for(lambda: len(chat.cards()) == 3)
    assert holds(chat.cards()[:2], waiting(stored))
    # The episode that was open there has no ledger here, and must not end as a repair.
    assert (chat.cards()[2]["news"], chat.cards()[2]["incidents"][0]["code"]) == ("closed", 119)


@pytest.mark.parametrize("version, count", [(2, 3), (3, 2)])
def test_an_agents_later_outbox(node, keep, version, count):
    chat = keep(Chat("webhook"))
    cards = waiting(restore(f"outbox-{version}-agent.sql", node.state / "outbox.db"))
    node.start(*chat.flags)
    wait_for(lambda: len(chat.cards()) > count)
    assert len(cards) == count and holds(chat.cards()[:count], cards)
    assert chat.cards()[count]["news"] != "firing", "what was open had been told already"


def restore_gateway(name, folder):
    stored = restore(name, folder / "gateway/outbox.db")
    with open_database(folder / "gateway/outbox.db") as database:
        # What nobody has spoken of for long is forgotten, and what was told long ago is told again.
        for key in ("heard_at", "told_at"):
            database.execute(f"UPDATE items SET body = json_set(body, '$.{key}', strftime('%Y-%m-%dT%H:%M:%fZ')) "
                             "WHERE name LIKE 'case/%'")
    return stored


@pytest.mark.parametrize("version, phases", [(2, ["firing", "contact_lost", "firing"]),
                                             (3, ["firing", "contact_lost", "over"])])
def test_a_gateways_later_outbox(tmp_path, keep, version, phases):
    chat = keep(Chat("webhook"))
    stored = restore_gateway(f"outbox-{version}-gateway.sql", tmp_path)
    gateway = keep(Gateway(tmp_path, *chat.flags))
    gateway.alertmanager("firing", {"node": "z"})
    wait_for(lambda: len(chat.cards()) > len(waiting(stored)))
    assert holds(chat.cards()[:-1], waiting(stored)) and chat.cards()[-1]["node"] == "z"
    assert len(gateway.series("gpuwitness_node_retired", retired_node="old")) == phases.count("over")
    gateway.stop()
    cases = [case for key, case in sorted(rows(tmp_path / "gateway/outbox.db")["items"].items()) if "case/" in key]
    assert [(case["phase"], case["told_severity"]) for case in cases[:3]] == [(phase, "unhealthy") for phase in phases]
    assert cases[0]["incidents"][0]["code"] == 119


def test_a_nodes_former_name(node):
    replace(node.state / "node-name", (FIXTURES / "node-name-1.txt").read_text())
    assert node.start("--node-name", "gpu-18").metric("gpuwitness_node_renamed", former_node="gpu-17") > 0


def test_a_gateways_outbox(tmp_path, keep):
    chat = keep(Chat("webhook"))
    stored = restore_gateway("outbox-1-gateway.sql", tmp_path)
    case = stored["items"]["case/gpu-17/0000:21:00.0/health"]
    gateway = keep(Gateway(tmp_path, *chat.flags))
    wait_for(lambda: len(chat.cards()) == 2 and gateway.metric("gpuwitness_gateway_open_cases") == 2)
    assert holds(chat.cards()[:1], waiting(stored)) and chat.cards()[1]["node"] == "gpu-18"
    gateway.alertmanager("resolved", {"node": "gpu-17", "pci": pci(1)})
    last, = wait_for(lambda: chat.cards()[2:])
    assert (last["news"], last["alert_summary"]) == ("contact_lost", case["alert"]["summary"])


def test_a_profile(node):
    node.driver(driver="550.54.15", set={"0": {"name": "NVIDIA A100", "compute_cap": "8.0", "memory.total": "40960",
                                               "power.limit": "400.00"}}, count=1)
    for gpu in range(1, 8):
        node.unplug(pci(gpu))
    incidents = json.loads(node.run("doctor", "--json", "--profile", FIXTURES / "profile-1.json").stdout)["incidents"]
    assert [one["evidence"] for one in incidents] == [
        "device_name is NVIDIA A100, not NVIDIA H100 80GB HBM3; driver_version is 550.54.15, not 590.48.01; "
        "compute_capability is 8.0, not 9.0; memory_mib is 40960, not 81559; power_limit_watts is 400, not 700",
        "gpu_count is 1, not 2"]


def test_a_recording(node):
    path = FIXTURES / "recording-1.jsonl"
    change, = json.loads(gpuwitness("diff", "--json", path).stdout)["changes"]
    assert (change["pci"], change["reading"], change["from"], change["to"]) == (pci(0), "power_limit_watts", 700, 500)
    agent = node.start("--replay", path)
    assert wait_for(agent.incidents)[0]["code"] == 119
    for recorded, shown in zip(json.loads(path.read_text().splitlines()[-1])["gpus"], agent.report()["gpus"]):
        assert holds(shown, {key: recorded[key] for key in ("index", "pci", "uuid", "model", "serial", "readings")})
