"""Past each limit of docs/limits.md comes a refusal that names it, within the memory that the chart allows."""
import bz2
import contextlib
import gzip
import resource
import tarfile

import pytest

from chat import Chat, Refusal
from fleet import Gateway
from harness import SANITIZED, gpuwitness, pci, replace, wait_for, xid

LINE = xid(1, 119).encode() + b"\n"
FRAME = '{"at": "2026-01-01T00:00:00Z", "gpus": [%s]}\n'


def capped():
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20,) * 2)


def packed(data, times):
    return packed(gzip.compress(data), times - 1) if times else data


def bomb():
    """16 GiB of blank lines in a few kilobytes."""
    return bz2.compress(gzip.compress(b"\n" * (16 << 20)) * 1024)


def crowded_tar():
    return gzip.compress(tarfile.TarInfo("empty").tobuf() * 100001, 1)


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}, *a{i - 1}, *a{i - 1}]\n"
                                       for i in range(1, 14))
FILES = {
    "archive-layers": (["scan"], lambda: packed(LINE, 8), "more than 6 times over"),
    "archive-ratio": (["scan"], bomb, "more than 1000 times its size"),
    "archive-members": (["scan"], crowded_tar, "more than 100000 files"),
    "config-size": (["status", "--config"], lambda: "# a line\n" * 200000, "larger than 1024 KiB"),
    "config-bomb": (["status", "--config"], bomb, "larger than 1024 KiB"),
    "config-depth": (["status", "--config"], lambda: "a: " + "[" * 1000000, "nested"),
    "config-flow": (["status", "--config"], lambda: "a: " + "{a: " * 200000, "nested"),
    "config-aliases": (["status", "--config"], lambda: ALIASES, "too large"),
    "config-values": (["status", "--config"], lambda: "a: [" + "1," * 500000 + "]", "too large"),
    "config-documents": (["status", "--config"], lambda: "---\n" * 250000 + "a: 1\n---\nb: 1\n", "document"),
    "policy-size": (["explain", "119", "--policy"], lambda: "#" * 2000000, "larger than 1024 KiB"),
    "recording-size": (["diff"], lambda: FRAME % (" " * 17000000), "may have 16 MiB"),
    "recording-depth": (["diff"], lambda: FRAME % ("[" * 1000000), "nested more than 64 deep"),
    "recording-values": (["diff"], lambda: FRAME % ("0," * 5000000 + "0"), "more than 1000000 values"),
    "recording-list": (["diff"], lambda: FRAME % ("{}," * 900000 + "{}"), "expected a shorter list"),
    "recording-devices": (["diff"], lambda: "".join(FRAME % f'{{"pci": "{i:04x}:01:00.0"}}' for i in range(300)),
                          "may name 256 devices"),
    "notice-size": (["notice", "--from", "aws"], lambda: " " * 9000000, "larger than 8192 KiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    if SANITIZED and name == "archive-ratio":
        pytest.skip("a gigabyte takes too long under a sanitizer")
    argv, content, words = FILES[name]
    replace(tmp_path / "input", content())
    done = gpuwitness(*argv, tmp_path / "input", preexec_fn=capped)
    assert done.returncode in (3, 64) and words in done.stderr, done.stderr[:500]


def test_a_line_without_end_takes_no_memory_and_hides_no_fault(node):
    agent = node.start(preexec_fn=capped)
    with node.log.open("ab") as log:
        for _ in range(64):
            log.write(b"x" * (1 << 20))
    node.append(LINE)
    wait_for(agent.incidents, timeout=100)
    assert agent.peak_memory_mib() < 40


def test_nonsense_at_ever_new_addresses_is_lumped_together(node):
    agent = node.start(preexec_fn=capped)
    node.print(*(xid(f"{i + 1:04x}:01:00.0", 119) for i in range(5000)), xid(1, 79))
    wait_for(lambda: agent.metric("gpuwitness_gpu_in_service", pci=pci(1)) == 0, timeout=100, pause=0.5)
    assert agent.events() == 5001 and len(agent.series("gpuwitness_incident")) <= 514


def ask(service, request):
    with service.connect() as client:
        with contextlib.suppress(OSError):
            client.sendall(request)
        return client.recv(1000).decode()


def test_a_request_past_a_limit_is_refused(node):
    agent = node.start(preexec_fn=capped)
    for request in (b"GET / HTTP/1.1\r\nA: " + b"a" * 17000 + b"\r\n\r\n",
                    b"POST / HTTP/1.1\r\nContent-Length: 65537\r\n\r\n",
                    b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n10001\r\n"):
        assert "16 KiB of headers and 64 KiB of body" in ask(agent, request)
    assert " 400 " in ask(agent, b"\x15\x03\x01 nonsense\r\n\r\n")
    for number in range(65):
        done = agent.ask("notice", "--id", number, "--text", "a")
    assert "more than 64 notices" in done.stderr


def test_a_request_that_never_ends_is_closed(node):
    with node.start().connect() as client:
        client.settimeout(100)
        client.sendall(b"GET /metrics HTTP/1.1\r\nHo")
        assert client.recv(100) == b""


def test_an_answer_past_the_limit_is_no_answer(node, keep):
    chat = keep(Chat("webhook"))
    chat.script = [Refusal(200, "x" * (17 << 20))]
    agent = node.start(*chat.flags, preexec_fn=capped)
    node.append(LINE)
    wait_for(lambda: chat.messages)
    assert agent.metric("gpuwitness_delivery_failures_total") == 1


def test_a_webhook_past_a_limit_is_refused(tmp_path, keep):
    gateway = keep(Gateway(tmp_path, *keep(Chat("webhook")).flags, preexec_fn=capped))
    assert "16384 KiB of body" in ask(gateway, b"POST /alertmanager HTTP/1.1\r\nContent-Length: 16777217\r\n\r\n")
    many_keys = "{" + "".join(f'"{i}":0,' for i in range(300000)) + '"a":0}'
    for body, status, words in (('{"alerts":[' + '{"labels":{}},' * 50000 + '{"labels":{}}]}', 413, "50000 alerts"),
                                ("[" + "{}," * 5000000, 400, "1000000 values"), ("[" * 100000, 400, "64 deep"),
                                (many_keys, 400, "no Alertmanager webhook")):
        answer = gateway.request("/alertmanager", body.encode())
        assert answer[0] == status and words in answer[1]


def test_large_webhooks_that_never_end_cannot_take_all_memory(tmp_path, keep):
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags, preexec_fn=capped))
    for _ in range(50):
        client = keep(gateway.connect())
        client.sendall(b"POST /alertmanager HTTP/1.1\r\nContent-Length: 16000000\r\n\r\n" + bytes(15000000))
    gateway.alertmanager("firing", {"node": "gpu-17", "pci": pci(1)}, padding="x" * 1000000)
    wait_for(lambda: chat.messages)
    assert gateway.peak_memory_mib() < 150


def test_small_webhooks_in_chunks_do_not_crowd_each_other_out(tmp_path, keep):
    gateway = keep(Gateway(tmp_path, *keep(Chat("webhook")).flags))
    clients = [keep(gateway.connect()) for _ in range(8)]
    for part in (b'POST /alertmanager HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{"\r\n',
                 b'b\r\nalerts":[]}\r\n0\r\n\r\n'):
        for client in clients:
            client.sendall(part)
        gateway.request("/healthz")
    assert all(b" 200 " in client.recv(100) for client in clients)


@pytest.mark.skipif(SANITIZED, reason="it takes too long under a sanitizer")
def test_alerts_beyond_the_limit_of_cases_are_refused(tmp_path, keep):
    gateway = keep(Gateway(tmp_path, *keep(Chat("webhook")).flags, preexec_fn=capped))
    for first, answer in ((0, 200), (25001, 503)):
        gateway.alertmanager("firing", *({"node": f"n{(first + i) // 1000}", "gpu": first + i} for i in range(25001)),
                             answer=answer)
    wait_for(lambda: gateway.metric("gpuwitness_gateway_open_cases") == 50000, timeout=100, pause=0.2)
    assert gateway.metric("gpuwitness_gateway_alerts_dropped_total") == 2
    gateway.alertmanager("firing", {"node": "n0", "gpu": 0})  # one that it tracks needs no room
