"""The device plugin, with stand-ins for the kubelet and the API server."""
import time
from pathlib import Path

from .agent import p95_ms, start
from .common import Figure, cluster, cpu_seconds, tests

REST_SECONDS = 180


def measure(program: Path, folder: Path) -> list[Figure]:
    kubelet, api = cluster.Kubelet(), cluster.ApiServer(folder)
    for gpu in range(8):
        kubelet.pods[f"ml/train-{gpu}"] = [(cluster.GPU, cluster.uuid(gpu))]
        api.add("pods", f"ml/train-{gpu}", ("StatefulSet", "train"))
    agent = start(program, folder, "--device-plugin", *kubelet.flags, *api.flags)
    try:
        plugin, pid = kubelet.plugin(), agent.process.pid
        time.sleep(10)
        calls, cpu = len(api.calls), cpu_seconds(pid)
        time.sleep(REST_SECONDS)
        minutes = REST_SECONDS / 60
        figures = [Figure("with the plugin, at rest: API calls a minute", (len(api.calls) - calls) / minutes, "", 1),
                   Figure("with the plugin, at rest: CPU a minute", (cpu_seconds(pid) - cpu) * 1000 / minutes, "ms")]
        delays = []
        for number in range(200):
            time.sleep(0.02)
            began = time.perf_counter()
            agent.node.print(tests.xid(number % 8, 119))
            tests.wait_for(lambda: cluster.uuid(number % 8) in plugin.having("Unhealthy"))
            delays.append(plugin.heard_at - began)
            if number % 8 == 7:
                agent.ask("set-healthy", "--all")
                tests.wait_for(lambda: not plugin.having("Unhealthy"))
        return [Figure("kernel line to the kubelet: worst of 200", max(delays) * 1000, "ms", 50,
                       f"p95 {p95_ms(delays):.1f} ms"),
                Figure("with the plugin: peak resident memory", tests.memory_mib(pid, "VmHWM"), "MiB", 22,
                       f"{tests.memory_mib(pid, 'RssAnon'):.1f} MiB anonymous"), *figures]
    finally:
        agent.stop()
        kubelet.close()
        api.close()
