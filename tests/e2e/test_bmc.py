"""The BMC: published answers of ipmitool, and the real ipmitool against OpenIPMI's simulator."""
import json
import signal
import socket
import subprocess

import pytest

from conftest import shared_files
from harness import replace, wait_for, xid

# As ipmitool's manual describes them, none changes anything.
READ_ONLY = {"sdr elist", "sel info", "sel elist"}


class Ipmitool:
    """A script that notes its arguments, and then runs `command` with them."""

    def __init__(self, folder, command):
        self.folder, self.path = folder, folder / "bin" / "ipmitool"
        replace(self.path, f'#!/bin/sh\necho "$*" >>{folder}/asked\n{command}\n')
        self.path.chmod(0o755)

    def asked(self):
        return (self.folder / "asked").read_text().splitlines() if (self.folder / "asked").exists() else []

    def read(self, rounds=4):
        """Waits until that many more readings have been judged."""
        target = self.asked().count("sdr elist") + rounds + 1
        wait_for(lambda: self.asked().count("sdr elist") >= target)

    def close(self):
        assert set(self.asked()) <= READ_ONLY


class SavedAnswers(Ipmitool):
    def __init__(self, folder, sensors="", log=""):
        super().__init__(folder, f'cat "{folder}/$*"')
        self.set(sensors, log)

    def set(self, sensors, log=""):
        replace(self.folder / "sdr elist", sensors)
        replace(self.folder / "sel elist", log)
        replace(self.folder / "sel info", f"Entries          : {len(log.splitlines())}\n")


def start(node, tool, *flags):
    return node.start("--interval", "20ms", "--ipmitool", tool.path, *flags)


def faults(agent):
    return sorted((one["reason"], one["arguments"]["sensor"]) for one in agent.incidents(kind="bmc"))


@pytest.mark.parametrize("sample", shared_files("bmc/*.json"))
def test_published_answers(sample, node, keep):
    wanted = json.loads(sample.read_text())["faults"]
    sensors, log = (sample.with_suffix(suffix).read_text() for suffix in (".sdr", ".sel"))
    is_news = not sensors  # a sample without sensors is about entries that come later
    tool = keep(SavedAnswers(node.folder, sensors, "" if is_news else log))
    agent = start(node, tool)
    tool.read(1)
    tool.set(sensors, log)
    tool.read()
    got = [(reason.removeprefix("bmc_").replace("logged", "board"), sensor.removesuffix(" 10.2"))
           for reason, sensor in faults(agent)]
    assert sorted(got) == sorted((one["part"], one["sensor"]) for one in wanted)
    assert agent.out_of_service() == []


def record(number, entity, sensor_type, name, analog=None):
    """A sensor's record, by section 43 of IPMI 2.0. `analog` is a threshold sensor's unit, factor and lower limits."""
    head = [0x20, 0, number, *entity]
    if analog:
        unit, factor, limits = analog
        body = [*head, 0x7f, 0x68, sensor_type, 1, 0x95, 0x7a, 0x95, 0x7a, 7, 7, 0, unit, 0, 0, factor, *[0] * 9, 0xff,
                0, 0, 0, 0, *limits, *[0] * 5]
    else:
        body = [*head, 0x67, 0x40, sensor_type, 0x6f, *[0xff, 0x7f] * 3, 0xc0, 0, 0, 1, *[0] * 7]
    body += [0xc0 + len(name), *name.encode()]
    data = " ".join(f"0x{byte:02x}" for byte in [0, 0, 0x51, 1 if analog else 2, len(body), *body])
    return [f"sensor_add 0x20 0 {number} {sensor_type} {1 if analog else 0x6f}", f"main_sdr_add 0x20 {data}",
            f"sensor_set_event_support 0x20 0 {number} enable scanning per-state" + f" {'1' * 15}" * 4]


