"""A name that has been released never disappears. UPDATE_NAMES=1 adds today's to the list, and removes none."""
import json
import os
import re

import pytest
import yaml

from chat import Chat
from fleet import Gateway
from harness import ROOT, SHARED, gpuwitness, wait_for, xid
from kube import GPU, Kubelet, uuid

RELEASED = ROOT / "tests/fixtures/released-names.txt"
ROUTES = ["/", "/healthz", "/metrics", "/api/v1/report", "/api/v1/incidents", "/api/v1/samples", "/api/v1/wording",
          "/api/v1/notice", "/api/v1/notices", "/api/v1/drill", "/api/v1/pause", "/api/v1/set-healthy", "/v1/states",
          "/v1/events", "/v1/info", "/v1/metrics", "/v1/components", "/v1/health-states/set-healthy", "/machine-info",
          "/inject-fault", "/alertmanager", "/nightingale", "/api/v1/fleet", "/api/v1/fleet.csv", "/api/v1/losses"]


def released():
    return {(group, name) for line in RELEASED.read_text().splitlines()
            for group, names in [line.split(": ")] for name in names.split()}


def keys(group, value):
    for item in value if isinstance(value, list) else []:
        yield from keys(group, item)
    for key, item in value.items() if isinstance(value, dict) else []:
        yield group, key
        yield from keys(f"json {key}" if key != "readings" else "reading", {} if group == "reading" else item)
        yield from keys("json reading", item) if group == "reading" else []


def commands():
    for command in re.findall(r"(?m)^  ([a-z-]+) ", gpuwitness("--help").stdout):
        yield from ((f"flag {command}", flag) for flag in re.findall(r"(?m)^  (--[\w-]+)",
                                                                     gpuwitness(command, "--help").stdout))
    yield from (("dev", word) for word in re.findall(r"(?m)^  (\w+)\)", (ROOT / "dev").read_text()))


def words():
    for path in ("model/enums.h", "model/reading.h", "alerting/channel.h", "alerting/notification.h"):
        for enum, names in re.findall(r"(?s)names_of\(([\w:]+)\) \{\s+return name_list\((.*?)\)",
                                      (ROOT / "src" / path).read_text()):
            group = {"NotificationType": "News"}.get(enum, enum)  # the list keeps the released spelling of its groups
            yield from ((f"value {group}", name) for name in re.findall(r'"(\w+)"', names))
    for enum, table in (("Kind", "kinds.inc"), ("Check", "checks.inc"), ("Field", "field_table.inc")):
        rows = re.findall(r'(?m)^[A-Z_]+\(\w+, +"(\w+)"', (ROOT / "src/model" / table).read_text())
        yield from ((f"value {enum}", name) for name in rows)
    reasons = (ROOT / "src/catalog/messages/en.h").read_text().partition("kPhrases")[0]
    yield from (("value Reason", name) for name in re.findall(r'(?m)^    \{"(\w+)"', reasons))
    for group in yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())["groups"]:
        yield from (("rule", rule.get("alert") or rule["record"]) for rule in group["rules"])


def served(service, who):
    yield from ((f"route {who}", route) for route in ROUTES if service.request(route)[0] != 404)
    for name, labels in re.findall(r"(?m)^(\w+)(\{.*\}|) \S+$", service.request("/metrics")[1]):
        yield f"metric {who}", name
        if name.startswith("gpuwitness_") and labels.count('="') > 2 or name.endswith(("_health", "source_up")):
            yield from ((f"label {name}", label) for label in re.findall(r'(\w+)="', labels))


def test_no_released_name_has_disappeared(node, keep):
    chat, kubelet = keep(Chat("webhook")), keep(Kubelet())
    kubelet.pods["ml/train-0"] = [(GPU, uuid(1))]
    agent = node.start(*chat.flags, *kubelet.flags, "--compat", "gpud,dcgm")
    wait_for(lambda: agent.gpu(1)["workloads"])
    node.print(xid(1, 119), xid(2, 79))
    wait_for(lambda: chat.messages)
    agent.ask("set-healthy", "--gpu", "2")
    now = {*commands(), *words(), *served(agent, "agent"), *served(keep(Gateway(node.folder, *chat.flags)), "gateway"),
           *keys("json webhook", chat.messages[0].body)}
    for command, done in (("status", agent.ask("status", "--json")), ("history", agent.ask("history", "--json")),
                          ("explain", agent.ask("explain", "119", "--json")), ("profile", node.run("profile")),
                          ("snapshot", node.run("snapshot")), ("doctor", node.run("doctor", "--json")),
                          ("scan", gpuwitness("scan", "--json", node.log)),
                          ("diff", gpuwitness("diff", "--json", ROOT / "tests/fixtures/recording-1.jsonl"))):
        now |= set(keys(f"json {command}", json.loads(done.stdout)))
    if os.environ.get("UPDATE_NAMES"):
        every = sorted(now | released())
        RELEASED.write_text("".join(f"{group}: {' '.join(name for its, name in every if its == group)}\n"
                                    for group in sorted({group for group, _ in every})))
    assert sorted(released() - now) == []


@pytest.mark.skipif(not (SHARED / "CONTRACT.md").exists(), reason="the founding list of names is not here")
def test_the_list_has_every_name_of_the_contract():
    known = {word for pair in released() for part in pair for word in (part, *part.split())}
    text = (SHARED / "CONTRACT.md").read_text()
    quoted = " ".join(re.findall(r"(?<!`)`([^`\n]+)`", text))
    names = {*re.findall(r"--[a-z-]+|gpuwitness_\w+|(?<= )/api/\S+", quoted), *re.findall(r'"(\w+)":', text),
             *re.findall(r"`([a-z][a-z_-]*|Gpu\w+)`", text)}
    no_names = {"d", "h", "m", "s", "ms", "en", "journal", "null", "gpuwitness"}
    assert sorted(names - known - no_names) == []
