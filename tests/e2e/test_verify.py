"""verify: what it makes of each load test's output, and of what happens meanwhile."""
import json
import os
import sys
import time

import pytest

from conftest import shared_files
from harness import Node, gpuwitness, pci, replace, wait_for, xid
from load_tests import OK, burn, printing, uuid_line

SAMPLE_GPUS = {"dcgm3-pass": 4, "dcgm3-all-skipped": 1, "dcgm4-persistence-mode-off": 1, "gpu-burn-a400-pass": 1,
               "gpu-burn-ok-without-work": 1, "gpu-burn-t4-faulty": 1, "nvbandwidth-json-one-gpu-pass": 1}
EXITS = {"passed": 0, "failed": 2, "inconclusive": 3}


def verify(node, script, *flags):
    done = node.run("verify", "--json", "--interval", "30ms", "--state-dir", node.state, *flags, "--", "sh", "-c",
                    script)
    result = json.loads(done.stdout)
    assert done.returncode == EXITS[result["verdict"]]
    return {**result, "stderr": done.stderr}


def outcome(result):
    return result["verdict"], result["failed_gpus"]


def loading(node, gpus, seconds=1.5, **odd):
    """A script during which these GPUs work."""
    busy = {str(gpu): {"utilization.gpu": "100", "power.draw": "650.00", **odd.get(f"gpu{gpu}", {})} for gpu in gpus}
    replace(node.folder / "busy.json", json.dumps({"count": node.gpus, "set": busy}))
    calls = f"$(wc -l <{node.folder}/calls)"
    return (f"cd {node.folder}; cp scenario.json idle.json; mv busy.json scenario.json; end=$(({calls} + 25)); "
            f"sleep {seconds}; while [ {calls} -lt $end ]; do sleep 0.1; done; mv idle.json scenario.json")


@pytest.mark.parametrize("sample", shared_files("load-tests/*.json"))
@pytest.mark.parametrize("label", ["", " 0: "])
def test_published_output(sample, label, tmp_path):
    wanted = json.loads(sample.read_text())
    node = Node(tmp_path, SAMPLE_GPUS.get(sample.stem, 8))
    lines = sample.with_suffix(".txt").read_bytes().split(b"\n")
    result = verify(node, printing(node, b"".join(label.encode() + line + b"\n" for line in lines), wanted["exit"]))
    assert outcome(result) == (wanted["verdict"], [pci(gpu) for gpu in wanted["failed_gpus"]])
    assert result["tools"] == [wanted["tool"]]


NCCL = ("# nThread 1 nGpus 8 validation: {}\n"
        + "".join(f"#  Rank  {i} Group  0 Pid 7 on n device  {i} [0x{pci(i)[5:7]}] H100\n" for i in range(8))
        + "  33554432  256  float  sum  -1  35.1  0.03  0.05  0  34.9  0.03  0.05  0\n# Out of bounds values : 0 OK\n")
ALL_HERE = "".join(map(uuid_line, range(8)))
ALL_ELSEWHERE = "".join(map(uuid_line, range(16, 24)))


def tasks(label, **odd):
    """One gpu-burn for each GPU, all at once. The one on GPU 2 is odd."""
    runs = [burn(odd.get("verdict", "OK"), rates=odd.get("rates"), head=uuid_line(gpu)) if gpu == 2
            else burn("OK", head=uuid_line(gpu)) for gpu in range(8)]
    return "".join(f"{label.format(task)}{line}\n"
                   for lines in zip(*(run.split("\n") for run in runs)) for task, line in enumerate(lines))


def progress(counts):
    cells = " - ".join(f"{count} (18000 Gflop/s)" for count in counts)
    return f"\r9.0%  proc'd: {cells}   errors: {'- '.join(['0 '] * 8)}  temps: 60 C\n"


def dcgm(**tests):
    results = [{"name": name, "results": [{"entity_id": gpu, **outcome} for gpu in range(8)]}
               for name, outcome in tests.items()]
    return json.dumps({"DCGM Diagnostic": {"test_categories": [{"category": "Hardware", "tests": results}]}})


