"""Stand-ins for a kubelet and an API server, for what the lab's real ones cannot be made to do.

Messages are encoded by hand from Kubernetes's field numbers, so a wrong number in our .proto files fails here.
"""
import json
import shutil
import ssl
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import grpc

from harness import replace, wait_for

GPU = "nvidia.com/gpu"


def uuid(gpu):
    return f"GPU-{gpu:08x}-0000-0000-0000-{gpu:012x}"


def mig(gpu, device):
    return f"MIG-{gpu:08x}-0000-0000-0000-{device:012x}"


def varint(n):
    return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)


def field(number, *items):
    encoded = b""
    for item in items:
        item = item.encode() if isinstance(item, str) else item
        encoded += (varint(number << 3) + varint(item) if isinstance(item, int)
                    else varint(number << 3 | 2) + varint(len(item)) + item)
    return encoded


def values(message, number):
    stream = iter(message)

    def read(byte):
        return byte if byte < 128 else byte & 127 | read(next(stream)) << 7

    found = []
    for first in stream:
        tag, value = read(first), read(next(stream))
        if tag & 7 == 2:
            value = bytes(next(stream) for _ in range(value))
        if tag >> 3 == number:
            found.append(value)
    return found


def texts(message, *numbers):
    return tuple(b"".join(values(message, number)).decode() for number in numbers)


def serve(socket, service=None, **methods):
    socket.parent.mkdir(parents=True, exist_ok=True)
    handlers = {name: grpc.unary_unary_rpc_method_handler(method) for name, method in methods.items()}
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(service or "x", handlers)])
    server.add_insecure_port(f"unix:{socket}")
    server.start()
    return server


class Plugin:
    """The kubelet's end of one registration."""

    def __init__(self, socket):
        self.channel = grpc.insecure_channel(f"unix:{socket}", [("grpc.use_local_subchannel_pool", 1)])
        assert values(self.call("GetDevicePluginOptions", b""), 2) == [1]
        self.lists, self.numa, self.heard_at = [], {}, None
        threading.Thread(target=self.watch, daemon=True).start()

    def call(self, method, request):
        return self.channel.unary_unary("/v1beta1.DevicePlugin/" + method)(request, timeout=20)

    def watch(self):
        try:
            for reply in self.channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b""):
                self.heard_at = time.perf_counter()
                self.numa = {texts(device, 1)[0]: sum(values(values(topology, 1)[0], 1))
                             for device in values(reply, 1) for topology in values(device, 3)}
                self.lists.append(dict(texts(device, 1, 2) for device in values(reply, 1)))
        except (grpc.RpcError, ValueError):
            pass

    def having(self, health):
        return [one for one, said in (self.lists or [{}])[-1].items() if said == health]

    def prefer(self, size, available=None, required=()):
        request = field(1, *(available or self.having("Healthy"))) + field(2, *required) + field(3, size)
        reply, = values(self.call("GetPreferredAllocation", field(1, request)), 1)
        return sorted(one.decode() for one in values(reply, 1))

    def allocate(self, *ids):
        reply, = values(self.call("Allocate", field(1, field(1, *ids))), 1)
        found = {"envs": dict(texts(one, 1, 2) for one in values(reply, 1)),
                 "mounts": [texts(one, 1, 2) for one in values(reply, 2)],
                 "devices": [texts(one, 1, 2, 3) for one in values(reply, 3)],
                 "annotations": dict(texts(one, 1, 2) for one in values(reply, 4)),
                 "cdi": [texts(one, 1)[0] for one in values(reply, 5)]}
        return {key: value for key, value in found.items() if value}


class Kubelet:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="k "))  # a socket's path must be short
        self.sockets = self.folder / "device-plugins"
        self.flags = ["--kubelet-dir", self.folder]
        self.pods, self.offered, self.registrations, self.servers, self.plugins = {}, [], [], [], {}
        self.asked = 0
        self.start()

    def start(self):
        for socket in self.sockets.glob("*.sock"):
            socket.unlink()
        self.servers = [
            serve(self.sockets / "kubelet.sock", "v1beta1.Registration", Register=self.register),
            serve(self.folder / "pod-resources/kubelet.sock", "v1.PodResourcesLister", List=self.list,
                  GetAllocatableResources=self.allocatable)]

    def stop(self):
        for server in self.servers:
            server.stop(0).wait()
        while self.plugins:
            self.plugins.popitem()[1].channel.close()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def register(self, request, _context):
        version, endpoint, resource = texts(request, 1, 2, 3)
        assert version == "v1beta1"
        self.plugins[resource] = Plugin(self.sockets / endpoint)
        self.registrations.append(resource)
        return b""

    def allocatable(self, _request, context):
        """It fails while `offered` is None."""
        offered = self.offered
        self.asked += 1
        if offered is None:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
        return field(1, *(field(1, resource) + field(2, name) for resource, name in offered))

    def plugin(self, resource=GPU):
        return wait_for(lambda: (found := self.plugins.get(resource)) and found.lists and found)

    def list(self, *_):
        """`pods` maps "namespace/name" to (resource, id) pairs; a resource without a slash is a DRA driver."""
        def device(source, name):
            return (field(2, field(1, source) + field(2, name)) if "/" in source
                    else field(5, field(4, field(2, source) + field(3, "gpu-17") + field(4, name))))

        def pod(space, name, devices):
            return field(1, name) + field(2, space) + field(3, field(1, "main") + b"".join(device(*d) for d in devices))
        return field(1, *(pod(*name.split("/", 1), devices) for name, devices in dict(self.pods).items()))


