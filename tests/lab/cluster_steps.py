"""Runs on the lab's Kubernetes node: the chart and the image, with a real kubelet, API server and Helm.

The node's mounts are its own, so the made-up driver and bus that are mounted here exist nowhere else.
"""
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import gpu_operator
import steps
from harness import FAKE_SMI, HTTP, ROOT, Node, pci, wait_for, xid
from kube import GPU, serve, uuid

IN_GUEST = Path("/proc/kprint").exists()
PATIENCE = 600 if IN_GUEST else 120
WORK = Path("/var/lib/lab-node")
DRIVER_ROOT = Path("/run/nvidia/driver")


def run(*argv, text=None, check=True):
    done = subprocess.run(list(map(str, argv)), input=text, capture_output=True, text=True)
    assert not check or done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
    return done.stdout + ("" if check else done.stderr)


def get(*what):
    return json.loads(run("kubectl", "get", "-o", "json", *what))


def until(probe):
    return wait_for(probe, PATIENCE, pause=5 if IN_GUEST else 0.3)


def install(node, more_settings=(), **values):
    # No DNS and no service network here, and the lab's own /dev/kmsg is a plain file.
    settings = {} if IN_GUEST else {"kernel-log": f"/host{node.log}", "interval": "1s"}
    settings["skip-checks"] = ["cpu", "memory", "disks"]  # they are the test machine's
    settings.update(more_settings)
    environment = [{"name": "FAKE_SMI_SCENARIO", "value": str(node.folder / "scenario.json")}]
    values["agent"] = {"hostNetwork": True, "settings": settings, "env": environment, **values.get("agent", {})}
    run("helm", "upgrade", "--install", "gpuwitness", ROOT / "deploy/helm", "-n", "gpuwitness", "--create-namespace",
        "-f", "-", text=json.dumps(values))


def served(path, address="127.0.0.1:15133"):
    try:
        return HTTP.open(f"http://{address}{path}", timeout=30).read().decode()
    except OSError:
        return ""


def report(**where):
    return json.loads(served("/api/v1/report", **where) or '{"gpus": [], "incidents": [], "sources": []}')


def sources():
    return {one["name"]: one["problem"] for one in report()["sources"]}


def in_pod(*argv):
    return run("kubectl", "-n", "gpuwitness", "exec", "ds/gpuwitness", "--", "gpuwitness", *argv, check=False)


def counts():
    status = get("node", "lab")["status"]
    return status["capacity"].get(GPU), status["allocatable"].get(GPU)


def conditions():
    return {one["type"]: one for one in get("node", "lab")["status"]["conditions"]}


def our_events():
    return [one for one in get("events", "-A")["items"] if one["source"].get("component") == "gpuwitness"]


def workload(name, gpus):
    return {"metadata": {"name": name, "labels": {"app": name}},
            "spec": {"terminationGracePeriodSeconds": 0, "containers": [
                {"name": "main", "image": "localhost/busybox:lab", "resources": {"limits": {GPU: gpus}},
                 "command": ["sh", "-c", "echo $NVIDIA_VISIBLE_DEVICES; sleep 3600"]}]}}


def given_gpus(target):
    said = until(lambda: (log := run("kubectl", "logs", target, check=False)).startswith("GPU-") and log)
    return said.strip().split(",")


def by_default_it_only_observes_through_the_hosts_driver(node):
    install(node)
    until(lambda: report().get("health") == "healthy")
    until(lambda: conditions().get("GpuRebootRequired", {}).get("status") == "False")
    assert len(report()["gpus"]) == 8 and counts() == (None, None) and conditions()["Ready"]["status"] == "True"
    assert {"kube_api", "pod_resources"} <= set(sources()) and not any(sources().values())
    until(lambda: "answers for 8 of 8 GPUs" in in_pod("doctor"))


def the_plugin_waits_for_nvidias_to_leave_then_offers_8(node):
    rival = serve(Path("/var/lib/kubelet/device-plugins/nvidia-gpu.sock"))
    install(node, devicePlugin={"enabled": True})
    assert "does not start" in until(lambda: sources().get("device_plugin"))
    until(lambda: [one for one in our_events() if one["reason"] == "GpuPluginProblem"])
    rival.stop(0)
    until(lambda: counts() == ("8", "8"))