PASS, SKIP = {"status": "Pass"}, {"status": "Skip"}
CASES = {
    "into a pipe": (ALL_HERE + burn("FAULTY", *OK[1:]).replace("Tested", "Burning for 60 seconds.\n" * 8 + "Tested"),
                    "failed", [0]),
    "after a script's own nvidia-smi -L": (ALL_HERE + burn(*OK, head=ALL_HERE), "passed", []),
    "all workers hang": (burn(*OK, head=progress([800] * 8)), "inconclusive", []),
    "runs with other options": ("".join(burn("OK", rates=[9000 if gpu == 2 else 18000], head=uuid_line(gpu)
                                             + f"Initialized device 0 (1 MB of it), using {mode}\n")
                                        for gpu, mode in enumerate(["FLOATS"] * 2 + ["DOUBLES"] + ["FLOATS"] * 5)),
                                "passed", []),
    "a killed run": (burn(*OK, errors=["0  (DIED!)", *["0 "] * 7]).split("Tested")[0], "inconclusive", []),
    "DCGM fails all for one": (dcgm(pcie={"status": "Fail"}).replace(': 2, ', ': 2, "warnings": "narrow", '),
                               "failed", [2]),
    "tasks": (tasks("{}: "), "passed", []),
    "a faulty task": (tasks("[1,{}]<stdout>:", verdict="FAULTY"), "failed", [2]),
    "a slow task": (tasks("{}: ", rates=[9000]), "failed", [2]),
    "a faulty task without a label": (tasks("", verdict="FAULTY"), "failed", []),
    "tasks without labels": (tasks(""), "inconclusive", []),
    "another node's fault": (burn(*OK, head=ALL_HERE) + burn("FAULTY", *OK[1:], head=ALL_ELSEWHERE), "passed", []),
    "a worker that hangs": (burn(*OK, head=progress([10] * 8)).replace("800 (", "10 (", 1), "failed", [0]),
    "a worker that starts late": (burn(*OK, head=progress([0] + [10] * 7) + progress([10] + [400] * 7))
                                  .replace("800 (", "400 (", 1), "passed", []),
    "a worker without memory": (burn(*OK, errors=["0  (DIED!)", *["0 "] * 7],
                                     head="Couldn't init a GPU test: CUDA_ERROR_OUT_OF_MEMORY\n"), "inconclusive", []),
    "NCCL with a few bytes": (NCCL.format(1).replace("33554432", "8"), "inconclusive", []),
    "DCGM with its nvbandwidth test": (dcgm(memory=PASS, nvbandwidth=PASS), "passed", []),
    "DCGM only made a context": (dcgm(context_create=PASS), "inconclusive", []),
    "DCGM skipped all but copies": (dcgm(memory=SKIP, pcie=PASS), "inconclusive", []),
    "DCGM without load, then gpu-burn": (dcgm(memory=SKIP) + burn(*OK), "passed", []),
    "DCGM passes with a warning": (dcgm(memory={**PASS, "warnings": [{"warning": "no memory"}]}), "inconclusive", []),
    "a slow GPU": (burn(*OK, rates=[18000] * 7 + [14000]), "failed", [7]),
    "most GPUs slow": (burn(*OK, rates=[18000] * 2 + [11000] * 6), "inconclusive", []),
    "rates that differ a little": (burn(*OK, rates=[18000] * 7 + [16500]), "passed", []),
    "a dead worker": (burn(*OK, errors=["0 ", "0  (DIED!)", *["0 "] * 6]), "failed", [1]),
    "one without work": (burn(*OK, rates=[18000] * 7 + [0]), "inconclusive", []),
    "cut off": (burn(*OK).split("Tested")[0], "inconclusive", []),
    "one GPU by -i": (burn("FAULTY", head="Initialized device 3 with 80 MB\n"), "failed", [3]),
    "one GPU in a container": (burn("FAULTY", head=uuid_line(5)),
                               "failed", [5]),
    "one GPU, and nothing says which": (burn("FAULTY"), "failed", []),
    "only one of eight": (burn("OK"), "inconclusive", []),
    "two tools": (NCCL.format(1) + burn("OK", "FAULTY", *OK[2:]), "failed", [1]),
    "NCCL": (NCCL.format(1), "passed", []),
    "NCCL unchecked": (NCCL.format(0), "inconclusive", []),
    "too many ranks": ("# nThread 1 nGpus 9\nn: Test CUDA failure common.cu:1 'invalid device ordinal'\n",
                       "inconclusive", []),
    "DCGM's table": ("| Diagnostic | Result |\n| Memory | Pass |\n", "inconclusive", []),
    "DCGM did not start": ('{"DCGM Diagnostic": {"runtime_error": "already running"}}', "inconclusive", []),
    "DCGM cut off": ('{"DCGM Diagnostic": {"test_categories": [', "inconclusive", []),
    "DCGM 3.1": (json.dumps({"DCGM GPU Diagnostic": {"test_categories": [{"category": "Hardware", "tests": [
        {"name": "GPU Memory", "results": [{"gpu_ids": "2", "status": "Fail", "warnings": "a mismatch"}]}]}]}}),
        "failed", [2]),
}


