import contextlib
import re
import statistics
import subprocess
import time
from pathlib import Path

from .common import Figure, chats, servers, tests
from .fleet_series import GPUS, fleet_metrics

NODES = 1250
BURST_NODES = 250
WARM_UP_SECONDS = 240
RULES_READ = ("gpu_health", "node_health", "paused", "advice", "source_up")


def card(program: Path, folder: Path) -> list[Figure]:
    with contextlib.closing(chats.Chat("feishu")) as chat:
        agent = tests.Node(folder).start("--interval", "15s", *chat.flags, program=program)
        delays, to_metrics = [], []
        try:
            for gpu in range(GPUS):
                began = time.monotonic()
                agent.node.print(tests.xid(gpu, 119))
                while len(agent.incidents()) <= gpu:
                    pass
                to_metrics.append(time.monotonic() - began)
                tests.wait_for(lambda: len(chat.messages) > gpu)
                delays.append(chat.messages[gpu].at - began)
        finally:
            agent.stop()
    return [Figure("kernel line to the card's request: worst of 8", max(delays), "s", 2,
                   f"to the report {max(to_metrics):.3f} s")]


def burst(program: Path, folder: Path) -> list[Figure]:
    """Every GPU of a node fails. One node comes first, to compare the number of queries with."""
    with contextlib.ExitStack() as stack:
        exporter = stack.enter_context(contextlib.closing(servers.Exporter(fleet_metrics(NODES, BURST_NODES + 1))))
        prometheus = stack.enter_context(
            contextlib.closing(servers.Prometheus(folder, [exporter.address], scrape="15s")))
        chat = stack.enter_context(contextlib.closing(chats.Chat("webhook")))
        gateway = stack.enter_context(contextlib.closing(servers.Gateway(
            folder, *chat.flags, "--prometheus", prometheus.url, "--log-level", "debug", program=program)))
        tests.wait_for(lambda: prometheus.query(f"count(gpuwitness_gpu_info) == {NODES * GPUS}"), 60, pause=1)

        def send(nodes: range) -> tuple[float, int]:
            """Seconds until the last message, and the queries."""
            before, began = gateway.output.read_text().count("asked Prometheus"), time.monotonic()
            gateway.alertmanager("firing", *({"node": f"n{node}", "pci": tests.pci(gpu)}
                                             for node in nodes for gpu in range(GPUS)))
            tests.wait_for(lambda: len(chat.cards()) >= nodes.stop, 60, pause=0.1)
            return chat.messages[-1].at - began, gateway.output.read_text().count("asked Prometheus") - before

        (_, for_one), (took, for_all) = send(range(1)), send(range(1, BURST_NODES + 1))
        complete = [one for one in chat.cards()[1:]
                    if [incident["reason"] for incident in one["incidents"]] == ["xid"] * GPUS
                    and all(gpu["work"] for gpu in one["gpus"]) and one["owners"][0]["in_cluster"] == NODES]
        assert len(chat.cards()) == BURST_NODES + 1
    return [Figure("2,000 alerts on 250 nodes: to the last message", took, "s", 5),
            Figure("the same: messages that are not complete", BURST_NODES - len(complete), "", 0),
            Figure("the same: queries", for_all / for_one, "x one", 1, f"{for_all}, and for one node {for_one}")]


def rules(program: Path, folder: Path) -> list[Figure]:
    """Time runs 15 times as fast: four minutes at 1 s with a 20 s lookback are an hour at 15 s with the usual 5 m."""
    shipped = intervals_in(subprocess.check_output([program, "rules"], text=True))
    with contextlib.closing(servers.Exporter(fleet_metrics(NODES, only=RULES_READ))) as exporter, contextlib.closing(
            servers.Prometheus(folder, [exporter.address], scrape="1s", rules=True, lookback="20s",
                               in_proportion=True)) as prometheus:
        tests.wait_for(lambda: prometheus.query("count(gpuwitness_gpu_health) == 10000"), 60)
        time.sleep(WARM_UP_SECONDS)
        times: dict[str, list[float]] = {name: [] for name in shipped}
        plain = []
        for _ in range(30):
            time.sleep(0.7)
            for group in prometheus.get("rules")["groups"]:
                assert {rule["health"] for rule in group["rules"]} == {"ok"}
                times[group["name"]].append(group["evaluationTime"])
            began = time.monotonic()
            prometheus.query("gpuwitness_gpu_health == 2")
            plain.append(time.monotonic() - began)
        assert prometheus.query('count(ALERTS{alertname="GpuUnhealthy"}) == 100')
    each = {name: statistics.median(taken) for name, taken in times.items()}
    in_15_s = sum(taken * 15 / shipped[name] for name, taken in each.items())
    baseline = statistics.median(plain)
    return [Figure("the rules on 10,000 GPUs, in each 15 s", in_15_s / baseline, "x '== 2'", 3,
                   f"{in_15_s:.3f} s against {baseline:.3f} s"),
            Figure("the same, with every group evaluated once", sum(each.values()) / baseline, "x '== 2'", None,
                   ", ".join(f"{name} {taken:.3f} s" for name, taken in each.items()))]


def intervals_in(rules: str) -> dict[str, int]:
    """Each group's, in seconds."""
    return {name: int(number) * (60 if unit == "m" else 1)
            for name, number, unit in re.findall(r"name: (\S+)\s+interval: (\d+)([sm])", rules)}
