"""Runs on the lab's Kubernetes node: the remediation loop, with the chart's own rights.

The controller is a plain process here, so that it can be killed at once. Nodes other than the lab's are mere objects.
"""
import json
import os
import shutil
import sys
import time
import uuid
from pathlib import Path

import steps
from cluster_steps import (WORK, conditions, counts, get, in_pod, install, our_events, prepare, run, served, until,
                           workload)
from harness import PROGRAM, Service, clean_environment, replace, xid
from kube import uuid as gpu_uuid
from load_tests import OK, burn

SENTINEL = Path("/run/reboot-required")
CREDENTIALS = WORK / "credentials"
VALUES = {"enabled": True, "hostNetwork": True, "testJob": "burn-in", "settings": {"interval": "500ms"}}
TYPES = ["GpuResetRequired", "GpuRebootRequired", "GpuInspectionRequired"]


def controller(*flags):
    return Service([PROGRAM, "remediate", "--kube-api", "https://127.0.0.1:443", "--kube-credentials", CREDENTIALS,
                    "--kube-namespace", "gpuwitness", "--listen", "127.0.0.1:0", "--interval", "300ms", "--act",
                    *flags], WORK, clean_environment())


def create(*objects):
    run("kubectl", "create", "--validate=false", "-f", "-",
        text=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def step_of(name="lab"):
    notes = get("node", name)["metadata"].get("annotations", {})
    return json.loads(notes.get("gpuwitness/remediation", "{}")).get("step")


def cordoned():
    return [one["metadata"]["name"] for one in get("nodes")["items"] if one["spec"].get("unschedulable")]


def reasons(name):
    return {one["reason"] for one in our_events() if one["involvedObject"]["name"] == name}


def status(need, boot="first"):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    said = {"Ready": "True", **{kind: str(kind == need) for kind in TYPES}}
    return {"nodeInfo": {"bootID": boot}, "conditions": [
        {"type": kind, "status": word, "lastHeartbeatTime": now, "lastTransitionTime": now}
        for kind, word in said.items()]}


def add_nodes(need, *names, **spec):
    create(*({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"made-up": "yes"}},
              "spec": spec, "status": status(need)} for name in names))


def report_on(name, need, **more):
    run("kubectl", "patch", "node", name, "--subresource=status", "-p", json.dumps({"status": status(need, **more)}))


def rounds(service, count=10):
    """Waits until the leader has renewed its Lease that often, which it does at most once a round."""
    seen = set()
    until(lambda: seen.add(run("kubectl", "-n", "gpuwitness", "get", "lease", "-o",
                               "jsonpath={..renewTime}")) or len(seen) > count)
    assert service.metric("gpuwitness_remediation_acting") == 1


def reboot(node):
    """What kured and a reboot do."""
    node.reboot()
    node.boot_file.write_text(f"{uuid.uuid4()}\n")
    run("lab-stop", "kubelet")
    run("lab-start", "kubelet")


def a_drill_starts_nothing_and_the_dry_run_changes_no_object(node):
    install(node, remediate=VALUES)
    create({"apiVersion": "v1", "kind": "Pod", **workload("train", 0)})
    until(lambda: conditions().get("GpuRebootRequired", {}).get("status") == "False")
    until(lambda: "DRILL" in run("kubectl", "-n", "gpuwitness", "exec", "ds/gpuwitness", "--", "gpuwitness", "drill",
                                 "--gpu", "1", check=False))
    until(lambda: "gpuwitness_remediation_up 1" in served("/metrics", "127.0.0.1:15135"))
    assert conditions()["GpuRebootRequired"]["status"] == "False"
    before = get("node", "lab")
    node.print(xid(7, 119))
    logs = ["kubectl", "-n", "gpuwitness", "logs", "deploy/gpuwitness-remediate"]
    said = until(lambda: "would" in (log := run(*logs, check=False)) and log)
    assert "lab: would cordon it, evict default/train, and ask for a reboot. Xid 119 on GPU 7" in said
    after = get("node", "lab")
    for seen in (before, after):  # the agent's, which follows the fault
        seen["metadata"]["annotations"].pop("gpuwitness/out-of-service", None)
    assert all(before["metadata"][key] == after["metadata"][key] for key in ("labels", "annotations"))
    assert before["spec"] == after["spec"] and "deletionTimestamp" not in get("pod", "train")["metadata"]
    assert get("leases", "-n", "gpuwitness")["items"] == [] and reasons("lab") <= {"GpuUnhealthy"}


