"""The agent's observation, when it works and when it fails."""
import json
import re
import shutil
import time

import pytest

from conftest import shared_files
from harness import SHARED, pci, replace, wait_for, xid
from unkillable import held

OLD_AND_NEW = pytest.mark.parametrize("driver", ["535.161.08", "590.48.01"])
READ_ONLY = re.compile(r"(--help-query-gpu|nvlink -[sR]|-L|topo -m|dmon -c 1 -s et"
                       r"|--query-(gpu|compute-apps|remapped-rows)=[\w.,]+ --format=[a-z,]+)"
                       r"( -i \d+)?")


@pytest.fixture(autouse=True)
def every_call_only_reads(node):
    yield
    arguments = [" ".join(word for word in call if isinstance(word, str)) for call in node.calls()]
    assert [call for call in arguments if not READ_ONLY.fullmatch(call)] == []


def with_power(agent):
    return [labels["pci"] for labels, _ in agent.series("gpuwitness_gpu_power_watts")]


def all_but(gpu):
    return [pci(other) for other in range(8) if other != gpu]


def test_inventory_and_readings_reach_the_report_and_the_metrics(node):
    node.driver(set={"7": {"power.limit": "[N/A]", "temperature.memory": "[Unknown Error]"}},
                apps={"7": [{"pid": 9, "process_name": "train, \x1b[2J", "used_gpu_memory": 10}]})
    agent = node.start()
    gpu = agent.gpu(7)
    assert {"index": 7, "uuid": "GPU-00000007-0000-0000-0000-000000000007", "model": "NVIDIA H100 80GB HBM3",
            "serial": "1650000000007", "health": "healthy", "in_service": True}.items() <= gpu.items()
    assert gpu["readings"]["power_limit_watts"] == gpu["readings"]["power_mode"] == {"state": "unsupported"}
    assert gpu["readings"]["memory_temperature_celsius"] == {"state": "unavailable", "reason": "Unknown Error"}
    assert gpu["readings"]["throttle_reasons"]["value"] == ["gpu_idle"] and gpu["readings"]["nvlinks_up"]["value"] == 18
    assert gpu["processes"] == [{"pid": 9, "name": r"train, \x1b[2J", "memory_mib": 10, "job": None}]
    assert agent.metric("gpuwitness_gpu_info", gpu="7", driver="590.48.01") == 1
    assert agent.metric("gpuwitness_gpu_sm_clock_hertz", pci=pci(7)) == 1.98e9
    assert agent.metric("gpuwitness_gpu_memory_total_bytes", pci=pci(7)) == 81559 * 2**20
    assert agent.metric("gpuwitness_gpu_power_limit_watts", pci=pci(7)) is None
    assert agent.metric("gpuwitness_gpu_memory_temperature_celsius", pci=pci(7)) is None


@OLD_AND_NEW
def test_the_usual_observation_is_one_call(node, driver):
    node.driver(driver=driver)
    node.start("--interval", "20ms").observe(30)
    node.stop()
    calls = [call[1].split("=")[0] for call in node.calls()]
    assert calls.count("--help-query-gpu") == 1
    assert ("--query-remapped-rows" in calls) == driver.startswith("535")
    assert len(calls) < 1.8 * calls.count("--query-gpu")


def test_a_kernel_fault_is_observed_at_once_and_thoroughly(node):
    node.driver(driver="535.161.08")
    agent = node.start("--interval", "1h")
    node.driver(driver="535.161.08", set={"2": {"remapped_rows.failure": "Yes"}})
    node.print(xid(2, 63))
    assert wait_for(lambda: agent.incidents(kind="gpu_memory"))[0]["action"] == "inspect_hardware"


@OLD_AND_NEW
@pytest.mark.parametrize("trouble, kind", [("lost", "missing"), ("hang", "unresponsive")])
def test_one_gpu_fails_seven_keep_their_readings_and_it_returns_by_itself(node, driver, trouble, kind):
    node.driver(driver=driver)
    agent = node.start("--probe-timeout", "2s")
    node.driver(driver=driver, **{trouble: [3]})
    wait_for(lambda: agent.out_of_service() == [pci(3)], timeout=90)
    assert [(one["kind"], one["index"]) for one in agent.incidents()] == [(kind, 3)]
    assert with_power(agent) == all_but(3) and agent.report()["admission"] == "observed"
    assert agent.gpu(3)["readings"]["power_watts"]["state"] == "unavailable"
    node.driver(driver=driver)
    wait_for(lambda: agent.report()["health"] == "healthy", timeout=90)
    assert agent.out_of_service() == [] and len(with_power(agent)) == 8


