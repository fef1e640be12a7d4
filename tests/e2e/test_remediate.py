"""The controller in states that the lab's real API server cannot be held in."""
import json
import time

import pytest

from harness import PROGRAM, Service, clean_environment, wait_for
from kube import ApiServer


@pytest.fixture
def api(keep, tmp_path):
    return keep(ApiServer(tmp_path))


@pytest.fixture
def controller(api, tmp_path):
    started = []

    def start(*flags):
        started.append(Service([PROGRAM, "remediate", *api.flags, "--kube-namespace", "ours", "--listen", "127.0.0.1:0",
                                "--interval", "200ms", *flags], tmp_path, clean_environment()))
        return started[-1]
    yield start
    for service in started:
        service.stop()


def add_failed_node(api, name, **record):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    notes = {"gpuwitness/remediation": json.dumps({"since": now, "boot": "first", **record})} if record else {}
    api.nodes[name] = {
        "metadata": {"name": name, "resourceVersion": "1", "annotations": notes},
        "spec": {"unschedulable": bool(record)},
        "status": {"nodeInfo": {"bootID": "first"}, "conditions": [
            {"type": kind, "status": "True", "lastHeartbeatTime": now, "lastTransitionTime": "2020-01-01T00:00:00Z"}
            for kind in ("Ready", "GpuRebootRequired")]}}


@pytest.mark.parametrize("status", [404, 500])
def test_a_list_that_fails_is_no_empty_fleet(api, controller, status):
    add_failed_node(api, "a", step="stuck")
    service = controller()
    wait_for(lambda: service.metric("gpuwitness_remediation_step", node="a", step="stuck"))
    api.trouble = lambda *_: (status, {})
    wait_for(lambda: service.metric("gpuwitness_remediation_up") == 0)
    assert service.metric("gpuwitness_remediation_step", node="a", step="stuck") == 1


@pytest.mark.parametrize("asked, steps", [(False, {"draining"}), (True, set())])
def test_the_breaker_puts_off_only_a_reboot_that_has_not_been_ordered(api, controller, asked, steps):
    """Or the node would be rebooted a second time."""
    add_failed_node(api, "a", step="rebooting", drained=True, asked=asked)
    for name in "bc":
        add_failed_node(api, name)
    service = controller("--act", "--reboot-command", "/bin/false")
    wait_for(lambda: service.metric("gpuwitness_remediation_breaker_open"))
    assert {json.loads(patch["metadata"]["annotations"]["gpuwitness/remediation"])["step"]
            for patch in list(api.node_patches)} == steps
