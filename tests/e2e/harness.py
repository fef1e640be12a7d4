"""A made-up GPU node in a folder, and the real program running on it."""
import contextlib
import json
import os
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PROGRAM_UNDER_TEST", ROOT / "build" / "gpuwitness"))
SANITIZED = PROGRAM.parent.name in ("asan", "tsan")
FAKE_SMI = ROOT / "tests" / "tools" / "fake_nvidia_smi.py"
SHARED = ROOT.parent / "shared"
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))

XID_TEXTS = {
    13: "pid=4711, name=python3, Graphics Exception: ESR 0x546fb0=0x11f000e",
    79: "GPU has fallen off the bus.",
    119: "pid=90, name=nvidia-smi, Timeout after 6s of waiting for RPC response from GPU0 GSP!",
}


def pci(gpu):
    return f"0000:{1 + 0x20 * gpu:02x}:00.0"


def xid(gpu, code, text=None):
    address = gpu if isinstance(gpu, str) else pci(gpu)
    return f"NVRM: Xid (PCI:{address[:-2]}): {code}, {text or XID_TEXTS.get(code, 'Ch 00000008')}"


def clean_environment(**more):
    kept = {key: value for key, value in os.environ.items()
            if not key.startswith("GPUWITNESS_") and key not in ("NODE_NAME", "NO_COLOR")
            and not key.upper().endswith("_PROXY")}
    return {**kept, **more}


def gpuwitness(*argv, env=None, **more):
    done = subprocess.run([more.pop("program", PROGRAM), *map(str, argv)], env=env or clean_environment(),
                          capture_output=True, timeout=120, **more)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def wait_for(probe, timeout=30, pause=0.02):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s"
        time.sleep(pause)
    return value


def replace(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".draft")
    draft.write_bytes(content if isinstance(content, bytes) else content.encode())
    draft.replace(path)


