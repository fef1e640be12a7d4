"""GPUs beside their peers: in the agent, in doctor, and across the fleet."""
import csv
import io
import json
import subprocess
import time

import pytest

from fleet import Prometheus, VictoriaMetrics, series
from harness import ROOT, gpuwitness, pci, replace, wait_for
from test_host import write

WORKING = {"utilization.gpu": "100", "utilization.memory": "40", "power.draw": "650.00",
           "clocks_throttle_reasons.active": "0x0000000000000000"}
SLOW = {"clocks.sm": "1100", "power.draw": "400.00", "clocks_throttle_reasons.active": "0x0000000000000002"}


def load(node, **odd):
    """All GPUs work. `gpu5={...}` gives one other readings."""
    node.driver(set={str(gpu): {**WORKING, **odd.get(f"gpu{gpu}", {})} for gpu in range(8)})


def start(node, thresholds="{}"):
    replace(node.folder / "policy.yaml", f"thresholds: {thresholds}\n")
    return node.start("--interval", "50ms", "--policy", node.folder / "policy.yaml")


def test_a_slow_gpu_in_status_and_explain(node):
    load(node, gpu5=SLOW)
    agent = start(node, "{slow_for: 1s}")
    incident, = wait_for(agent.incidents)
    assert incident["summary"] == "Under load the GPU's clock is 44% below its peers', because someone has set it"
    assert (incident["index"], incident["severity"], agent.out_of_service()) == (5, "degraded", [])
    assert "1100 MHz (" in agent.ask("status").stdout
    rows = json.loads(agent.ask("explain", "--gpu", "5", "--json").stdout)["comparison"]
    assert {"reading": "sm_clock_mhz", "own": "1100", "peers": "1980"} in rows
    assert "ITS PEERS" in agent.ask("explain", "--gpu", "5").stdout
    load(node)
    assert wait_for(agent.closed)[0]["closed_by"] == "observed"


@pytest.mark.parametrize("thresholds, cause", [
    ("{slow_clok: 0.8}", "did you mean 'slow_clock'"), ("{slow_clock: 80}", "a share up to 1"),
    ("{stalled_for: soon}", "a duration"), ("{stalled_utilization: 0.99}", "a percentage"), ("[1]", "names go under")])
def test_a_wrong_threshold_is_refused(node, thresholds, cause):
    replace(node.folder / "policy.yaml", f"thresholds: {thresholds}\n")
    done = node.run("doctor", "--policy", node.folder / "policy.yaml")
    assert done.returncode == 64 and cause in done.stderr


@pytest.mark.parametrize("readings, words", [
    ({"power.limit": "500.00", "enforced.power.limit": "500.00"}, "power limit 500 W, and its peers' 700 W"),
    ({"ecc.mode.current": "Disabled"}, "ECC is off, and on for its peers"),
    ({"vbios_version": "96.00.30.00.01"}, "VBIOS 96.00.30.00.01, and its peers' 96.00.74.00.01"),
    ({"remapped_rows.correctable": "70"}, "70 memory rows were remapped"),
    ({"ecc.errors.uncorrected.aggregate.total": "300"}, "300 uncorrectable"),
    (SLOW, "slow just now")])
def test_doctor_names_the_odd_one_and_does_not_accept_it(node, readings, words):
    load(node, gpu5=readings)
    done = node.run("doctor")
    assert done.returncode == 0 and done.stdout.count(words) == 1
    assert node.run("doctor", "--gpu-count", "8").returncode == 1


def test_doctor_accepts_only_the_right_count(node):
    assert [node.run("doctor", "--gpu-count", count).returncode != 0 for count in (8, 9)] == [False, True]


