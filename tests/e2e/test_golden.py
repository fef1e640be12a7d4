"""All that the program shows, sends and stores in a few stories, word for word. UPDATE_GOLDEN=1 rewrites the files."""
import time
import uuid
from datetime import datetime, timezone

import pytest

from chat import Chat, Refusal
from fleet import Exporter, Gateway, Prometheus
from golden import chat_text, command_text, compare, database_text, json_text, steady
from harness import Node, gpuwitness, pci, replace, wait_for, xid
from test_faults import Disk
from test_host import memory, mounts, port, write

SWITCH = "0000:80:00.0"
KERNEL_FAULTS = [
    xid(0, 13),
    xid(0, 119),
    xid(0, 154, "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"),
    xid(1, 79),
    xid(2, 94, "pid=4711, name=python3, Contained: SM (0x1). RST: No, D-RST: No"),
    f"nvidia-nvswitch0: SXid (PCI:{SWITCH}): 20034, Fatal, Link 13 LTSSM Fault Up",
    "nfs: server 192.0.2.1 not responding, still trying",
    "watchdog: BUG: soft lockup - CPU#12 stuck for 22s! [python3:4711]",
]
RULES = {("gpuwitness_gpu_health", 1): "GpuDegraded", ("gpuwitness_gpu_health", 2): "GpuUnhealthy",
         ("gpuwitness_node_health", 1): "GpuNodeDegraded", ("gpuwitness_node_health", 2): "GpuNodeUnhealthy"}


class SteadyNode(Node):
    """Its boots have the same ids in every run, and its readings stand still."""
    boots = 0

    def new_boot_id(self):
        self.boots += 1
        replace(self.root / "proc/sys/kernel/random/boot_id", f"{uuid.UUID(int=self.boots)}\n")

    def driver(self, **scenario):
        super().driver(frozen=True, **scenario)