class ApiServer:
    """`trouble` is given each request, and may answer in the server's place with (status, headers)."""

    def __init__(self, folder):
        self.folder = Path(folder, "credentials")
        self.rotate("first")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=api", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out",
                        "ca.crt"], cwd=self.folder, check=True, capture_output=True)
        self.conditions, self.events, self.objects, self.slices, self.calls = {}, {}, {}, [], []
        self.annotations, self.nodes, self.node_patches = {}, {}, []
        self.dra_version = "v1"
        self.trouble = lambda method, path: None
        api = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                api.calls.append((time.monotonic(), self.command, self.path))
                trouble = api.trouble(self.command, self.path)
                status, reply = (trouble[0], {"message": "trouble"}) if trouble else api.answer(self, body)
                text = json.dumps(reply).encode()
                self.send_response(status)
                for header in {"Content-Length": len(text), **(trouble[1] if trouble else {})}.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(text)
            do_GET = do_POST = do_PUT = do_PATCH = answer

            def log_message(self, *_):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "ca.crt", self.folder / "key")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None
        self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        self.flags = ["--kube-api", f"https://127.0.0.1:{self.server.server_port}", "--kube-credentials", self.folder]

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def rotate(self, token):
        replace(self.folder / "token", token + "\n")
        self.token = token

    def add(self, plural, name, owner=None, **metadata):
        space, name = name.split("/")
        owners = [{"kind": "Decoy", "name": "x"}]
        owners += [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
        self.objects[f"{space}/{plural}/{name}"] = {"metadata": {"uid": f"uid-{name}", "ownerReferences": owners,
                                                                 **metadata}}

    def answer(self, request, body):
        url = urlsplit(request.path)
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {"message": "Unauthorized"}
        if url.path == "/api/v1/nodes/gpu-17/status":
            if body:
                assert request.headers["Content-Type"] == "application/strategic-merge-patch+json"
                sent = json.loads(body)["status"]["conditions"]
                notes = {**self.annotations, **json.loads(body).get("metadata", {}).get("annotations", {})}
                self.annotations = {key: value for key, value in notes.items() if value is not None}
                self.conditions = {**self.conditions, **{one["type"]: one for one in sent}}
            return 200, {"metadata": {"annotations": self.annotations},
                         "status": {"conditions": list(self.conditions.values())}}
        if url.path == "/api/v1/nodes":
            return 200, {"items": list(self.nodes.values())}
        if url.path.startswith("/api/v1/nodes/") and request.command == "PATCH":
            self.node_patches.append(json.loads(body))
            return 409, {}
        if "/leases" in url.path:
            return 200, {"metadata": {"resourceVersion": "1"}}
        if url.path.endswith("/events"):
            event = json.loads(body)
            key = (url.path.split("/")[4], event["metadata"]["name"])
            return (201, event) if self.events.setdefault(key, event) is event else (409, {})
        if url.path == f"/apis/resource.k8s.io/{self.dra_version}/resourceslices":
            page = int(parse_qs(url.query).get("continue", ["a+/0"])[0].removeprefix("a+/"))
            more = {"continue": f"a+/{page + 1}"} if self.slices[page + 1:] else {}
            return 200, {"metadata": more, "items": self.slices[page:page + 1]}
        found = self.objects.get(url.path.partition("/namespaces/")[2])
        return (200, found) if found else (404, {})

    def statuses(self):
        return {kind: condition["status"] for kind, condition in self.conditions.items()}

    def told(self, reason):
        """The messages of those Events, by the name of their object."""
        return {event["involvedObject"]["name"]: event["message"] for event in list(self.events.values())
                if event["reason"] == reason}
