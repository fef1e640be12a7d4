"""The fleet in the terminal and in Chromium, on a real Prometheus that holds 100,000 GPUs."""
import contextlib
import statistics
import subprocess
import time
from pathlib import Path

from .common import Figure, browsers, servers, tests
from .fleet_series import GPUS, fleet_metrics

NODES = 12500
RUNS = 5
THE_VIEW_READS = ("node_health", "paused", "replay", "gpu_health", "gpu_in_service", "gpu_info", "incident",
                  "incident_opened", "incident_reason", "healthy_node_gpus")


def measure(program: Path, folder: Path) -> list[Figure]:
    with contextlib.ExitStack() as stack:
        exporter = stack.enter_context(contextlib.closing(servers.Exporter(fleet_metrics(NODES, only=THE_VIEW_READS))))
        prometheus = stack.enter_context(
            contextlib.closing(servers.Prometheus(folder, [exporter.address], scrape="30s")))
        gateway = stack.enter_context(
            contextlib.closing(servers.Gateway(folder, "--prometheus", prometheus.url, program=program)))
        browser = stack.enter_context(contextlib.closing(browsers.Browser()))
        tests.wait_for(lambda: prometheus.query(f"count(gpuwitness_paused) == {NODES}"), 120, pause=1)
        times: dict[str, list[float]] = {"fleet": [], "page": [], "plain": []}
        for _ in range(RUNS):
            browser.open("about:blank")
            time.sleep(4)  # the gateway keeps an answer for 3 s
            began = time.monotonic()
            said = subprocess.check_output([program, "fleet", "--prometheus", prometheus.url], text=True)
            times["fleet"].append(time.monotonic() - began)
            assert "1000 unhealthy" in said and "98000 healthy" in said and said.count("Xid 119") == 2000

            began = time.monotonic()
            prometheus.query("gpuwitness_gpu_health == 2")
            times["plain"].append(time.monotonic() - began)

            began = time.monotonic()
            browser.open(gateway.url)
            tests.wait_for(lambda: browser.run("return document.getElementById('map').children.length"), pause=0.05)
            browser.run("return new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
            times["page"].append(time.monotonic() - began)
            assert browser.texts(".stat b") == ["1,000", "1,000", "1,000", "0", "0", "98,000"]
        browser.look("fleet-large")
    plain = f"a plain '== 2' {statistics.median(times['plain']):.2f} s"
    return [Figure(f"{what}, {NODES * GPUS:,} GPUs: median of {RUNS}", statistics.median(times[key]), "s", 3,
                   f"worst {max(times[key]):.2f} s; {plain}")
            for key, what in (("fleet", "fleet"), ("page", "the fleet's page"))]