class Story:
    """An agent and a gateway, which are taken through one step at a time so that no two faults race.

    Each has two channels. The first takes the cards in English. The second is down, so its cards stay in the outbox,
    to be pinned there and then delivered in Chinese. Ten of them would make a digest.
    """

    def __init__(self, name, folder, keep, monitoring):
        self.name, self.folder, self.keep = name, folder, keep
        self.exporter, self.prometheus = monitoring
        self.node_name = f"gpu-{name}"  # the stories share a Prometheus
        self.chats = {sender: {"en": keep(Chat("webhook")), "zh": keep(Chat("webhook"))}
                      for sender in ("agent", "gateway")}
        for chats in self.chats.values():
            chats["zh"].outage = Refusal(503, "")
        self.cards = {"agent": 0, "gateway": 0}  # how many are due so far
        self.firing = {}  # the start of each alert, by its name and GPU
        self.commands = ""
        self.node = self.agent = self.gateway = None

    def close(self):
        if self.node:
            self.node.stop()

    def make_node(self, gpus):
        self.node = SteadyNode(self.folder, gpus)
        return self.node

    def channels(self, sender):
        return [flag for chat in self.chats[sender].values() for flag in chat.flags]

    def start_agent(self, *flags):
        self.agent = self.node.start(*self.channels("agent"), "--node-name", self.node_name, "--compat", "gpud,dcgm",
                                     "--interval", "50ms", "--probe-timeout", "1m", *flags)

    def start_gateway(self, *flags):
        self.gateway = self.keep(Gateway(self.folder, *self.channels("gateway"), "--prometheus", self.prometheus.url,
                                         *flags))

    def start(self):
        """Waits until the agent has seen the whole node in good health."""
        self.start_agent()
        wait_for(lambda: (report := self.agent.report())["health"] == "healthy" and report["checks"])
        self.agent.observe(1)

    def run(self, *argv):
        self.commands += command_text(argv, self.agent.ask(*argv))

    def change_driver(self, **scenario):
        """Between two observations, as one observation is several calls."""
        assert self.agent.ask("pause", "--for", "1h").returncode == 0
        self.node.driver(**scenario)
        assert self.agent.ask("pause", "--resume").returncode == 0

    def step(self, *kinds, card=True):
        """Waits until just these incidents are open and for the agent's card, if one is due. Then tells the gateway."""
        wait_for(lambda: sorted(one["kind"] for one in self.agent.incidents()) == sorted(kinds))
        self.cards["agent"] += card
        self.wait_for_cards("agent")
        self.alert()

    def wait_for_cards(self, sender, language="en"):
        wait_for(lambda: len(self.chats[sender][language].messages) >= self.cards[sender])

    def alert(self):
        """Does what the alert rules and Alertmanager would do, in one delivery."""
        due = {(rule, labels.get("pci", "")) for (metric, level), rule in RULES.items()
               for labels, value in self.agent.series(metric) if value == level}
        if due == self.firing.keys():
            return
        self.wait_for_cards("gateway")  # it must have read the last step's metrics
        self.exporter.text = self.agent.request("/metrics")[1]
        shown = time.time()
        wait_for(lambda: self.prometheus.query(f"timestamp(up) > {shown} and up == 1"), timeout=60)
        starts = {**dict.fromkeys(due, datetime.now(timezone.utc).isoformat()), **self.firing}
        self.gateway.deliver([
            {"status": "firing" if (rule, gpu) in due else "resolved", "startsAt": starts[rule, gpu],
             "labels": {"alertname": rule, "node": self.node_name, **({"pci": gpu} if gpu else {})},
             "annotations": {"summary": f"The summary of {rule}"}} for rule, gpu in sorted(due ^ self.firing.keys())])
        self.firing = {alert: starts[alert] for alert in due}
        self.cards["gateway"] += 1

    def views(self):
        def channels_are_still():
            working, down = self.agent.report()["channels"]
            return working["waiting"] == 0 and (down["waiting"] == 0 or down["failures"] > 0)
        wait_for(channels_are_still)
        self.agent.observe(1)
        self.run("status")
        self.run("history")
        self.run("explain", "--gpu", "1")
        return {"commands.txt": self.commands,
                "metrics.txt": self.agent.request("/metrics")[1],
                "report.json": json_text(self.agent.request("/api/v1/report")[1]),
                "gpud-states.json": json_text(self.agent.request("/v1/states")[1])}

    def cards_of(self, sender, state, start):
        """Of a sender that has stopped."""
        files = {f"{sender}-outbox.txt": database_text(state / "outbox.db")}
        self.chats[sender]["zh"].outage = None
        start("--language", "zh")
        self.wait_for_cards(sender, "zh")
        for language, chat in self.chats[sender].items():
            files[f"{sender}-cards.{language}.txt"] = chat_text(chat.messages)
        return files

    def compare(self):
        files = self.views()
        ids = [one["id"] for one in self.agent.history()["incidents"]]  # made from the time, or the log's inode
        self.agent.stop()
        files["ledger.txt"] = database_text(self.node.state / "ledger.db")
        if self.gateway:
            files |= self.cards_of("agent", self.node.state, self.start_agent)
            self.wait_for_cards("gateway")
            wait_for(lambda: self.chats["gateway"]["zh"].requests)  # the outbox notes the attempt
            self.gateway.stop()
            files |= self.cards_of("gateway", self.folder / "gateway", self.start_gateway)
        for name, text in files.items():
            for number, one in enumerate(ids, 1):
                text = text.replace(one, f"<incident {number}>")
            files[name] = steady(text.replace(str(self.folder), "<folder>"))
        compare(self.name, files)


@pytest.fixture(scope="module")
def monitoring(tmp_path_factory):
    """Prometheus reads copies of the agent's metrics, and so never sees half a step."""
    exporter = Exporter("")
    # The interval is also the timeout, and a scrape that times out would hide the node from the gateway.
    prometheus = Prometheus(tmp_path_factory.mktemp("prometheus"), [exporter.address], scrape="1500ms")
    yield exporter, prometheus
    prometheus.close()
    exporter.close()


@pytest.fixture
def story(request, tmp_path, keep, monitoring):
    """Its files are in the folder that is named after the test."""
    return keep(Story(request.node.name.removeprefix("test_"), tmp_path, keep, monitoring))