class Simulator:
    FAN, SUPPLY, BATTERY, CPU, MEMORY = range(1, 6)

    def __init__(self, folder):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        replace(folder / "lan.conf", f'name "test"\nset_working_mc 0x20\nstartlan 1\n addr 127.0.0.1 {port}\n'
                " priv_limit admin\n allowed_auths_user md5\n allowed_auths_admin md5\n"
                f' guid {"a1" * 16}\nendlan\nuser 2 true "reader" "secret" admin 60 md5\n')
        replace(folder / "commands", "\n".join([
            "mc_setbmc 0x20", "mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02", "sel_enable 0x20 100 0x0a",
            *record(self.FAN, (29, 1), 4, "FAN1", (18, 100, (5, 10, 15))),
            f"sensor_set_threshold 0x20 0 {self.FAN} settable 000111 0 0 0 5 10 15",
            f"sensor_set_value 0x20 0 {self.FAN} 80 0",
            *record(self.SUPPLY, (10, 1), 8, "PS1 Status"), f"sensor_set_bit 0x20 0 {self.SUPPLY} 0 1 0",
            *record(self.BATTERY, (7, 1), 41, "Battery"), f"sensor_set_bit 0x20 0 {self.BATTERY} 2 1 0",
            *record(self.CPU, (3, 1), 7, "CPU1"), f"sensor_set_bit 0x20 0 {self.CPU} 7 1 0",
            *record(self.MEMORY, (32, 1), 12, "DIMM A1"), f"sensor_set_bit 0x20 0 {self.MEMORY} 6 1 0",
            "mc_enable 0x20", ""]))
        self.process = subprocess.Popen(["ipmi_sim", "-c", "lan.conf", "-f", "commands", "-s", ".", "-p"], cwd=folder,
                                        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)
        # With the level of a mere user, the BMC itself refuses whatever would change it.
        self.client = f"ipmitool -I lanplus -C 3 -H 127.0.0.1 -p {port} -U reader -P secret -L USER -N 1 -R 1"
        wait_for(lambda: subprocess.run([*self.client.split(), "sdr"], capture_output=True).returncode == 0)

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)

    def set_fan(self, hundreds_of_rpm):
        self.tell(f"sensor_set_value 0x20 0 {self.FAN} {hundreds_of_rpm} 1")

    def set_state(self, sensor, bit, value):
        self.tell(f"sensor_set_bit 0x20 0 {sensor} {bit} {value} 1")

    def close(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def real(node, keep):
    simulator = keep(Simulator(node.folder))
    return simulator, keep(Ipmitool(node.folder, f'exec {simulator.client} "$@"'))


def bmc_source(agent):
    return next(one for one in agent.report()["sources"] if one["name"] == "bmc")


def test_a_fan_stops_the_bmc_falls_silent_and_the_fan_recovers(node, real):
    simulator, tool = real
    agent = start(node, tool)
    tool.read()
    assert agent.incidents() == [] and bmc_source(agent)["up"]

    simulator.set_fan(0)
    incident, = wait_for(agent.incidents)
    assert (incident["severity"], incident["summary"]) == ("degraded", "The BMC reports a fault of a fan: FAN1")
    node.driver(set={"2": {"clocks_throttle_reasons.active": "0x0000000000000048"}})
    assert "FAN1" in wait_for(lambda: agent.incidents(kind="slowdown"))[0]["remedy"]
    node.driver()

    simulator.process.send_signal(signal.SIGSTOP)
    wait_for(lambda: not bmc_source(agent)["up"], 60)
    node.print(xid(1, 79))
    wait_for(lambda: agent.incidents(code=79))
    assert faults(agent) == [("bmc_fan", "FAN1")]

    simulator.set_fan(80)
    simulator.process.send_signal(signal.SIGCONT)
    assert wait_for(lambda: agent.closed(kind="bmc"), 60)[0]["closed_by"] == "observed"
    assert set(tool.asked()) == READ_ONLY


@pytest.mark.parametrize("sensor, bit, fault", [
    (Simulator.SUPPLY, 1, ("bmc_power_supply", "PS1 Status")),
    (Simulator.SUPPLY, 3, ("bmc_power_supply", "PS1 Status")),
    (Simulator.BATTERY, 0, ("bmc_board", "Battery")), (Simulator.CPU, 5, ("bmc_board", "CPU1"))])
def test_a_state_comes_and_goes(node, real, sensor, bit, fault):
    simulator, tool = real
    simulator.set_state(sensor, bit, 1)  # the log keeps this old fault
    simulator.set_state(sensor, bit, 0)
    simulator.set_fan(14)  # slow, and not critical
    agent = start(node, tool)
    tool.read()
    assert agent.history()["incidents"] == []
    simulator.set_state(sensor, bit, 1)
    wait_for(lambda: fault in faults(agent))
    simulator.set_state(sensor, bit, 0)
    assert wait_for(lambda: agent.closed(reason=fault[0]))[0]["closed_by"] == "observed"


def test_a_fault_that_only_the_log_keeps_counts_once_also_across_a_restart(node, real):
    simulator, tool = real
    agent = start(node, tool)
    tool.read(1)
    agent.stop()
    simulator.set_state(Simulator.MEMORY, 1, 1)
    simulator.set_state(Simulator.MEMORY, 1, 0)
    agent = start(node, tool)
    assert wait_for(lambda: faults(agent)) == [("bmc_logged", "Memory DIMM A1")]
    assert agent.ask("set-healthy", "--all").returncode == 0
    agent.stop()
    agent = start(node, tool)
    tool.read()
    assert agent.incidents() == []


SUPPLIES = "PS1 Status | C8h | ok | 10.1 | Presence detected\nPS2 Status | C9h | {} | 10.2 | {}\n"


def test_a_pulled_supply_is_a_fault_and_an_empty_bay_is_none(node, keep):
    tool = keep(SavedAnswers(node.folder, SUPPLIES.format("ns", "No Reading")))
    agent = start(node, tool)
    tool.read(8)
    assert agent.incidents() == []
    tool.set(SUPPLIES.format("ok", "Presence detected"))
    tool.read(1)
    tool.set(SUPPLIES.format("ns", "No Reading"))
    assert wait_for(lambda: faults(agent)) == [("bmc_part_gone", "PS2 Status")]


@pytest.mark.parametrize("good, bad, log", [
    ("FAN1 | 41h | ok | 29.1 | 5000 RPM", "FAN1 | 41h | ok | 29.1 | 0 RPM", ""),
    ("Fan 2 | 07h | ok | 7.2 | Transition to OK", "Fan 2 | 07h | ok | 7.2 | Transition to Off Line", ""),
    ("PS1 PG Fail | 08h | ok | 7.1 | State Deasserted", "PS1 PG Fail | 08h | ok | 7.1 | State Asserted", ""),
    ("", "", "1 | 01/02/26 | 03:04:05 | Processor CPU Machine Chk | Transition to Non-recoverable | Asserted\n"),
    ("", "", "1 | 01/02/26 | 03:04:05 | Processor CATERR | State Asserted | Asserted\n")])
def test_other_vendors_words(node, keep, good, bad, log):
    empty_header = "\nFAN9 | 49h | ok | 29.9 | 0 RPM\n"
    tool = keep(SavedAnswers(node.folder, good + empty_header))
    agent = start(node, tool)
    tool.read()
    assert agent.incidents() == []
    tool.set(bad + empty_header, log)
    assert len(wait_for(agent.incidents)) == 1


def test_rows_without_readings_close_nothing_and_an_accepted_fault_stays_closed(node, keep):
    failed = SUPPLIES.format("ok", "Presence detected, Failure detected")
    tool = keep(SavedAnswers(node.folder, failed))
    agent = start(node, tool)
    wait_for(agent.incidents)
    for silence in ("PS1 Status | C8h | ns | 10.1 | No Reading\nPS2 Status | C9h | ns | 10.2 | No Reading\n", ""):
        tool.set(silence)
        tool.read(8)
        assert faults(agent) == [("bmc_power_supply", "PS2 Status")]
    tool.set(failed)
    agent.ask("set-healthy", "--all")
    tool.read()
    assert agent.incidents() == []


def test_it_is_asked_only_where_its_device_can_be_opened(node, keep):
    tool = keep(SavedAnswers(node.folder, SUPPLIES.format("ok", "Presence detected, Power Supply AC lost")))
    node.env["PATH"] = f"{tool.path.parent}:{node.env['PATH']}"
    assert node.run("doctor").returncode == 0 and tool.asked() == []
    replace(node.root / "dev/ipmi0", "")
    assert node.run("doctor", "--skip-checks", "bmc").returncode == 0 and tool.asked() == []
    done = node.run("doctor")
    assert done.returncode == 1 and "PS2 Status: Presence detected, Power Supply AC lost" in done.stdout
    assert "No such file" in node.run("doctor", "--ipmitool", node.folder / "none").stdout