def test_doctor_names_acs_and_the_iommu_on_bare_metal(node):
    switch = node.root / "sys/devices/pci0000:00/0000:00:01.0/0000:02:00.0"
    switch.mkdir(parents=True)
    (node.devices / switch.name).symlink_to(switch)
    (node.devices / pci(2)).rename(switch / pci(2))
    (node.devices / pci(2)).symlink_to(switch / pci(2))

    def remarks(acs_control, iommu):
        other_capability = b"\x01\x00\x01\x14".ljust(0x40, b"\0")
        replace(switch / "config",
                (bytes(256) + other_capability + b"\x0d\0\x01\0\x1f\0" + acs_control).ljust(4096, b"\0"))
        replace(node.devices / pci(2) / "iommu_group/type", iommu)
        return [text[:9] for text in json.loads(node.run("doctor", "--json").stdout)["remarks"]]
    assert remarks(b"\0", "identity\n") == []
    assert remarks(b"\x1d", "DMA-FQ\n") == ["ACS is on", "The IOMMU"]
    write(node, {"proc/cpuinfo": "flags\t: fpu hypervisor"})
    assert remarks(b"\x1d", "DMA-FQ\n") == []


def working_node(name, clock, power, job, limit=700, utilization=1):
    text = series("gpuwitness_paused", 0, node=name)
    for gpu in range(2):
        labels = {"node": name, "cluster": "a", "pci": pci(gpu), "gpu": str(gpu)}
        text += (series("gpuwitness_gpu_info", model="H100", uuid=f"GPU-{name}-{gpu}", **labels)
                 + series("gpuwitness_gpu_sm_clock_hertz", clock * 1e6, **labels)
                 + series("gpuwitness_gpu_power_watts", power, **labels)
                 + series("gpuwitness_gpu_enforced_power_limit_watts", limit, **labels)
                 + series("gpuwitness_gpu_utilization_ratio", utilization, **labels))
        if job:
            text += series("gpuwitness_gpu_workload", workload_namespace="ml", owner_kind="Job", owner=job, **labels)
    return text


def test_a_node_that_is_slow_throughout_shows_only_across_the_fleet(tmp_path, keep):
    text = "".join([working_node("n1", 1980, 650, "train"), working_node("n2", 1980, 660, "train"),
                    working_node("n3", 1400, 450, "train"), working_node("capped", 1500, 700, ""),
                    working_node("limited", 1200, 300, "", limit=300),
                    working_node("idle", 345, 70, "", utilization=0)])
    now = int(time.time())
    lines = [f"{line} {at}" for line in text.splitlines() for at in range(now - 600, now - 14, 15)]
    replace(tmp_path / "past", "\n".join(lines) + "\n# EOF\n")
    subprocess.run(["promtool", "tsdb", "create-blocks-from", "openmetrics", tmp_path / "past", tmp_path / "tsdb"],
                   check=True, capture_output=True)
    stores = keep(Prometheus(tmp_path, [])), keep(VictoriaMetrics(tmp_path, []))
    stores[1].load(lines)
    panels = json.loads((ROOT / "deploy/grafana/gpuwitness.json").read_text())["panels"]
    for store in stores:
        def ranking(*flags):
            return gpuwitness("fleet", "--slow", "--prometheus", store.url, *flags).stdout
        gpus = json.loads(ranking("--json"))["gpus"]
        assert [(one["node"], one["clock_ratio"], one["within_job"]) for one in gpus if one["slow"]] == [
            ("n3", 0.707, True)] * 2
        assert {one["node"] for one in gpus} == {"n1", "n2", "n3", "capped", "limited"}
        assert [row["slow"] for row in csv.DictReader(io.StringIO(ranking("--csv")))] == ["true"] * 2 + ["false"] * 8
        assert "\n".join(ranking().splitlines()[:7]) in (ROOT / "docs/slow-gpus.md").read_text(), ranking()
        by_job, by_model = ({one["metric"]["node"]: round(float(one["value"][1]), 2)
                             for one in store.query(panel["targets"][0]["expr"])}
                            for panel in panels if panel["title"].startswith("Against their"))
        assert by_job == {"n1": 1, "n2": 1, "n3": 0.71} and by_model["n3"] < 1 < by_model["n1"]
