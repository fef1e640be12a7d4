"""The fleet's page in Chromium, on a real Prometheus that holds 10,000 GPUs."""
import contextlib
import time
from pathlib import Path

from .alerts import GPUS, NODES, fleet_metrics
from .common import Figure, browsers, servers, tests


def metrics() -> str:
    lines = []
    for number in range(NODES * GPUS):
        gpu = f'node="n{number // GPUS}",pci="{tests.pci(number % GPUS)}"'
        card = f'uuid="GPU-{number:036}",model="NVIDIA H100 80GB HBM3",driver="590.48.01"'
        lines += [f'gpuwitness_gpu_info{{{gpu},gpu="{number % GPUS}",{card}}} 1',
                  f"gpuwitness_gpu_in_service{{{gpu}}} {int(number % 100 != 0)}"]
        if number % 50 == 0:
            fault = f'{gpu},kind="xid",code="119"'
            lines += [f'gpuwitness_incident{{{fault},severity="unhealthy",action="reboot",drill="false"}} 1',
                      f"gpuwitness_incident_opened{{{fault}}} {time.time()}",
                      f"gpuwitness_gpu_withdrawn{{{fault},{card}}} {time.time()}"]
    return fleet_metrics() + "\n".join(lines) + "\n"


def measure(program: Path, folder: Path) -> list[Figure]:
    with contextlib.ExitStack() as stack:
        exporter = stack.enter_context(contextlib.closing(servers.Exporter(metrics())))
        prometheus = stack.enter_context(
            contextlib.closing(servers.Prometheus(folder, [exporter.address], scrape="15s")))
        gateway = stack.enter_context(contextlib.closing(servers.Gateway(folder, "--prometheus", prometheus.url)))
        browser = stack.enter_context(contextlib.closing(browsers.Browser()))
        tests.wait_for(lambda: prometheus.query("count(gpuwitness_gpu_info) == 10000"), 60, pause=1)
        times, plain = [], []
        for _ in range(10):
            browser.open("about:blank")
            time.sleep(4)  # the gateway keeps an answer for 3 s
            began = time.monotonic()
            browser.open(gateway.url)
            tests.wait_for(lambda: browser.run("return document.getElementById('map').children.length") == NODES)
            browser.run("return new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
            times.append(time.monotonic() - began)
            assert browser.texts(".stat b") == ["100", "100", "100", "0", "0", "9,800"]
            began = time.monotonic()
            prometheus.query("gpuwitness_gpu_info")
            plain.append(time.monotonic() - began)
        browser.look("fleet-large")
    return [Figure("the fleet's page, 10,000 GPUs: worst of 10", max(times), "s", 2, f"one query {max(plain):.2f} s")]