@pytest.mark.parametrize("case", CASES)
def test_output_that_the_exit_status_hides(node, case):
    text, verdict, failed = CASES[case]
    assert outcome(verify(node, printing(node, text))) == (verdict, [pci(gpu) for gpu in failed])


def test_a_run_on_another_machine_proves_nothing_here(node):
    result = verify(node, "sleep 5; " + printing(node, burn("FAULTY", *OK[1:], head=ALL_ELSEWHERE)))
    assert outcome(result) == ("inconclusive", []) and "another machine" in result["remarks"][0]
    both = burn(*OK, head=ALL_HERE) + burn(*OK, head=ALL_ELSEWHERE)
    assert outcome(verify(node, printing(node, both, status=1))) == ("inconclusive", [])


def test_a_node_does_not_pass_without_a_gpu_that_has_vanished(node):
    agent = node.start()
    node.driver(absent=[3])
    node.unplug(pci(3))
    wait_for(agent.out_of_service)
    result = verify(node, printing(node, burn(*OK[1:])))
    assert result["verdict"] == "inconclusive" and f"{pci(3)} does not answer" in result["stderr"]


def test_cudas_order_is_that_of_the_chosen_gpus(node):
    result = verify(node, "echo $CUDA_DEVICE_ORDER $CUDA_VISIBLE_DEVICES; " + printing(node, burn("OK", "FAULTY")),
                    "--gpu", "6,2")
    assert outcome(result) == ("failed", [pci(6)]) \
        and "PCI_BUS_ID GPU-00000002-0000-0000-0000-000000000002,GPU-00000006" in result["stderr"]
    node.env["CUDA_VISIBLE_DEVICES"] = "4"
    assert outcome(verify(node, printing(node, burn("FAULTY")))) == ("failed", [pci(4)])


def test_a_wrapper_that_chooses_another_gpu_is_found_out_by_the_load(node):
    assert outcome(verify(node, loading(node, [5]) + "; " + printing(node, burn("FAULTY")), "--gpu", "2")) == ("failed",
                                                                                                               [pci(5)])


def test_any_other_command_must_exit_0_and_load_each_gpu(node):
    assert outcome(verify(node, "true")) == ("inconclusive", [])
    assert outcome(verify(node, loading(node, range(7)))) == ("inconclusive", [])
    assert outcome(verify(node, loading(node, range(8)))) == ("passed", [])
    assert outcome(verify(node, "exit 1", "--gpu", "3")) == ("failed", [])
    assert outcome(verify(node, loading(node, [3]) + "; exit 1", "--gpu", "3")) == ("failed", [pci(3)])
    assert outcome(verify(node, "no-such-program")) == ("inconclusive", [])


def test_the_kernel_log_and_the_readings_outrank_the_tool(node):
    logs = f"echo '[ 5000.000000] {xid(4, 119)}' >>{node.log}; "
    assert outcome(verify(node, logs + printing(node, burn(*OK)))) == ("failed", [pci(4)])
    assert outcome(verify(node, printing(node, burn(*OK)))) == ("passed", [])
    slow = loading(node, range(8), 3, gpu2={"clocks.sm": "1100", "power.draw": "400.00"})
    assert outcome(verify(node, slow)) == ("failed", [pci(2)])


