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
    made = subprocess.check_output([ROOT / "scripts/image.sh", ROOT / "build/image", PROGRAM], text=True)
    return Path(made.strip())


@pytest.fixture(scope="module")
def with_helm():
    folder = subprocess.check_output([HERE / "cluster.sh", "--prepare"], text=True).strip()
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


@pytest.fixture
def render(with_helm):
    def render(kubernetes="1.34.0", **values):
        done = subprocess.run(["helm", "template", "x", ROOT / "deploy/helm", "--kube-version", kubernetes, "-f", "-"],
                              input=json.dumps(values), env=with_helm, capture_output=True, text=True)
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
    gate = "--feature-gates=DRADeviceTaints=true"
    return results_of("env", f"LAB_APISERVER_ARGS={gate} --runtime-config=resource.k8s.io/v1alpha3=true",
                      f"LAB_SCHEDULER_ARGS={gate}", HERE / "cluster.sh", *PYTHON, HERE / "remediate_steps.py", image)


def test_the_image_is_small(image):
    assert image.stat().st_size <= 60e6


def test_the_rendered_file_is_current(with_helm):
    made = subprocess.check_output([ROOT / "scripts/render.sh"], env=with_helm, text=True)
    assert made == (ROOT / "deploy/kubernetes/gpuwitness.yaml").read_text(), "run ./dev chart"


def test_nothing_about_placement_is_hard_wired(render):
    pod = render(agent={"stepAside": False})["DaemonSet"]["spec"]["template"]["spec"]
    assert not {"affinity", "priorityClassName", "nodeSelector"} & set(pod)
    wanted = {"nodeSelector": {"gpu": "true"}, "priorityClassName": "high", "tolerations": [{"key": "a: b"}]}
    assert wanted.items() <= render(agent=wanted)["DaemonSet"]["spec"]["template"]["spec"].items()


