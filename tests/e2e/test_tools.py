"""The commands that observe without an agent, and replays."""
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import FAKE_SMI, HTTP, PROGRAM, Node, clean_environment, gpuwitness, pci, replace, wait_for, xid

CAPPED = {"clocks.sm": "1830", "clocks.max.sm": "2100", "clocks_throttle_reasons.active": "0x0000000000000004",
          "power.limit": "500.00"}


def test_doctor_says_why_a_gpu_is_slow(node):
    node.driver(set={"1": CAPPED})
    done = node.run("doctor")
    assert done.returncode == 0
    assert "1830 of 2100 MHz: software power cap" in done.stdout and "below the default of 700 W" in done.stdout
    gpus = json.loads(node.run("doctor", "--json").stdout)["gpus"]
    assert [gpu["throttled"] for gpu in gpus[:2]] == [False, True]


def test_doctor_says_how_to_mend_a_sense(node):
    node.driver(fail="version_mismatch")
    node.log.unlink()
    done = node.run("doctor", "--json")
    senses = {one["name"]: one for one in json.loads(done.stdout)["senses"]}
    assert done.returncode == 3
    assert "Reload it" in senses["nvidia_smi"]["remedy"] and senses["kernel_log"]["state"] == "fails"
    assert senses["sysfs"]["detail"] == "8 NVIDIA GPUs on the bus"


def test_doctor_looks_again_before_it_calls_a_gpu_missing(node):
    node.driver(lost=[2])
    done = node.run("doctor", "--interval", "1ms")
    assert done.returncode == 2 and f"missing on GPU 2 ({pci(2)})" in done.stdout


def test_doctor_snapshot_and_profile_need_no_privilege():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        node = Node(folder)
        node.smi = shutil.copy(FAKE_SMI, folder)
        del node.env["FAKE_SMI_LOG"]
        user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        program = shutil.copy(PROGRAM, folder)
        results = [node.run(command, "--json", program=program, **user)
                   for command in ("doctor", "snapshot", "profile")]
    assert [done.returncode for done in results] == [0, 0, 0]
    doctor, snapshot, profile = (json.loads(done.stdout) for done in results)
    assert len(doctor["gpus"]) == len(snapshot["gpus"]) == profile["gpu_count"] == 8


def test_without_the_probe_no_command_starts_nvidia_smi(node):
    replace(node.root / "proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.216.03  Fri")
    replace(node.devices / pci(0) / "current_link_width", "16\n")
    for argv in (["doctor"], ["scan"], ["calibrate", "--", "true"], ["record", "-", "--for", "1ms"]):
        assert node.run(argv[0], "--no-hardware-probe", *argv[1:]).returncode == 0
    readings = json.loads(node.run("snapshot", "--no-hardware-probe").stdout)["gpus"][0]["readings"]
    assert (readings["driver_version"]["value"], readings["pcie_width"]["value"]) == ("535.216.03", 16)
    assert readings["power_watts"]["state"] == "unavailable"
    profile = json.loads(node.run("profile", "--no-hardware-probe", "--gpu-count", "2").stdout)
    assert (profile["gpu_count"], profile["device_name"], profile["filled"]) == (2, None, [])
    assert node.calls() == []


def test_diff_of_two_snapshots(node):
    replace(node.folder / "a", node.run("snapshot").stdout)
    node.driver(set={"1": CAPPED, "2": {"clocks.sm": "1890", "temperature.gpu": "90"}}, lost=[3])
    replace(node.folder / "b", node.run("snapshot").stdout.replace("\n", "\r\n").encode("utf-16"))
    changes = json.loads(gpuwitness("diff", "--json", node.folder / "a", node.folder / "b").stdout)["changes"]
    assert [(one["pci"], one["reading"], one["from"], one["to"]) for one in changes] == [
        (pci(1), "power_limit_watts", 700, 500), (pci(1), "sm_clock_mhz", 1980, 1830),
        (pci(1), "max_sm_clock_mhz", 1980, 2100), (pci(1), "throttle_reasons", ["gpu_idle"], ["sw_power_cap"]),
        (pci(3), "answer", "answered", "lost")]
    assert all(one["from_at"] < one["to_at"] for one in changes)
    assert gpuwitness("diff", node.folder / "a", node.folder / "a").stdout == "No change.\n"