def a_pod_gets_its_gpu_and_is_named_with_its_deployment(node):
    run("kubectl", "create", "-f", "-", text=json.dumps({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "train"},
        "spec": {"selector": {"matchLabels": {"app": "train"}}, "template": workload("train", 1)}}))
    gpu, = given_gpus("deploy/train")
    node.victim, node.pod = int(gpu[-1]), get("pods")["items"][0]["metadata"]["name"]
    until(lambda: f'gpuwitness_gpu_workload{{node="lab",pci="{pci(node.victim)}",workload_namespace="default",'
          f'workload_pod="{node.pod}",workload_container="main",owner_kind="Deployment",owner="train"}} 1'
          in served("/metrics"))


def an_xid_31_and_a_drill_change_nothing(node):
    events = len(our_events())
    node.print(xid(5, 31))
    until(lambda: "DRILL" in in_pod("drill", "--gpu", "6"))
    until(lambda: 'code="31"' in served("/metrics"))
    # A pod gets the seven free GPUs only if all of them are still on offer.
    run("kubectl", "create", "-f", "-", text=json.dumps({"apiVersion": "v1", "kind": "Pod", **workload("rest", 7)}))
    assert len(given_gpus("rest")) == 7
    assert counts() == ("8", "8") and len(our_events()) == events
    assert [one["status"] for kind, one in conditions().items() if kind.startswith("Gpu")] == ["False"] * 3
    run("kubectl", "delete", "pod", "rest")


def a_hold_gives_allocatable_7_and_no_condition(_node):
    until(lambda: "no new work" in in_pod("hold", "--gpu", "3", "--note", "suspect"))
    until(lambda: counts() == ("8", "7"))
    assert [one["status"] for kind, one in conditions().items() if kind.startswith("Gpu")] == ["False"] * 3
    assert "Released" in in_pod("release", "--gpu", "3")
    until(lambda: counts() == ("8", "8"))


def an_xid_119_gives_allocatable_7_a_condition_and_events(node):
    node.print(xid(node.victim, 119))
    until(lambda: counts() == ("8", "7") and conditions()["GpuRebootRequired"]["status"] == "True")
    node.condition = conditions()["GpuRebootRequired"]
    assert node.condition["reason"] == "Xid119" and conditions()["Ready"]["status"] == "True"
    for target in (["node", "lab"], ["pod", node.pod]):
        line = until(lambda: re.findall("GpuUnhealthy.*", run("kubectl", "describe", *target)))
        assert f"Xid 119 on GPU {node.victim}" in line[0] and "reboot it" in line[0]


def still_7_after_restarts_of_the_agent_and_the_kubelet(node):
    node.log.write_text("")  # only the ledger knows of the fault now
    run("kubectl", "-n", "gpuwitness", "delete", "pod", "--all")
    until(lambda: sources().get("device_plugin", "absent") is None)
    until(lambda: counts() == ("8", "7"))
    run("lab-stop", "kubelet")
    log = Path("/run/lab/log/kubelet.log")
    log.write_text("")
    run("lab-start", "kubelet")
    until(lambda: "Got registration request from device plugin" in log.read_text())
    run("kubectl", "delete", "deploy", "train", "--cascade=foreground")
    until(lambda: counts() == ("8", "7"))
    run("kubectl", "create", "-f", "-", text=json.dumps({"apiVersion": "v1", "kind": "Pod", **workload("rest", 7)}))
    assert given_gpus("rest") == [uuid(i) for i in range(8) if i != node.victim]
    assert conditions()["GpuRebootRequired"]["lastTransitionTime"] == node.condition["lastTransitionTime"]
    run("kubectl", "delete", "pod", "rest")


def back_to_8_after_the_repair_although_the_api_server_was_away(node):
    run("lab-stop", "kube-apiserver")
    node.print("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  590.48.01")
    until(lambda: sources().get("kube_api") and all(gpu["in_service"] for gpu in report()["gpus"]))
    run("lab-start", "kube-apiserver")
    until(lambda: run("kubectl", "get", "--raw", "/readyz", check=False) == "ok")
    until(lambda: counts() == ("8", "8") and conditions()["GpuRebootRequired"]["status"] == "False")
    until(lambda: [one for one in our_events() if "closed by reset" in one["message"]])