def test_a_gpu_with_a_workload_is_refused_unless_forced(node):
    node.driver(apps={"3": [{"pid": 70, "process_name": "train", "used_gpu_memory": 1}]})
    started = node.folder / "started"
    result = verify(node, f"touch {started}")
    assert result["verdict"] == "inconclusive" and "in use by train" in result["stderr"] and not started.exists()
    assert verify(node, printing(node, burn("OK")), "--gpu", "2")["verdict"] == "passed"
    assert verify(node, printing(node, burn(*OK)), "--force")["verdict"] == "passed"


def test_the_deadline_ends_the_whole_test_and_progress_shows(node):
    result = verify(node, f"{sys.executable} -c 'import time; time.sleep(100)' & echo $! >{node.folder}/pid; wait",
                    "--deadline", "7s")
    assert result["verdict"] == "inconclusive" and "--deadline" in result["reasons"][0] \
        and "0 of 8 GPUs under load" in result["stderr"]
    stat = f"/proc/{(node.folder / 'pid').read_text().strip()}/cmdline"
    wait_for(lambda: not os.path.exists(stat) or not open(stat).read())


def test_the_agent_hears_of_a_failure_and_a_pass_and_of_nothing_else(node):
    agent = node.start()
    node.print(xid(1, 48))
    wait_for(agent.incidents)
    time.sleep(0.05)
    verify(node, printing(node, burn(*OK, rates=[0] * 8)))
    verify(node, printing(node, burn(*OK[:5], "FAULTY", *OK[6:])))
    agent.observe()
    assert agent.out_of_service() == [pci(1), pci(5)]
    assert agent.incidents(kind="load_test")[0]["evidence"] == "gpu-burn: it computed wrong results"
    verify(node, printing(node, burn(*OK)))
    wait_for(lambda: not agent.out_of_service())
    assert [one["closed_by"] for one in agent.closed()] == ["verified"] * 2


def test_with_the_setting_a_repaired_gpu_waits_for_its_test(node):
    node.start("--require-verify")
    node.print(xid(7, 119))
    wait_for(node.agents[0].out_of_service)
    node.reboot()
    agent = node.start("--require-verify")
    wait_for(agent.closed)
    assert agent.out_of_service() == [pci(7)] and "waits for a load test" in agent.ask("status").stdout
    assert [agent.ask("status", "--caller", who).returncode for who in ("verify", "kured", "prolog")] == [0, 1, 1]
    verify(node, printing(node, burn(*OK)))
    assert agent.out_of_service() == [] and agent.ask("status", "--caller", "verify").returncode == 1


def test_two_profiles_are_compared(node):
    def profile(name, **readings):
        node.driver(set={str(gpu): readings for gpu in range(8)})
        return node.run("profile", "--output", node.folder / name).stderr

    def diff(first, second):
        return gpuwitness("diff", node.folder / first, node.folder / second)
    assert "throttled" not in profile("full")
    assert "throttled" in profile("capped", **{"power.limit": "350.00", "clocks_throttle_reasons.active": "0x4"})
    assert json.loads((node.folder / "capped").read_text())["power_limit_watts"] == 350
    assert diff("full", "capped").stdout == "These runs are not comparable: the power limit was 700 W, then 350 W.\n"
    assert diff("full", "full").stdout.startswith("These runs are comparable")
    for name, clock in (("fast", "1980"), ("locked", "1100")):
        node.driver(set={"2": {"clocks.sm": clock}})
        node.run("calibrate", "--output", node.folder / name, "--", "true")
    assert "clock was 1980 MHz, then 1100 MHz" in diff("fast", "locked").stdout
    node.driver(lost=[2])
    node.run("profile", "--output", node.folder / "lost")
    assert "answered was 8, then 7" in diff("full", "lost").stdout
    assert "scenario.json is none (line 1: " in diff("full", "scenario.json").stderr
