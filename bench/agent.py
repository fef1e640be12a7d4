import http.client
import itertools
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

from .common import Figure, chats, cpu_seconds, make_log, run_for_cpu, tests
from .host import server

STORM_LINES = 1_000_000
SCRAPES = 2000
REST_MINUTES = 5  # the longest round of any check


def start(program: Path, folder: Path, *flags: object) -> Any:
    agent = server(folder).start("--interval", "15s", "--compat", "gpud,dcgm", "--require-modules", "nvidia_peermem",
                                 *flags, program=program)
    agent.request("/v1/components/trigger-check?tagName=gpu")
    idle = [one["name"] for one in agent.report()["checks"] if one["state"] != "passing"]
    assert not idle, idle
    return agent


class Scraper:
    def __init__(self, url: str) -> None:
        self.connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def get(self, path: str = "/metrics") -> bytes:
        self.connection.request("GET", path)
        return self.connection.getresponse().read()


def p95_ms(seconds: list[float]) -> float:
    return statistics.quantiles(seconds, n=20)[-1] * 1000


def latency(program: Path, folder: Path) -> list[Figure]:
    agent = start(program, folder)
    scraper = Scraper(agent.url)
    delays, scrapes = [], []
    try:
        for number in range(200):
            gpu = number % 8
            unhealthy = f'gpuwitness_gpu_health{{node="gpu-17",pci="{tests.pci(gpu)}"}} 2'.encode()
            time.sleep(0.02)
            began = time.perf_counter()
            assert unhealthy not in scraper.get()
            scrapes.append(time.perf_counter() - began)
            began = time.perf_counter()
            agent.node.print(tests.xid(gpu, 119))
            while unhealthy not in scraper.get():
                pass
            delays.append(time.perf_counter() - began)
            if gpu == 7:
                agent.ask("set-healthy", "--all")
    finally:
        agent.stop()
    return [Figure("kernel line to /metrics: p95", p95_ms(delays), "ms", 5, f"a bare scrape {p95_ms(scrapes):.2f} ms")]


def storm(program: Path, folder: Path) -> list[Figure]:
    addresses = ",".join(tests.pci(gpu)[:-2] for gpu in range(7))
    made, lines = folder / "made.log", folder / "storm.log"
    make_log(made, "--megabytes=170", "--xid-every=1", "--format=dmesg", "--bus-ids", addresses)
    with made.open("rb") as source, lines.open("wb") as target:
        target.writelines(itertools.islice(source, STORM_LINES))
    grep, count = min(run_for_cpu("grep", "-c", "NVRM: Xid", lines) for _ in range(3))
    assert int(count) == STORM_LINES

    agent = start(program, folder)
    try:
        pid = agent.process.pid
        before = cpu_seconds(pid)
        with lines.open("rb") as source, agent.node.log.open("ab") as target:
            shutil.copyfileobj(source, target)
        agent.node.print(tests.xid(7, 79))
        largest = 0
        while not agent.incidents(pci=tests.pci(7)):
            largest = max(largest, sum(path.stat().st_size for path in agent.node.state.iterdir()))
            time.sleep(0.2)
        assert agent.events() == STORM_LINES + 1
        time.sleep(1)
        largest = max(largest, sum(path.stat().st_size for path in agent.node.state.iterdir()))
        cpu = cpu_seconds(pid) - before
        return [Figure("storm of 1,000,000 Xid lines: CPU", cpu / grep, "x grep", 20,
                       f"{cpu:.2f} s, grep {grep:.3f} s"),
                Figure("storm: peak resident memory", tests.memory_mib(pid, "VmHWM"), "MiB", 30),
                Figure("storm: largest state folder", largest / 2**20, "MiB", 64)]
    finally:
        agent.stop()


def scrape(program: Path, folder: Path) -> list[Figure]:
    agent = start(program, folder)
    scraper = Scraper(agent.url)
    try:
        series = sum(not line.startswith(b"#") for line in scraper.get().splitlines())
        costs = []
        for path in ("/metrics", "/healthz"):
            before = cpu_seconds(agent.process.pid)
            for _ in range(SCRAPES):
                scraper.get(path)
            costs.append((cpu_seconds(agent.process.pid) - before) * 1000 / SCRAPES)
    finally:
        agent.stop()
    return [Figure(f"a scrape of 8 GPUs, {series} series: CPU", costs[0], "ms", 1, f"/healthz {costs[1]:.2f} ms")]


def rest(program: Path, folder: Path) -> list[Figure]:
    agent = start(program, folder, *chats.Chat("webhook").flags)
    try:
        pid = agent.process.pid
        time.sleep(5)
        before = cpu_seconds(pid)
        time.sleep(60 * REST_MINUTES)
        return [Figure("at rest, 8 GPUs: CPU a minute", (cpu_seconds(pid) - before) * 1000 / REST_MINUTES, "ms", 20),
                Figure("at rest: resident memory", tests.memory_mib(pid, "VmRSS"), "MiB", 14,
                       f"{tests.memory_mib(pid, 'RssAnon'):.1f} MiB of it anonymous")]
    finally:
        agent.stop()