@contextlib.contextmanager
def open_database(path):
    """Commits and closes at the end."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        yield database


def memory_mib(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


class Node:
    def __init__(self, folder, gpus=8):
        self.folder = Path(folder)
        self.root, self.state, self.log = self.folder / "host", self.folder / "state", self.folder / "log" / "kern.log"
        self.devices = self.root / "sys/bus/pci/devices"
        self.gpus, self.agents, self.uptime = gpus, [], 1000
        self.smi = FAKE_SMI
        self.usual = {}  # part of every scenario
        self.env = clean_environment(FAKE_SMI_SCENARIO=str(self.folder / "scenario.json"),
                                     FAKE_SMI_LOG=str(self.folder / "calls"))
        replace(self.log, "[    0.000000] Linux version 6.1.0 (builder@example)\n")
        self.devices.mkdir(parents=True)
        for gpu in range(gpus):
            self.plug(pci(gpu))
        self.new_boot_id()
        self.driver()

    def plug(self, address, device_class="0x030200", driver="nvidia", device_id="0x2330"):
        draft = self.folder / "device"
        draft.mkdir()
        (draft / "vendor").write_text("0x10de\n")
        (draft / "class").write_text(device_class + "\n")
        (draft / "config").write_bytes(b"\xde\x10" + bytes(62))
        (draft / "device").write_text(device_id + "\n")
        if driver:
            (draft / "driver").symlink_to(f"../../drivers/{driver}")
        draft.rename(self.devices / address)

    def unplug(self, address):
        (self.devices / address).rename(self.folder / "unplugged")
        shutil.rmtree(self.folder / "unplugged")

    def new_boot_id(self):
        replace(self.root / "proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")

    def driver(self, **scenario):
        replace(self.folder / "scenario.json", json.dumps({"count": self.gpus, **self.usual, **scenario}))

    def calls(self):
        """[process id, arguments ...] of every nvidia-smi so far."""
        path = self.folder / "calls"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def print(self, *messages):
        self.uptime += 1
        self.append("".join(f"[{self.uptime:5}.000000] {message}\n" for message in messages))

    def append(self, text):
        with self.log.open("ab") as file:
            file.write(text if isinstance(text, bytes) else text.encode())

    def reboot(self):
        self.stop()
        self.new_boot_id()
        self.append("[    0.000000] Linux version 6.1.0 (builder@example)\n")
        self.uptime = 1000

    def flags(self):
        return ["--kernel-log", self.log, "--host-root", self.root, "--nvidia-smi", self.smi]

    def run(self, *argv, **more):
        """A command that observes this node."""
        return gpuwitness(argv[0], *self.flags(), *argv[1:], env=self.env, **more)

    def start(self, *flags, settled=True, **more):
        agent = Agent(self, flags, **more)
        if settled:
            wait_for(lambda: {"sysfs", "kernel_log"} <= {source["name"] for source in agent.report()["sources"]})
        return agent

    def stop(self):
        while self.agents:
            self.agents[-1].stop()


class Service:
    """The program as a server."""

    def __init__(self, argv, folder, env, **more):
        self.output = Path(folder, f"output-{uuid.uuid4().hex}.txt")
        with self.output.open("w") as output:
            self.process = subprocess.Popen(list(map(str, argv)), env=env, stdout=output, stderr=output, **more)
        self.url = wait_for(self.find_url)

    def find_url(self):
        assert self.process.poll() is None, self.output.read_text()
        found = re.search(r"(http://\S+)/metrics", self.output.read_text())
        return found and found[1]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        status = self.process.wait(timeout=30)
        assert how == signal.SIGKILL or status == 0, self.output.read_text()

    def kill(self):
        self.stop(signal.SIGKILL)

    def peak_memory_mib(self):
        """0 under a sanitizer, whose own memory would be measured."""
        return 0 if SANITIZED else memory_mib(self.process.pid, "VmHWM")

    def connect(self):
        return socket.create_connection(("127.0.0.1", int(self.url.rsplit(":", 1)[1])))

    def request(self, path, data=None):
        try:
            with HTTP.open(self.url + path, data, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def series(self, name, **wanted):
        """(labels, value) of each matching series."""
        found = []
        for labels, value in re.findall(rf"(?m)^{name}(\{{.*\}}|) (\S+)$", self.request("/metrics")[1]):
            labels = {key: json.loads(text) for key, text in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', labels)}
            if wanted.items() <= labels.items():
                found.append((labels, float(value)))
        return found

    def metric(self, name, **wanted):
        values = [value for _, value in self.series(name, **wanted)]
        return sum(values) if values else None


class Agent(Service):
    def __init__(self, node, flags, program=PROGRAM, **more):
        self.node = node
        super().__init__([program, "run", *node.flags(), "--state-dir", node.state, "--listen", "127.0.0.1:0",
                          "--node-name", "gpu-17", "--interval", "200ms",
                          "--kubelet-dir", node.folder / "no-kubelet", *flags], node.folder, node.env, **more)
        node.agents.append(self)

    def stop(self, how=signal.SIGTERM):
        self.node.agents.remove(self)
        super().stop(how)

    def report(self):
        return json.loads(self.request("/api/v1/report")[1])

    def history(self):
        return json.loads(self.request("/api/v1/incidents")[1])

    def incidents(self, **wanted):
        return [one for one in self.report()["incidents"] if wanted.items() <= one.items()]

    def closed(self, **wanted):
        return [one for one in self.history()["incidents"] if one["closed"] and wanted.items() <= one.items()]

    def gpu(self, gpu):
        return next(one for one in self.report()["gpus"] if one["pci"] == pci(gpu))

    def out_of_service(self):
        return [one["pci"] for one in self.report()["gpus"] if not one["in_service"]]

    def events(self, **wanted):
        return self.metric("gpuwitness_kernel_events_total", **wanted) or 0

    def ask(self, *argv, **more):
        return gpuwitness(*argv, "--state-dir", self.node.state, **more)

    def observe(self, rounds=2):
        """Waits until that many more observations have begun and been judged."""
        def begun():
            return sum(1 for call in self.node.calls()
                       if call[1].startswith("--query-gpu") and ("-i" not in call or call[-1] == "0"))
        target = begun() + rounds + 1
        wait_for(lambda: begun() >= target)

    def sync(self):
        """Waits until all that is in the log now has been judged."""
        before = self.events(code="14")
        self.node.print(xid(0, 14))
        wait_for(lambda: self.events(code="14") > before)