@pytest.mark.parametrize("text, cause", [
    ("", "empty"), ("hello\n", "line 1: this is no snapshot"), ('{"a": 1}', "no snapshot"),
    ('{"at": "2026-01-01T00:00:00Z", "gpus": [', "cut off"), ('{"format": 2, "gpus": []}', "newer"),
    ('\n{"at": "2026-01-01T00:00:00Z", "gpus": [{"pci": "x"}]}', "line 2: gpus: pci: expected a PCI address"),
])
def test_a_file_that_is_no_recording_is_refused_and_kept(node, text, cause):
    path = node.folder / "file"
    path.write_text(text)
    assert cause in gpuwitness("diff", path, path).stderr
    done = node.run("run", "--replay", path, "--state-dir", node.state)
    assert done.returncode == 64 and cause in done.stderr
    if text:
        assert node.run("record", path, "--for", "1ms").returncode == 1 and path.read_text() == text


def test_a_recording_replays_marked_and_touches_nothing(node):
    path = node.folder / "recording.jsonl"
    recorder = subprocess.Popen([PROGRAM, "record", path, *node.flags(), "--interval", "100ms"], env=node.env)
    wait_for(lambda: path.exists() and path.read_text().count("\n") >= 2)
    node.driver(set={"1": CAPPED})
    node.print(xid(4, 79))
    wait_for(lambda: "sw_power_cap" in path.read_text() and "fallen off" in path.read_text())
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    frames = len(path.read_text().splitlines())
    assert node.run("record", path, "--for", "1ms").returncode == 0
    assert len([json.loads(line) for line in path.read_text().splitlines()]) > frames
    assert "software power cap" in gpuwitness("diff", path).stdout
    path.write_text(path.read_text() + '{"at": "2026')  # a crash

    calls = node.calls()
    node.flags = lambda: []
    agent = node.start("--replay", path, settled=False)
    wait_for(lambda: agent.incidents(code=79, replay=True) and agent.history()["changes"])
    assert agent.report()["replay"] and agent.history()["replay"] and agent.metric("gpuwitness_replay") == 1
    for argv in (["status"], ["history"], ["explain", "--gpu", "4"]):
        assert agent.ask(*argv).stdout.startswith("REPLAY")
    assert json.loads(gpuwitness("snapshot", "--replay", path).stdout)["replay"]
    assert "REPLAY" in agent.output.read_text() and "cut off" in agent.output.read_text()
    assert agent.out_of_service() == [] and node.calls() == calls and not (node.state / "ledger.db").exists()


def test_profile_fills_only_what_was_left_out(node):
    done = node.run("profile", "--device-name", "mine", "--memory-mib", "1")
    assert {"device_name": "mine", "driver_version": "590.48.01", "compute_capability": "9.0", "memory_mib": 1,
            "gpu_count": 8, "filled": ["driver_version", "compute_capability", "gpu_count"]}.items() <= json.loads(
                done.stdout).items()
    assert "driver_version, compute_capability, gpu_count" in done.stderr


def test_profile_asks_which_card_is_meant(node):
    node.driver(set={"7": {"name": "NVIDIA T400", "memory.total": "4096"}})
    done = node.run("profile", "--output", node.folder / "profile")
    assert done.returncode == 64 and "--gpu 7  NVIDIA T400" in done.stderr and not (node.folder / "profile").exists()
    for flags in (["--gpu", "7"], ["--device-name", "NVIDIA T400"]):
        profile = json.loads(node.run("profile", *flags).stdout)
        assert (profile["device_name"], profile["memory_mib"], profile["gpu_count"]) == ("NVIDIA T400", 4096, 1)


@pytest.mark.parametrize("text, cause", [
    ('{"gpu_cuont": 8}', "did you mean 'gpu_count'"), ('{"memory_mib": "lots"}', "memory_mib cannot be 'lots'"),
    ("", "no profile"), ('{"format": 2}', "newer")])
def test_a_wrong_profile_is_refused(node, text, cause):
    replace(node.folder / "profile", text)
    done = node.run("doctor", "--profile", node.folder / "profile")
    assert done.returncode == 64 and cause in done.stderr


def test_calibrate_records_the_conditions_and_passes_on_the_status(node):
    replace(node.folder / "next", json.dumps({"set": {str(gpu): CAPPED for gpu in range(8)}}))
    script = ('echo working; mv next scenario.json; n=$(grep -c query-gpu calls);'
              'until [ $(grep -c query-gpu calls) -gt $((n + 1)) ]; do sleep 0.1; done; exit 7')
    done = node.run("calibrate", "--", "sh", "-c", script, cwd=node.folder)
    profile = json.loads(done.stdout)
    conditions = profile["conditions"]
    assert done.returncode == conditions["exit_status"] == 7 and "working" in done.stderr
    assert conditions["command"] == ["sh"], "arguments may hold secrets"
    assert "software power cap" in done.stderr and profile["power_limit_watts"] == 500
    gpu = conditions["gpus"][0]
    assert (gpu["lowest_sm_clock_mhz"], gpu["highest_sm_clock_mhz"]) == (1830, 1980)
    assert "sw_power_cap" in gpu["throttle_reasons"]
    assert "sm_clock_mhz" in [change["reading"] for change in conditions["changes"]]

    replace(node.folder / "profile", done.stdout)
    assert node.run("doctor", "--profile", node.folder / "profile").returncode == 0
    node.driver()
    assert "power_limit_watts is 700, not 500" in node.run("doctor", "--profile", node.folder / "profile").stdout