def a_disruption_budget_holds_the_drain_up(node):
    until(lambda: get("pod", "train")["status"]["phase"] == "Running")
    run("kubectl", "create", "pdb", "train", "--selector=app=train", "--min-available=1")
    run("kubectl", "-n", "gpuwitness", "create", "cronjob", "burn-in", "--image=localhost/busybox:lab",
        "--schedule=0 0 30 2 *", "--", "sleep", "3")
    install(node, remediate={**VALUES, "act": True, "nodeSelector": {"no": "where"}})
    run("kubectl", "-n", "gpuwitness", "delete", "replicasets", "--all", "--cascade=foreground")
    CREDENTIALS.mkdir()
    shutil.copy("/run/lab/tls.crt", CREDENTIALS / "ca.crt")
    (CREDENTIALS / "token").write_text(run("kubectl", "-n", "gpuwitness", "create", "token", "gpuwitness-remediate"))
    first = controller("--test-job", "burn-in")
    until(lambda: "GpuNodeDrainWaits" in reasons("lab"))
    second = controller("--test-job", "burn-in")
    rounds(first)
    assert second.metric("gpuwitness_remediation_acting") == 0
    assert (cordoned(), step_of()) == (["lab"], "draining") and not SENTINEL.exists()
    assert "deletionTimestamp" not in get("pod", "train")["metadata"]
    first.kill()
    second.kill()


def the_whole_loop_runs_although_the_controller_is_killed_in_every_step(node):
    def run_until(probe):
        service = controller("--test-job", "burn-in")
        until(probe)
        service.kill()
    template = workload("stubborn", 0)
    template["spec"]["tolerations"] = [{"operator": "Exists"}]  # it comes back to the cordoned node
    create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "stubborn"},
            "spec": {"selector": {"matchLabels": {"app": "stubborn"}}, "template": template}})
    until(lambda: get("pods", "-l", "app=stubborn", "--field-selector=spec.nodeName=lab")["items"])
    run("kubectl", "delete", "pdb", "train")
    run_until(lambda: get("pods", "-l", "app=train")["items"] == [])
    run_until(lambda: step_of() == "rebooting")
    run("kubectl", "delete", "deploy", "stubborn")
    run_until(SENTINEL.exists)

    reboot(node)
    run_until(lambda: step_of() == "testing")
    run_until(lambda: get("jobs", "-n", "gpuwitness")["items"])
    assert cordoned() == ["lab"]
    run_until(lambda: step_of() is None)
    job, = get("jobs", "-n", "gpuwitness")["items"]
    assert job["status"]["succeeded"] == 1 and cordoned() == []
    assert {"GpuNodeCordoned", "GpuNodeRebooting", "GpuNodeTesting", "GpuNodeReturned"} <= reasons("lab")
    until(lambda: not SENTINEL.exists())


