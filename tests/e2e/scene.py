"""A gateway on a real Prometheus, whose series a test writes by hand."""
import time

import pytest

from chat import Chat
from fleet import Exporter, Gateway, Prometheus, series
from harness import pci, wait_for

GPU = {"node": "a", "pci": pci(7)}


def healthy_node(name, gpus=8):
    text = series("gpuwitness_paused", 0, node=name) + series("gpuwitness_node_health", 0, node=name)
    for gpu in range(gpus):
        where = {"node": name, "pci": pci(gpu)}
        text += series("gpuwitness_gpu_health", 0, **where) + series("gpuwitness_gpu_in_service", **where)
        text += series("gpuwitness_gpu_info", **where, gpu=str(gpu), uuid=f"GPU-{name}-{gpu}")
    return text


def closed_series(kind, closed_by, ago=0, **labels):
    return series("gpuwitness_incident_closed", time.time() - ago, **GPU, kind=kind, closed_by=closed_by, **labels)


def agent_text(health, closed_by=None, drill="false"):
    text = "".join(series("gpuwitness_gpu_info", node="a", pci=pci(i), gpu=str(i), uuid=f"GPU-{i}") for i in range(8))
    text += series("gpuwitness_gpu_health", health, **GPU) + series("gpuwitness_paused", 0, node="a")
    if health:
        text += series("gpuwitness_incident", **GPU, gpu="7", kind="xid", code="119" if health == 2 else "63",
                       severity="unhealthy" if health == 2 else "degraded", action="reboot", drill=drill)
    if closed_by:
        text += closed_series("xid", closed_by, code="119")
    return text


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One Prometheus for many tests, as it takes seconds to find its targets."""
    exporter = Exporter("")
    prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"), [exporter.address], scrape="200ms")
    yield exporter, prometheus
    prometheus.close()
    exporter.close()


class Scene:
    def __init__(self, shared, folder, keep):
        self.exporter, self.prometheus = shared
        self.folder, self.keep, self.chat, self.read = folder, keep, keep(Chat("webhook")), 0
        self.show("")
        self.prometheus.forget()
        self.starts = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self.start()

    def start(self, *flags):
        self.gateway = self.keep(Gateway(self.folder, *self.chat.flags, "--prometheus", self.prometheus.url,
                                         "--store-lag", "2s", *flags))

    def show(self, text):
        self.exporter.text = text
        self.prometheus.scrape()

    def alert(self, status, labels=GPU):
        self.gateway.alertmanager(status, labels, starts=self.starts)

    def card(self):
        self.read += 1
        return wait_for(lambda: self.chat.messages[self.read - 1:])[0]


@pytest.fixture
def scene(shared, tmp_path, keep):
    return Scene(shared, tmp_path, keep)