def test_healthy(story):
    node = story.make_node(gpus=2)
    write(node, {**port(), **memory(400000)})
    node.driver(apps={"1": [{"pid": 4711, "process_name": "python3", "used_gpu_memory": 1024}]})
    story.start()
    story.compare()


def test_kernel(story):
    node = story.make_node(gpus=4)
    node.plug(SWITCH, "0x068000", "nvidia-nvswitch")
    node.driver(wiring={str(gpu): [[SWITCH, 10 + gpu]] for gpu in range(4)},
                apps={"0": [{"pid": 4711, "process_name": "python3", "used_gpu_memory": 1024}]})
    story.start()
    story.start_gateway()
    node.print(*KERNEL_FAULTS)
    story.step("xid", "xid", "xid", "sxid", "nfs", "lockup")
    story.compare()


def test_observed(story):
    story.make_node(gpus=4)
    story.start()
    story.start_gateway()
    faults = {"0": {"remapped_rows.failure": "Yes"}}
    story.change_driver(set=faults)
    story.step("gpu_memory")
    faults["1"] = {"clocks_throttle_reasons.active": "0x0000000000000048", "clocks.sm": "1500", "temperature.gpu": "92"}
    faults["2"] = {"pcie.link.width.current": "8", "utilization.gpu": "97"}
    story.change_driver(set=faults)
    story.step("gpu_memory", "slowdown", "link")
    story.change_driver(set=faults, lost=[3])
    story.step("gpu_memory", "slowdown", "link", "missing")
    story.compare()


def test_host(story, keep):
    node = story.make_node(gpus=2)
    disk = keep(Disk(node.folder / "disk"))
    (node.root / "data").symlink_to(disk.outside)
    write(node, {**port(), **memory(400000), **mounts("/data rw - ext4 /dev/sda1 rw")})
    story.start()
    story.start_gateway()
    write(node, port("1: DOWN"))
    story.step("infiniband")
    write(node, memory(5000))
    story.step("infiniband", "host_memory", card=False)
    disk.fail("full")
    story.step("infiniband", "host_memory", "storage", card=False)
    story.run("notice", "--id", "rep-1", "--text", "The host fails within the hour", "--severity", "unhealthy")
    story.step("infiniband", "host_memory", "storage", "notice")
    story.run("notice", "--id", "rep-1", "--close")
    story.step("infiniband", "host_memory", "storage")
    story.run("notice", "--id", "rep-2", "--text", "The host is retired next month")
    story.step("infiniband", "host_memory", "storage", "notice", card=False)
    story.compare()


def test_closings(story):
    node = story.make_node(gpus=2)
    story.start()
    story.start_gateway()
    node.print(xid(0, 119), xid(1, 79))
    story.step("xid", "xid")
    story.run("set-healthy", "--gpu", "1", "--by", "alice", "--note", "reseated")
    story.step("xid")
    node.reboot()
    story.start()
    story.step()
    story.run("drill", "--gpu", "1")
    story.step("xid")
    story.run("set-healthy", "--all", "--by", "alice")
    story.step()
    story.run("drill", "--gpu", pci(0), "--xid", "79")
    story.step("xid")
    story.compare()


def test_without_an_agent(tmp_path):
    def transcript(*commands):
        return "".join(command_text(line.split(), gpuwitness(*line.split(), cwd=tmp_path)) for line in commands)

    replace(tmp_path / "kern.log", "".join(
        f"2026-06-10T03:12:{second:02}.000000+00:00 gpu-17 kernel: [ {1000 + second}.000000] {line}\n"
        for second, line in enumerate([*KERNEL_FAULTS, xid(1, 79), "eth0: link up"])))
    replace(tmp_path / "quiet.log", "[    0.000000] Linux version 6.1.0 (builder@example)\n")
    subjects = ["119", "79", "94", "13", "4242", "sxid 20034", "nfs", "lockup", "gpu_memory", "missing", "notice"]
    compare("without_an_agent", {
        "explain.txt": transcript(*(f"explain {subject}{form}" for subject in subjects for form in ("", " --json"))),
        "scan.txt": transcript("scan kern.log", "scan --json kern.log", "scan quiet.log", "scan --json quiet.log")})