def with_the_setting_a_node_returns_only_after_the_charts_own_test(node):
    output = WORK / "gpu-burn"
    test = {"image": "localhost/busybox:lab",
            "env": [{"name": "FAKE_SMI_SCENARIO", "value": str(node.folder / "scenario.json")}],
            "command": ["sh", "-c", f"echo begun; until cat /host{output} 2>/dev/null; do sleep 1; done"]}
    install(node, more_settings={"require-verify": True}, devicePlugin={"enabled": True},
            remediate={**VALUES, "act": True, "nodeSelector": {"no": "where"}, "testJob": "", "verify": test})
    run("kubectl", "-n", "gpuwitness", "delete", "jobs", "--all", "--cascade=foreground")
    until(lambda: counts() == ("8", "7"))  # the last step's repair has seen no load either
    until(lambda: "no longer waits" in in_pod("release", "--gpu", "7"))
    service = controller("--test-job", "gpuwitness-verify")
    node.print(xid(2, 119))
    until(lambda: step_of() == "rebooting")
    reboot(node)
    job = until(lambda: get("jobs", "-n", "gpuwitness")["items"])[0]["metadata"]["name"]
    until(lambda: "begun" in run("kubectl", "-n", "gpuwitness", "logs", f"job/{job}", check=False))
    until(lambda: counts() == ("8", "7"))
    assert cordoned() == ["lab"] and conditions()["GpuRebootRequired"]["status"] == "False"
    replace(output, burn(*OK))
    until(lambda: cordoned() == [] and counts() == ("8", "8"))
    service.stop()


def claimed_device(name):
    """The device that the scheduler gives a new claim, or "" if it finds none."""
    pod = workload(name, 0)
    pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
    create({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": name},
            "spec": {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}},
           {"apiVersion": "v1", "kind": "Pod", **pod})
    until(lambda: get("pod", name)["status"].get("conditions"))
    return run("kubectl", "get", "resourceclaim", name, "-o", "jsonpath={.status.allocation..device}")


def a_dra_claim_avoids_the_failed_gpu_and_gets_it_after_the_repair(node):
    def tainted():
        return [rule["spec"]["deviceSelector"]["device"] for rule in get("devicetaintrules")["items"]]
    install(node, remediate={**VALUES, "act": True, "nodeSelector": {"no": "where"}, "deviceTaint": "NoSchedule"})
    create({"apiVersion": "resource.k8s.io/v1", "kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {}},
           {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "lab-gpus"},
            "spec": {"driver": "gpu.nvidia.com", "nodeName": "lab",
                     "pool": {"name": "lab", "generation": 1, "resourceSliceCount": 1},
                     "devices": [{"name": f"gpu-{gpu}", "attributes": {"uuid": {"string": gpu_uuid(gpu)}}}
                                 for gpu in range(2)]}})
    service = controller("--device-taint", "NoSchedule", "--budget", "0")
    until(lambda: "1/1" in run("kubectl", "-n", "gpuwitness", "get", "pods", "-l", "app.kubernetes.io/component=agent"))
    try:
        node.print(xid(0, 119))
        until(lambda: tainted() == ["gpu-0"] and "GpuDeviceTainted" in reasons("lab"))
        run("lab-stop", "kubelet")  # without a DRA driver it would refuse the pods, and so free their claims
        assert (claimed_device("any"), claimed_device("waits"), cordoned()) == ("gpu-1", "", [])
        run("kubectl", "delete", "pod", "waits")
        node.print("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01")
        until(lambda: tainted() == [])
        assert claimed_device("later") == "gpu-0"
        run("kubectl", "delete", "pods", "any", "later", "--force")
    finally:
        service.stop()
        run("lab-start", "kubelet")


def twenty_nodes_at_once_trip_the_breaker(_node):
    add_nodes("GpuRebootRequired", *(f"n{i}" for i in range(20)))
    service = controller()
    until(lambda: service.metric("gpuwitness_remediation_breaker_open") == 1)
    rounds(service)
    assert cordoned() == [] and "GpuRemediationStopped" in {one["reason"] for one in our_events()}
    service.stop()
    run("kubectl", "delete", "nodes", "-l", "made-up")