def a_driver_container_that_starts_later_is_used(node):
    DRIVER_ROOT.mkdir(parents=True)
    run("mount", "-t", "tmpfs", "-o", "mode=755", "driver", DRIVER_ROOT)
    for folder in ("usr", "dev"):
        (DRIVER_ROOT / folder).mkdir()
        run("mount", "--rbind", "--make-rslave", f"/{folder}", DRIVER_ROOT / folder)
    scenario = DRIVER_ROOT / node.folder.relative_to("/") / "scenario.json"
    scenario.parent.mkdir(parents=True)
    scenario.write_text('{"driver": "610.1"}')
    for folder in ("lib", "lib64"):
        (DRIVER_ROOT / folder).symlink_to(f"usr/{folder}")
    until(lambda: 'driver="610.1"' in served("/metrics"))


def an_agent_cannot_write_another_node(_node):
    run("kubectl", "create", "-f", "-", text='{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "other"}}')
    pod = get("pods", "-n", "gpuwitness", "--field-selector=spec.nodeName=lab")["items"][0]["metadata"]["name"]
    token = run("kubectl", "-n", "gpuwitness", "create", "token", "gpuwitness", "--bound-object-kind=Pod",
                f"--bound-object-name={pod}").strip()
    said = {name: run("kubectl", f"--token={token}", "patch", "node", name, "--subresource=status", "-p",
                      '{"metadata": {"annotations": {"tried": "yes"}}}', check=False) for name in ("lab", "other")}
    run("kubectl", "delete", "node", "other")
    assert "patched" in said["lab"] and "only its own node" in said["other"]


def it_steps_aside_for_a_driver_upgrade(_node):
    run("kubectl", "label", "node", "lab", "nvidia.com/gpu.deploy.client=paused-for-driver-upgrade")
    until(lambda: not get("pods", "-n", "gpuwitness", "--field-selector=spec.nodeName=lab")["items"])
    run("kubectl", "label", "--overwrite", "node", "lab", "nvidia.com/gpu.deploy.client=true")
    until(lambda: sources().get("device_plugin", "absent") is None and counts() == ("8", "8"))


def under_the_operators_cdi_a_pod_gets_the_files_of_its_gpu(node):
    run("kubectl", "delete", "pod", "fits", "too-large")
    install(node, devicePlugin={"enabled": True})
    until(lambda: counts() == ("8", "8"))
    root = Path("/")
    gpu_operator.install_toolkit(root)
    ctk = root / gpu_operator.TOOLKIT / "nvidia-ctk"
    ctk.rename(ctk.with_name("away"))
    gpu_operator.validate(root)
    for gpu in range(8):
        (DRIVER_ROOT / f"gpu-{gpu}").write_text(uuid(gpu) + "\n")
    until(lambda: counts() == ("8", "0") and "for want of a CDI specification" in (sources()["device_plugin"] or ""))

    ctk.with_name("away").rename(ctk)
    until(lambda: counts() == ("8", "8"))
    until(lambda: "no new work" in in_pod("hold", "--gpu", "3", "--note", "suspect"))
    until(lambda: counts() == ("8", "7"))
    pod = {"apiVersion": "v1", "kind": "Pod", **workload("cdi", 7)}
    pod["spec"]["containers"][0]["command"][-1] = "echo $(cat /nvidia/*) $NVIDIA_VISIBLE_DEVICES; sleep 3600"
    run("kubectl", "create", "-f", "-", text=json.dumps(pod))
    assert given_gpus("cdi")[0].split() == [*(uuid(gpu) for gpu in range(8) if gpu != 3), "590.48.01", "void"]
    run("kubectl", "delete", "pod", "cdi")
    assert "Released" in in_pod("release", "--gpu", "3")


def memory_is_shared_on_one_gpu_or_refused(node):
    install(node, devicePlugin={"enabled": True, "shareMemory": True})
    until(lambda: get("node", "lab")["status"]["allocatable"].get("aliyun.com/gpu-mem") == "632")
    for name, units in (("fits", 40), ("too-large", 100)):
        pod = json.dumps({"apiVersion": "v1", "kind": "Pod", **workload(name, units)})
        run("kubectl", "create", "-f", "-", text=pod.replace(GPU, "aliyun.com/gpu-mem"))
    assert len(given_gpus("fits")) == 1
    until(lambda: "no single GPU of this node has 100 GiB free" in get("pod", "too-large")["status"].get("message", ""))