def test_calibrate_with_a_command_that_cannot_run_or_is_ended(node):
    assert node.run("calibrate", "--", "/no/such").returncode == 127
    assert node.run("calibrate", "--output", "/no/such/file", "--", "touch", node.folder / "ran").returncode == 64
    assert not (node.folder / "ran").exists()
    output = node.folder / "profile"
    with subprocess.Popen([PROGRAM, "calibrate", *node.flags(), "--output", output, "--", "sh", "-c",
                           "echo up; exec sleep 600"], env=node.env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"up\n"
        process.terminate()
        assert process.wait() == json.loads(output.read_text())["conditions"]["exit_status"] == 143


@pytest.mark.parametrize("line, want", [
    ("11-15-2024 08:38:09 RAM 6185/7620MB (lfb 8x2MB) CPU [15%@729] GR3D_FREQ 63%@[621] gpu@53.343C tj@53.968C "
     "VDD_IN 12479mW/12479mW VDD_CPU_GPU_CV 4667mW/4667mW", [63, 621, 53.343, 4.667, 12.479, 6185]),
    ("RAM 3276/7859MB (lfb 5x4MB) GR3D_FREQ 0%@114 GPU@39.5C VDD_SYS_GPU 182/182 VDD_IN 5297/5297",
     [0, 114, 39.5, 0.182, 5.297, 3276]),
    ("RAM 10/7620MB GR3D_FREQ 0% gpu@-256C", [0, None, None, None, None, 10]),
    ("RAM 10/7620MB GR3D_FREQ @[1000,1000,1000] gpu@52.9C/53.1C", [None, 1000, 52.9, None, None, 10]),
])
def test_a_jetson_is_read_from_tegrastats_and_nvpmodels_files(tmp_path, line, want):
    node = Node(tmp_path, gpus=0)
    node.smi = "/no/nvidia-smi"
    replace(node.root / "proc/device-tree/model", "NVIDIA Jetson Orin Nano\0")
    replace(node.root / "var/lib/nvpmodel/status", "pmode:0002 fmode:quiet")
    replace(node.root / "etc/nvpmodel.conf", "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n")
    replace(tmp_path / "bin/tegrastats", f"#!/bin/sh\nwhile echo '{line}'; do sleep 1; done\n")
    (tmp_path / "bin/tegrastats").chmod(0o755)
    node.env["PATH"] = f"{tmp_path}/bin:/usr/bin:/bin"
    gpu, = json.loads(node.run("snapshot").stdout)["gpus"]
    assert (gpu["model"], gpu["readings"]["power_mode"]["value"]) == ("NVIDIA Jetson Orin Nano", "MAXN_SUPER")
    names = ["utilization_percent", "sm_clock_mhz", "temperature_celsius", "power_watts", "module_power_watts",
             "memory_used_mib"]
    assert [gpu["readings"][name].get("value") for name in names] == want
    done = node.run("doctor")
    assert done.returncode == 0 and "power mode MAXN_SUPER" in done.stdout


def test_the_demo_tells_its_story_and_serves(tmp_path):
    story, messages = Path(tmp_path, "story"), Path(tmp_path, "messages")
    with story.open("w") as out, messages.open("w") as err:
        demo = subprocess.Popen([PROGRAM, "demo", "--listen", "127.0.0.1:0", "--interval", "100ms", "--for", "5m"],
                                stdout=out, stderr=err, env=clean_environment(TMPDIR=str(tmp_path)))
    try:
        wait_for(lambda: "That was a replay" in story.read_text())
        url = messages.read_text().split("serving ")[1].split("/metrics")[0]
        history = json.load(HTTP.open(url + "/api/v1/incidents"))
    finally:
        demo.terminate()
    assert demo.wait() == 0 and not list(tmp_path.glob("gpuwitness-demo-*"))
    assert history["replay"]
    assert [(one["kind"], one["index"], one["closed_by"]) for one in history["incidents"]] == [
        ("xid", 7, "reboot"), ("slow", 2, "observed"), ("frozen", 7, "observed")]
    text = story.read_text()
    marks = ["demo-node: healthy", "Xid 119 on GPU 7", "slow on GPU 2", "the node is unhealthy, with 2",
             "frozen on GPU 7", "has had a reboot"]
    assert [text.index(mark) for mark in marks] == sorted(text.index(mark) for mark in marks)