def test_stepping_aside_narrows_each_term_of_the_users_affinity(render):
    terms = [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}, {"matchFields": [{"key": "name"}]}]
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    made = render(agent={"affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}, "podAffinity": {}}})
    affinity = made["DaemonSet"]["spec"]["template"]["spec"]["affinity"]
    first, second = affinity["nodeAffinity"][required]["nodeSelectorTerms"]
    assert [one["key"] for one in first["matchExpressions"]] == ["pool", "nvidia.com/gpu.deploy.client"]
    assert second == {**terms[1], "matchExpressions": first["matchExpressions"][1:]} and "podAffinity" in affinity


@pytest.mark.parametrize("kubernetes, kinds", [
    ("1.29.9", set()), ("1.30.0-eks-1", {"ValidatingAdmissionPolicy"}),
    ("1.33.1-gke.5", {"ValidatingAdmissionPolicy", "ResourceQuota"})])
def test_defaults_that_depend_on_the_cluster(render, kubernetes, kinds):
    made = render(kubernetes, devicePlugin={"enabled": True})
    assert {"ValidatingAdmissionPolicy", "ResourceQuota"} & set(made) == kinds
    assert made["DaemonSet"]["spec"]["template"]["spec"]["priorityClassName"] == "system-node-critical"
    assert "ValidatingAdmissionPolicy" not in render(kubernetes, rbac={"ownNodeOnly": False})


def test_values_from_before_the_newer_keys_still_render(render):
    """As after helm upgrade --reuse-values. To Helm, null removes a key."""
    assert (ROOT / "deploy/helm/files/defaults.yaml").read_text() == (ROOT / "deploy/helm/values.yaml").read_text()
    on = {"enabled": True}
    made = render(clusterLabels=None, networkPolicy=None, dashboard=None, remediate={**on, "verify": None},
                  gateway={**on, "notifySecret": "chat", "requireToken": None, "ingress": None},
                  prometheusRule={**on, "runbookUrl": None}, devicePlugin={**on, "priorityClassName": None})
    assert made["DaemonSet"]["spec"]["template"]["spec"]["priorityClassName"] == "system-node-critical"


def test_a_controller_that_only_taints_gives_no_agent_kureds_folder(render):
    made = render(remediate={"enabled": True, "act": True, "deviceTaint": "NoSchedule", "settings": {"budget": 0}})
    assert "kured" not in json.dumps(made)


def test_monitoring_needs_no_crd_and_takes_labels(render):
    option = {"enabled": True, "labels": {"release": "yes"}}
    made = render(serviceMonitor=option, prometheusRule=option)
    monitor, rule = made["ServiceMonitor"], made["PrometheusRule"]
    assert monitor["metadata"]["labels"]["release"] == rule["metadata"]["labels"]["release"] == "yes"
    assert monitor["spec"]["endpoints"][0]["honorLabels"] is True
    assert monitor["spec"]["selector"]["matchLabels"].items() <= made["Service"]["metadata"]["labels"].items()
    assert "runbook_url" not in json.dumps(rule)


def test_the_chart_and_the_program_make_the_same_rules(render):
    flags = ["--cluster-labels", "site,dc", "--keep-labels", "team,dc", "--runbook-url", "https://wiki.example/gpu?a=b"]
    groups = [group for more in ([], ["--dcgm"])
              for group in yaml.safe_load(subprocess.check_output([PROGRAM, "rules", *flags, *more]))["groups"]]
    for rule in (rule for group in groups for rule in group["rules"] if "alert" in rule):
        rule["labels"]["namespace"] = "default"
    made = render(clusterLabels=["site", "dc"],
                  prometheusRule={"dcgm": True, "keepLabels": ["team", "dc"], "runbookUrl": flags[-1]})
    assert made["PrometheusRule"]["spec"]["groups"] == groups


def test_the_gateway_has_a_token_and_a_volume_and_no_password_in_its_config(render):
    gateway = {"enabled": True, "notifySecret": "chat", "prometheus": "https://me:s3cret@store.example/"}
    made = render(agent={"enabled": False}, gateway=gateway)
    config = yaml.safe_load(made["ConfigMap"]["data"]["config.yaml"])
    assert "token-file" in config and config["node-url"] == "none" and "s3cret" not in json.dumps(made)
    assert set(made["Secret"]["data"]) == {"token", "prometheus"} and "PersistentVolumeClaim" in made
    without = render(agent={"enabled": False}, gateway={**gateway, "requireToken": False})
    assert yaml.safe_load(without["ConfigMap"]["data"]["config.yaml"])["no-token"] is True


def test_the_dashboard_is_the_shipped_one(render):
    made = render(agent={"enabled": False}, dashboard={"enabled": True})["ConfigMap"]
    assert made["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert made["data"]["gpuwitness.json"] == (ROOT / "deploy/grafana/gpuwitness.json").read_text(), "run ./dev chart"


def test_cards_link_to_the_ingress(render):
    ingress = {"host": "gpus.example", "tlsSecret": "tls"}
    made = render(agent={"enabled": False}, gateway={"enabled": True, "notifySecret": "chat", "ingress": ingress})
    assert yaml.safe_load(made["ConfigMap"]["data"]["config.yaml"])["fleet-url"] == "https://gpus.example/"
    path, = made["Ingress"]["spec"]["rules"][0]["http"]["paths"]
    assert path["backend"]["service"]["name"] == made["Service"]["metadata"]["name"]


def test_the_agents_token_volumes_network_policy_and_scc(render):
    volume, mount, peer = {"name": "tls", "emptyDir": {}}, {"name": "tls", "mountPath": "/tls"}, {"podSelector": {}}
    made = render(agent={"tokenSecret": "mine", "volumes": [volume], "volumeMounts": [mount]},
                  networkPolicy={"enabled": True, "from": [peer]}, rbac={"openShift": True})
    pod = made["DaemonSet"]["spec"]["template"]
    assert volume in pod["spec"]["volumes"] and mount in pod["spec"]["containers"][0]["volumeMounts"]
    assert {"name": "token", "secret": {"secretName": "mine"}} in pod["spec"]["volumes"]
    assert "token-file" in yaml.safe_load(made["ConfigMap"]["data"]["config.yaml"])
    policy = made["NetworkPolicy"]["spec"]
    assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy["ingress"][0]["from"] == [peer]
    assert made["ClusterRole"]["rules"][-1]["resourceNames"] == ["privileged"]


@pytest.mark.parametrize("values, words", [
    ({"networkPolicy": {"enabled": True}}, "networkPolicy.from"),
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