def one_node_at_a_time_and_only_its_own_cordon_is_undone(_node):
    script, log = WORK / "reboot", WORK / "rebooted"
    script.write_text(f'#!/bin/sh\necho "$@" >>{log}\n')
    script.chmod(0o755)
    add_nodes("GpuRebootRequired", "a", unschedulable=True)
    add_nodes("GpuResetRequired", "b")
    service = controller("--reboot-command", f"{script} --now")
    until(log.exists)
    rounds(service)
    assert log.read_text() == "--now a\n" and cordoned() == ["a"]
    report_on("a", None, boot="second")
    until(lambda: log.read_text() == "--now a\n--now b\n")
    report_on("b", None, boot="second")
    until(lambda: step_of("b") is None)
    assert cordoned() == ["a"] and step_of("a") is None
    service.stop()


def a_node_that_needs_inspection_is_parked_and_a_deadline_forces_nothing(_node):
    add_nodes("GpuInspectionRequired", "c")
    add_nodes("GpuRebootRequired", "d")
    service = controller("--reboot-command", WORK / "reboot", "--reboot-deadline", "2s")
    until(lambda: step_of("d") == "stuck")
    report_on("c", None, boot="second")  # a reboot lowers that incident to degraded
    rounds(service)
    assert "c" not in (WORK / "rebooted").read_text().split() and cordoned() == ["a", "c", "d"]
    assert service.metric("gpuwitness_remediation_step", node="c", step="inspection") == 1
    run("kubectl", "label", "node", "c", "gpuwitness/needs-inspection-")
    run("kubectl", "uncordon", "d")
    until(lambda: step_of("c") is None and step_of("d") == "released")
    rounds(service)
    assert cordoned() == ["a"]
    service.stop()


def labels_and_a_silent_agent_stop_a_reboot(_node):
    run("kubectl", "delete", "nodes", "-l", "made-up")
    add_nodes("GpuRebootRequired", "e", "f")
    run("kubectl", "label", "node", "e", "gpuwitness/needs-inspection=true")
    service = controller("--drain-deadline", "2s", "--test-job", "absent", "--test-deadline", "2s")
    until(lambda: (step_of("e"), step_of("f")) == ("inspection", "rebooting"))
    run("kubectl", "label", "node", "f", "gpuwitness/exclude=true")
    until(lambda: "gpuwitness/reboot" not in get("node", "f")["metadata"]["annotations"])
    add_nodes("GpuRebootRequired", "g")
    until(lambda: step_of("g") == "rebooting")
    report_on("g", None, boot="second")
    until(lambda: step_of("g") == "inspection")
    service.stop()

    silent = status("GpuRebootRequired")
    for condition in silent["conditions"]:
        condition["lastHeartbeatTime"] = "2020-01-01T00:00:00Z"
    create({"apiVersion": "v1", "kind": "Node", "spec": {"unschedulable": True}, "status": silent,
            "metadata": {"name": "h", "annotations": {"gpuwitness/remediation": '{"step": "draining"}'}}})
    service = controller()
    until(lambda: step_of("h") == "stuck")
    service.stop()


STEPS = [a_drill_starts_nothing_and_the_dry_run_changes_no_object, a_disruption_budget_holds_the_drain_up,
         the_whole_loop_runs_although_the_controller_is_killed_in_every_step,
         with_the_setting_a_node_returns_only_after_the_charts_own_test,
         a_dra_claim_avoids_the_failed_gpu_and_gets_it_after_the_repair, twenty_nodes_at_once_trip_the_breaker,
         one_node_at_a_time_and_only_its_own_cordon_is_undone,
         a_node_that_needs_inspection_is_parked_and_a_deadline_forces_nothing, labels_and_a_silent_agent_stop_a_reboot]


def main(image):
    node = prepare(image)
    node.boot_file = WORK / "boot_id"
    shutil.copyfile("/proc/sys/kernel/random/boot_id", node.boot_file)
    os.chmod(node.boot_file, 0o644)
    run("mount", "--bind", node.boot_file, "/proc/sys/kernel/random/boot_id")
    steps.take(STEPS, node)
    print(*(output.read_text() for output in WORK.glob("output-*")), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