def test_a_gpu_that_hangs_from_the_start_is_named_by_the_drivers_files(node):
    replace(node.root / "proc/driver/nvidia/gpus" / pci(0) / "information", "Model: \t H100\nGPU UUID: \t GPU-cached\n")
    node.driver(hang=[0])
    agent = node.start("--probe-timeout", "2s")
    incident, = wait_for(agent.incidents, timeout=90)
    assert (incident["kind"], incident["pci"], incident["uuid"]) == ("unresponsive", pci(0), "GPU-cached")


def test_a_gpu_that_takes_over_a_hung_ones_index_is_asked_at_once(node):
    agent = node.start("--probe-timeout", "2s", "--interval", "1s")
    node.driver(hang=[3])
    wait_for(agent.out_of_service, timeout=90)
    node.driver(absent=[3])
    agent.observe(4)
    assert {one["pci"] for one in agent.history()["incidents"]} == {pci(3)}


def test_two_dead_cards_hide_no_others_even_without_sysfs(node):
    shutil.rmtree(node.root / "sys")
    node.driver(driver="535.161.08", lost=[0, 1])
    assert [gpu["answer"] for gpu in json.loads(node.run("snapshot").stdout)["gpus"]] == ["lost"] * 2 + ["answered"] * 6


def test_nothing_from_before_an_outage_comes_back_as_fresh(node):
    agent = node.start()
    node.driver(fail="driver_not_loaded")
    wait_for(lambda: agent.report()["admission"] != "observed")
    silent = agent.report()["at"]
    node.driver()
    wait_for(lambda: with_power(agent))
    assert min(one["at"] for one in agent.gpu(0)["readings"].values() if "at" in one) > silent


def test_a_hung_gpu_is_asked_ever_more_rarely(node):
    node.gpus = 2
    for gpu in range(2, 8):
        node.unplug(pci(gpu))
    node.driver(hang=[1])
    node.start("--probe-timeout", "1s", "--interval", "100ms")

    def turns():
        return "".join(call[-1] for call in node.calls() if call[1].startswith("--query-gpu") and "-i" in call)
    wait_for(lambda: turns().count("1") >= 6, timeout=90)
    assert max(map(len, turns().split("1"))) >= 4


def test_an_unkillable_child_delays_nothing_and_gets_no_twin(node):
    def whole_queries():
        return [call[0] for call in node.calls() if call[1].startswith("--query-gpu") and "-i" not in call]

    def hung_query():
        before = whole_queries()
        time.sleep(0.7)
        return before == whole_queries() and before

    agent = node.start("--probe-timeout", "3s")
    node.driver(hang=[3])
    wait_for(lambda: any("-i" in call for call in node.calls()) or hung_query())
    queries = whole_queries()
    with held(queries[-1]) as allowed:
        if not allowed:
            pytest.skip("the child could not be held: it hung in another call, or ptrace is forbidden")
        node.print(xid(3, 119))
        wait_for(agent.incidents)
        agent.observe(2)
        node.driver()
        agent.observe(3)
        assert whole_queries() == queries
    wait_for(lambda: whole_queries() != queries)


@pytest.mark.parametrize("failure", ["version_mismatch", "driver_not_loaded"])
def test_a_driver_upgrade_takes_no_gpu_out_of_service(node, failure):
    node.driver(driver="535.161.08")
    agent = node.start()
    node.driver(fail=failure)
    node.print("NVRM: API mismatch: the client has the version 590.48.01, but")
    wait_for(lambda: agent.report()["admission"] == "qualified_profile_only")
    assert agent.out_of_service() == [] and with_power(agent) == []
    assert agent.metric("gpuwitness_gpu_health") is None and agent.metric("gpuwitness_admission_fallback") == 1
    node.driver(driver="590.48.01")
    wait_for(lambda: agent.gpu(0)["readings"]["recovery_action"].get("value") == "None")
    agent.observe(4)
    assert [one["kind"] for one in agent.history()["incidents"]] == ["driver_mismatch"]
    assert agent.report()["health"] == "healthy"
    assert agent.report()["admission"] == "observed"
    assert {"reading": "driver_version", "from": "535.161.08", "to": "590.48.01"}.items() <= next(
        one for one in agent.history()["changes"] if one["reading"] == "driver_version").items()


