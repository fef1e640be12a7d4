"""The chart and the image: rendered by Helm, on a real Kubernetes node, and on one with a real kernel log."""
import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from cluster_steps import ON_GUEST, ON_NODE
from harness import PROGRAM, ROOT
from remediate_steps import STEPS
from steps import PYTHON, results_of

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def image():
    # In the checkout, which the guest sees.
    made = subprocess.check_output([ROOT / "scripts/image.sh", PROGRAM, ROOT / "build/image"], text=True)
    return Path(made.strip())


@pytest.fixture(scope="module")
def with_helm():
    folder = subprocess.check_output([HERE / "cluster.sh", "--prepare"], text=True).strip()
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def render(with_helm):
    def render(**values):
        done = subprocess.run(["helm", "template", "x", ROOT / "deploy/helm", "-f", "-"], input=json.dumps(values),
                              env=with_helm, capture_output=True, text=True)
        return {one["kind"]: one for one in yaml.safe_load_all(done.stdout) if one} or done.stderr
    return render


@pytest.fixture(scope="module")
def on_node(image):
    return results_of(HERE / "cluster.sh", *PYTHON, HERE / "cluster_steps.py", image)


@pytest.fixture(scope="module")
def on_guest(image):
    return results_of(HERE / "cluster.sh", "--guest", *PYTHON, HERE / "cluster_steps.py", image)


@pytest.fixture(scope="module")
def remediated(image):
    return results_of(HERE / "cluster.sh", *PYTHON, HERE / "remediate_steps.py", image)


def test_the_image_is_small(image):
    assert image.stat().st_size <= 60e6


def test_the_rendered_file_is_current(with_helm):
    made = subprocess.check_output([ROOT / "scripts/render.sh"], env=with_helm, text=True)
    assert made == (ROOT / "deploy/kubernetes/gpuwitness.yaml").read_text(), "run ./dev chart"


def test_nothing_about_placement_is_hard_wired(render):
    pod = render()["DaemonSet"]["spec"]["template"]["spec"]
    assert not {"affinity", "priorityClassName", "nodeSelector"} & set(pod)
    wanted = {"nodeSelector": {"gpu": "true"}, "priorityClassName": "high", "tolerations": [{"key": "a: b"}]}
    assert wanted.items() <= render(agent=wanted)["DaemonSet"]["spec"]["template"]["spec"].items()


def test_monitoring_needs_no_crd_and_takes_labels(render):
    option = {"enabled": True, "labels": {"release": "yes"}}
    made = render(serviceMonitor=option, prometheusRule=option)
    monitor, rule = made["ServiceMonitor"], made["PrometheusRule"]
    assert monitor["metadata"]["labels"]["release"] == rule["metadata"]["labels"]["release"] == "yes"
    assert monitor["spec"]["endpoints"][0]["honorLabels"] is True
    assert monitor["spec"]["selector"]["matchLabels"].items() <= made["Service"]["metadata"]["labels"].items()
    assert rule["spec"] == yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())


@pytest.mark.parametrize("values, words", [
    ({"deviceplugin": {"enabled": True}}, "deviceplugin"), ({"devicePlugin": {"migStrategy": "all"}}, "migStrategy"),
    ({"devicePlugin": {"enabled": True}, "agent": {"mode": "tenant"}}, "agent.mode=host"),
    ({"gateway": {"enabled": True}}, "gateway.notifySecret"),
    ({"remediate": {"enabled": True, "act": True}, "agent": {"mode": "tenant"}}, "remediate.rebootCommand"),
    ({"agent": {"settings": {"listen": ":1"}}}, "agent.port")])
def test_wrong_values_are_refused(render, values, words):
    assert words in render(**values)


@pytest.mark.parametrize("step", [step.__name__ for step in ON_NODE])
def test_on_a_real_kubelet(on_node, step):
    assert on_node.get(step, "it did not run") == "passed"


@pytest.mark.parametrize("step", [step.__name__ for step in STEPS])
def test_remediation(remediated, step):
    assert remediated.get(step, "it did not run") == "passed"


@pytest.mark.parametrize("step", [step.__name__ for step in ON_GUEST])
def test_on_a_real_kubelet_and_kernel(on_guest, step):
    assert on_guest.get(step, "it did not run") == "passed"
