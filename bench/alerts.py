import contextlib
import time
from pathlib import Path

from .common import Figure, chats, servers, tests

NODES = 1250
GPUS = 8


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


def fleet_metrics() -> str:
    """One GPU in a hundred is unhealthy, and as many are degraded."""
    lines = []
    for node in range(NODES):
        lines += [f'gpuwitness_node_health{{node="n{node}"}} 0', f'gpuwitness_paused{{node="n{node}"}} 0']
        for gpu in range(GPUS):
            health = {0: 2, 50: 1}.get((node * GPUS + gpu) % 100, 0)
            lines.append(f'gpuwitness_gpu_health{{node="n{node}",pci="{tests.pci(gpu)}"}} {health}')
    return "\n".join(lines) + "\n"


def rules(program: Path, folder: Path) -> list[Figure]:
    """Time runs 15 times as fast: four minutes at 1 s with a 20 s lookback are an hour at 15 s with the usual 5 m."""
    with contextlib.closing(servers.Exporter(fleet_metrics())) as exporter, contextlib.closing(
            servers.Prometheus(folder, [exporter.address], scrape="1s", rules=True, lookback="20s")) as prometheus:
        tests.wait_for(lambda: prometheus.query("count(gpuwitness_gpu_health) == 10000"), 60)
        time.sleep(240)
        times, plain = [], []
        for _ in range(10):
            time.sleep(1)
            group, = prometheus.get("rules")["groups"]
            assert {rule["health"] for rule in group["rules"]} == {"ok"}
            times.append(group["evaluationTime"])
            began = time.monotonic()
            prometheus.query("gpuwitness_gpu_health == 2")
            plain.append(time.monotonic() - began)
        assert prometheus.query('count(ALERTS{alertname="GpuUnhealthy"}) == 100')
    return [Figure("all rules on 10,000 GPUs: worst of 10", max(times), "s", 1, f"a plain '== 2' {max(plain):.3f} s")]