def test_a_slow_node_is_not_a_broken_one(node):
    node.gpus = 4
    for gpu in range(4, 8):
        node.unplug(pci(gpu))
    node.driver(delay=0.55, set={str(gpu): {"persistence_mode": "Disabled"} for gpu in range(4)})
    agent = node.start("--probe-timeout", "2s")

    def turns():
        return "".join("i" if "-i" in call else "A" for call in node.calls() if call[1].startswith("--query-gpu"))
    wait_for(lambda: turns().endswith("iAA"), timeout=90)  # back to one call, with a timeout that fits it
    assert agent.history()["incidents"] == [] and len(with_power(agent)) == 4
    node.stop()
    done = node.run("doctor", "--probe-timeout", "2s")
    assert done.returncode == 0 and "slow, not broken" in done.stdout and "persistence mode is off" in done.stdout


@pytest.mark.parametrize("scenario, kind, severity", [
    ({"frozen": [5], "set": {"5": {"utilization.gpu": "97"}}}, "frozen", "unhealthy"),
    ({"frozen": [5], "apps": {"5": [{"pid": 9, "process_name": "a", "used_gpu_memory": 1}]}}, "frozen", "degraded"),
    ({"set": {"5": {"power.draw": "[N/A]"}}}, "partial", "degraded"),
    ({"reset_required": [5]}, "reset_required", "unhealthy"),
    ({"set": {"5": {"remapped_rows.pending": "Yes"}}}, "gpu_memory", "degraded"),
    ({"set": {"5": {"clocks_throttle_reasons.active": "0x0000000000000068"}}}, "slowdown", "degraded"),
    ({"set": {"5": {"pcie.link.width.current": "4", "utilization.gpu": "97"}}}, "link", "degraded"),
    ({"links_down": {"5": [3]}}, "link", "degraded"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_each_condition_opens_and_closes(node, scenario, kind, severity):
    agent = node.start("--interval", "50ms", "--frozen-after", "1s")
    node.driver(**scenario)
    wait_for(lambda: agent.incidents(kind=kind, severity=severity, index=5))
    agent.observe(4)
    assert len(agent.incidents()) == 1
    node.driver()
    wait_for(lambda: agent.closed(kind=kind, closed_by="observed"))


def test_pause_leaves_the_gpus_alone_and_outlasts_a_restart(node):
    agent = node.start()
    assert agent.ask("pause").returncode == 64
    assert agent.ask("pause", "--for", "1h").returncode == 0
    calls = node.calls()
    node.print(xid(1, 119))
    wait_for(agent.incidents)
    assert with_power(agent) == [] and "paused" in agent.ask("status").stdout
    agent.stop()
    agent = node.start(settled=False)
    wait_for(lambda: agent.report()["paused_until"])
    assert node.calls() == calls
    assert agent.ask("pause", "--resume").returncode == 0
    wait_for(lambda: len(with_power(agent)) == 8)
    agent.ask("pause", "--for", "3s")
    wait_for(lambda: len(with_power(agent)) == 8)


def test_a_change_is_stored_with_both_times(node):
    agent = node.start()
    node.driver(set={"2": {"clocks.sm": "1410", "temperature.gpu": "80"}})
    change, = wait_for(lambda: agent.history()["changes"])
    assert (change["pci"], change["reading"], change["from"], change["to"]) == (pci(2), "sm_clock_mhz", 1980, 1410)
    assert change["from_at"] < change["to_at"]
    agent.stop()
    assert change["from_at"] in node.start().ask("history").stdout


def test_drift_from_a_profile(node):
    assert node.run("profile", "--output", node.folder / "profile.json").returncode == 0
    agent = node.start("--profile", node.folder / "profile.json")
    agent.observe()
    assert agent.incidents() == []
    node.driver(driver="595.71.05")
    wait_for(lambda: len(agent.incidents(kind="drift")) == 8)
    assert agent.incidents()[0]["evidence"] == "driver_version is 595.71.05, not 590.48.01"
    assert agent.out_of_service() == []


FAULTY = {"8x-h100-535-power-brake": ["slowdown"] * 8, "a10-535-remap-pending": ["gpu_memory"],
          "8x-h100-535-gpu2-flags": ["slowdown"]}
READINGS = {"power_watts": "power.draw", "power_limit_watts": "power.limit", "temperature_celsius": "temperature.gpu",
            "sm_clock_mhz": "clocks.current.sm", "max_sm_clock_mhz": "clocks.max.sm", "fan_percent": "fan.speed",
            "utilization_percent": "utilization.gpu", "memory_used_mib": "memory.used",
            "memory_total_mib": "memory.total", "pcie_width": "pcie.link.width.current",
            "ecc_uncorrected_volatile": "ecc.errors.uncorrected.volatile.total",
            "remapped_rows_uncorrectable": "remapped_rows.uncorrectable"}


@pytest.mark.parametrize("machine", shared_files("nvidia-smi/*.json"))
def test_captured_machines(node, machine):
    for gpu in range(8):
        node.unplug(pci(gpu))
    node.smi = SHARED / "tools/fake-nvidia-smi"
    node.env.update(FAKE_SMI_MACHINE=str(machine), PATH="/usr/bin:/bin")
    scenario = node.folder / "scenario.json"
    scenario.unlink()
    captured = json.loads(machine.read_text())["gpus"]
    for want, gpu in zip(captured, json.loads(node.run("snapshot").stdout)["gpus"], strict=True):
        assert (gpu["pci"], gpu["uuid"], gpu["model"]) == (want["pci.bus_id"][4:].lower(), want["uuid"], want["name"])
        assert [name for name, one in gpu["readings"].items() if one["state"] == "unavailable"] == []
        for name, field in READINGS.items():
            number = re.match(r"[\d.]+", want[field])
            assert gpu["readings"][name].get("value") == (float(number[0]) if number else None), name
    for state in ({"jitter": "power"}, {"state": "load"}):
        replace(scenario, json.dumps(state))
        found = json.loads(node.run("doctor", "--json", "--interval", "1ms").stdout)
        assert [one["kind"] for one in found["incidents"]] == FAULTY.get(machine.stem, [])
        assert (found["health"] == "healthy") == (machine.stem not in FAULTY) and found["health"] != "unknown"


# Prints one captured failure. Its rows, if it has any, are rearranged into the columns that were asked for.
REPLAYING_SMI = """#!/usr/bin/python3
import json, os, sys
fault = json.load(open(os.environ["FAULT"]))
had = (fault["argv"] or "").partition("--query-gpu=")[2].split(" ")[0].split(",")
asked = sys.argv[1].partition("--query-gpu=")[2].split(",")
for line in (fault.get("output") or fault.get("stdout") or "").splitlines():
    cells = line.split(", ")
    if len(had) > 1 and len(cells) == len(had):
        row = {"index": "0", "pci.bus_id": "00000000:01:00.0", **dict(zip(had, cells))}
        line = ", ".join(row.get(field, "[N/A]") for field in asked)
    print(line)
sys.stderr.write(fault.get("stderr") or "")
sys.exit(fault["exit"] or 0)
"""
# The answers of the GPUs that are listed, and words of the problem.
FAULTS = {
    "lost-1-of-8-skip": ("a a a lost a a a a", ""), "lost-abort-520": ("lost", "Unknown Error"),
    "lost-abort-525": ("lost", "Unknown Error"), "lost-abort-gpu-is-lost": ("lost", "GPU is lost"),
    "lost-list": ("lost", "Unknown Error"), "lost-only-gpu": ("lost", ""),
    "nvml-unknown-error-container": ("", "Unknown Error"), "reset-required-h100": ("needs_reset", ""),
    "reset-required-laptop": ("needs_reset", ""), "run-driver-not-loaded": ("", "couldn't communicate"),
    "run-library-missing": ("", "libnvidia-ml"), "run-lost-abort-exit15": ("", "GPU is lost"),
    "run-lost-abort": ("", "Unknown Error"), "run-lost-by-uuid": ("", "Problem with GPU"),
    "run-lost-row": ("a lost a", ""), "run-no-devices-list": ("", "No devices"), "run-no-devices": ("", "No devices"),
    "run-no-permission": ("a a", ""), "run-reset-abort": ("", "reset must occur"),
    "run-unknown-field": ("", "not a valid field"), "run-version-mismatch-470": ("", "version mismatch"),
    "table-err-fan-525": ("", ""), "version-mismatch-535": ("", "version mismatch"),
}


@pytest.mark.parametrize("fault", shared_files("nvidia-smi/faults/*.json"))
def test_captured_failures(node, fault):
    for gpu in range(8):
        node.unplug(pci(gpu))
    node.smi = node.folder / "nvidia-smi"
    replace(node.smi, REPLAYING_SMI)
    node.smi.chmod(0o755)
    node.env["FAULT"] = str(fault)
    done = node.run("snapshot")
    snapshot = json.loads(done.stdout)
    answers, problem = FAULTS[fault.stem]
    assert " ".join(gpu["answer"].replace("answered", "a") for gpu in snapshot["gpus"]) == answers
    assert problem in (snapshot["problem"] or "")
    assert done.returncode == (0 if {"a", "needs_reset"} & set(answers.split()) else 3)