def tenant_mode_and_the_gateway_run_under_the_restricted_policy(node):
    run("kubectl", "create", "namespace", "tenant")
    run("kubectl", "label", "namespace", "tenant", "pod-security.kubernetes.io/enforce=restricted")
    run("kubectl", "-n", "tenant", "create", "secret", "generic", "chat",
        "--from-literal=notify=webhook=http://127.0.0.1:1/")
    # This cluster has no volumes to claim.
    release = ["mine", ROOT / "deploy/helm", "-n", "tenant", "--wait", "--timeout=2m", "--set",
               "agent.mode=tenant,gateway.enabled=true,gateway.notifySecret=chat,gateway.persistence.enabled=false"]
    run("helm", "install", *release, "--set", "gateway.settings.timezone=Asia/Shanghai")
    token = get("secret", "mine-gpuwitness-gateway", "-n", "tenant")["data"]["token"]
    run("helm", "upgrade", *release, "--set", "gateway.settings.timezone=Asia/Shanghai")
    assert get("secret", "mine-gpuwitness-gateway", "-n", "tenant")["data"]["token"] == token
    assert [pod["status"]["phase"] for pod in get("pods", "-n", "tenant")["items"]] == ["Running"] * 2
    assert "tenant" not in run("kubectl", "get", "clusterroles")


def the_rendered_file_is_accepted(node):
    run("helm", "uninstall", "gpuwitness", "-n", "gpuwitness", "--wait")
    said = run("kubectl", "apply", "-f", ROOT / "deploy/kubernetes/gpuwitness.yaml")
    assert "daemonset.apps/gpuwitness created" in said
    until(lambda: get("ds", "gpuwitness", "-n", "gpuwitness")["status"].get("numberReady") == 1)


def the_pod_reads_the_real_kmsg_with_the_charts_privileges(node):
    install(node, agent={"settings": {"probe-timeout": "2m"}})
    until(lambda: sources().get("kernel_log", "absent") is None)
    Path("/proc/kprint").write_text(f"<3>{xid(1, 119)}\n")
    incident, = until(lambda: report()["incidents"])
    assert (incident["code"], incident["pci"], incident["drill"]) == (119, pci(1), False)


ON_NODE = [by_default_it_only_observes_through_the_hosts_driver, the_plugin_waits_for_nvidias_to_leave_then_offers_8,
           a_pod_gets_its_gpu_and_is_named_with_its_deployment, an_xid_31_and_a_drill_change_nothing,
           a_hold_gives_allocatable_7_and_no_condition,
           an_xid_119_gives_allocatable_7_a_condition_and_events, still_7_after_restarts_of_the_agent_and_the_kubelet,
           back_to_8_after_the_repair_although_the_api_server_was_away, a_driver_container_that_starts_later_is_used,
           an_agent_cannot_write_another_node, it_steps_aside_for_a_driver_upgrade,
           memory_is_shared_on_one_gpu_or_refused, under_the_operators_cdi_a_pod_gets_the_files_of_its_gpu,
           tenant_mode_and_the_gateway_run_under_the_restricted_policy,
           the_rendered_file_is_accepted]
ON_GUEST = [the_pod_reads_the_real_kmsg_with_the_charts_privileges]


def prepare(image):
    if not Path("/run/lab/ready").exists():
        sys.exit("this runs only on the lab's node: use ./dev lab")
    os.umask(0o002)
    node = Node(WORK)
    if not IN_GUEST:
        run("mount", "-t", "tmpfs", "-o", "mode=755", "driver", "/usr/local")
        Path("/usr/local/bin").mkdir()
        shutil.copy(FAKE_SMI, "/usr/local/bin/nvidia-smi")
        Path("/usr/local/bin/nvidia-smi").chmod(0o755)
        if Path("/sys/bus/pci/devices").exists():
            run("mount", "--bind", node.devices, "/sys/bus/pci/devices")
        if Path("/sys/module").exists():  # nvidia-smi is run only where its module is loaded
            run("mount", "-t", "tmpfs", "-o", "mode=755", "modules", "/sys/module")
            Path("/sys/module/nvidia").mkdir()
    run("lab-import", image)
    return node


def main(image):
    steps.take(ON_GUEST if IN_GUEST else ON_NODE, prepare(image))
    print(run("kubectl", "-n", "gpuwitness", "describe", "pods", check=False))
    print(run("kubectl", "-n", "gpuwitness", "logs", "ds/gpuwitness", check=False))


if __name__ == "__main__":
    main(sys.argv[1])
