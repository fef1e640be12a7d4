"""What a reader of the agent's port can see and do."""
import json
import subprocess
import sys
import threading

import pytest

from harness import PROGRAM, open_database, pci, replace, wait_for, xid

# In a network namespace of the test's own, on its loopback device.
OTHER_ADDRESS = "192.0.2.1"
ROUTES = ["/api/v1/report", "/api/v1/incidents", "/api/v1/wording", "/api/v1/wording?language=zh", "/api/v1/samples",
          "/metrics", "/machine-info", "/v1/states", "/v1/events?startTime=0", "/v1/info?startTime=0",
          "/v1/components/trigger-check?componentName=nfs"]
READER = """import sys, urllib.request
for url in sys.argv[1:]:
    print(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read().decode())"""


def test_a_reader_from_elsewhere_sees_nothing_private(node):
    if subprocess.run(["unshare", "-rn", "true"]).returncode != 0:
        pytest.skip("it needs unshare -rn")
    launcher = node.folder / "in-namespace"
    launcher.write_text(f"""#!/bin/sh
exec unshare -rn sh -c 'ip link set lo up && ip address add {OTHER_ADDRESS} dev lo && exec "$0" "$@"' {PROGRAM} "$@"
""")
    launcher.chmod(0o755)
    for path, text in {"etc/machine-id": "secret-machine", "sys/class/dmi/id/product_uuid": "secret-dmi",
                       "proc/1/mountinfo": "2 1 0:9 / /secret-path rw - nfs4 secret-source:/ rw"}.items():
        replace(node.root / path, text + "\n")
    (node.root / "secret-path").symlink_to("secret-path")  # a loop, so that the mount fails
    replace(node.folder / "token", "a-long-enough-token\n")
    node.driver(apps={"1": [{"pid": 77, "process_name": "/home/secret-process", "used_gpu_memory": 5}]})
    flags = ["--listen", "0.0.0.0:15133", "--token-file", node.folder / "token", "--compat", "gpud,dcgm"]
    node.start(*flags, program=launcher, settled=False).stop()
    node.reboot()
    agent = node.start(*flags, program=launcher, settled=False)

    def status():
        return json.loads(agent.ask("status", "--json").stdout or "{}")

    def read(host, routes, query=""):
        urls = [f"http://{host}:15133{route}{query and ('&' if '?' in route else '?') + query}" for route in routes]
        return subprocess.check_output(["nsenter", "-t", str(agent.process.pid), "-U", "-n", "--preserve-credentials",
                                        sys.executable, "-c", READER, *urls], text=True)

    wait_for(lambda: status().get("health") == "degraded")
    node.print(xid(1, 119, "pid=9, name=secret-task, secret-line"), xid(2, 63),
               "nfs: server secret-server not responding")
    wait_for(lambda: len(status()["incidents"]) == 4)
    assert agent.ask("set-healthy", "--gpu", "2").returncode == 0

    boot = (node.root / "proc/sys/kernel/random/boot_id").read_text().strip()
    private = [boot, str(node.state), *(f"secret-{word}" for word in
               "machine dmi path source process task line server".split())]
    for whole in (read("127.0.0.1", ROUTES), read(OTHER_ADDRESS, ROUTES, "token=a-long-enough-token")):
        assert [text for text in private if text not in whole] == []
    for public in (read(OTHER_ADDRESS, ROUTES), read(OTHER_ADDRESS, ROUTES, "token=wrong")):
        assert [text for text in private if text in public] == []
    report = json.loads(read(OTHER_ADDRESS, ROUTES[:1]))
    incident, = (one for one in report["incidents"] if one["code"] == 119)
    assert report["redacted"] and report["health"] == "unhealthy"
    assert (incident["pci"], incident["remedy"]) == (pci(1), "Drain the node and reboot it.")


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"])
def test_a_proxy_on_the_node_does_not_make_its_readers_local(node, header):
    agent = node.start()
    with agent.connect() as connection:
        connection.sendall(f"GET /api/v1/report HTTP/1.0\r\n{header}: 192.0.2.1\r\n\r\n".encode())
        assert b'"redacted":true' in connection.makefile("rb").read() and not agent.report()["redacted"]


def test_a_reader_cannot_hurry_three_in_a_row(node):
    agent = node.start("--interval", "1h")
    node.driver(absent=[3])
    for _ in range(4):
        assert agent.request("/v1/components/trigger-check?tagName=gpu")[0] == 200
    assert sum(call[1].startswith("--query-gpu") for call in node.calls()) >= 5
    assert agent.incidents() == []


def test_readers_of_the_history_hold_up_neither_probes_nor_commands(node):
    """Each answer comes while readers that asked before it are still waiting."""
    agent = node.start()
    node.print(xid(0, 63, "x" * 900))
    wait_for(agent.incidents)
    agent.ask("set-healthy", "--all")
    agent.stop()
    with open_database(node.state / "ledger.db") as database:
        for _ in range(10):
            database.execute("INSERT INTO closed_incidents (body) SELECT body FROM closed_incidents")
    agent = node.start()
    readers = [agent.connect() for _ in range(200)]
    answered = []

    def read(connection):
        connection.sendall(b"HEAD /api/v1/incidents HTTP/1.1\r\n\r\n")
        sent.release()
        answered.append(connection.recv(1))

    sent = threading.Semaphore(0)
    threads = [threading.Thread(target=read, args=[connection]) for connection in readers]
    for thread in threads:
        thread.start()
        sent.acquire()
    assert agent.request("/healthz")[0] == agent.request("/metrics")[0] == 200
    assert agent.ask("status", "--caller", "prolog").returncode == 0
    assert len(answered) < len(readers)
    for thread, connection in zip(threads, readers):
        thread.join()
        connection.close()
