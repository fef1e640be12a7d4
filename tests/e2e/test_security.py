"""docs/security.md: nothing changes over TCP without the token."""
import base64
import http.client
import json
import re
import ssl

import pytest

from chat import Chat
from fleet import Gateway
from harness import ROOT, pci, replace, wait_for, xid

TOKEN = "a-long-random-token"
# One body that every route would act on.
BODY = json.dumps({"all": True, "gpu": "0", "length_ms": 600000, "id": "a", "text": "a",
                   "notices": [{"id": "b", "text": "b"}], "is_recovered": False, "tags": ["node=a"],
                   "alerts": [{"labels": {"node": "a"}}], "kernel_message": {"message": xid(3, 119)}})
CHANGING = ["/api/v1/drill", "/api/v1/notice", "/api/v1/notices", "/inject-fault", "/api/v1/pause",
            "/api/v1/set-healthy", "/v1/health-states/set-healthy"]
# Any path that the source names, so that a new route is tried too.
ROUTES = sorted({path for source in ROOT.glob("src/**/*.[ch]*")
                 for path in re.findall(r'"(/(?:api/v1|v1|admin)/[\w./-]+)"', source.read_text())}
                | {*CHANGING, "/", "/alertmanager", "/nightingale"})
WRONG = [{}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN[:-1]}"},
         {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Basic Og=="},
         {"Authorization": "Basic " + base64.b64encode(f"{TOKEN}:".encode()).decode()},
         {"Host": "localhost", "X-Forwarded-For": "127.0.0.1", "X-HTTP-Method-Override": "POST"}]


def connect(service, tls=False):
    host = service.url.removeprefix("http://")
    return (http.client.HTTPSConnection(host, context=ssl._create_unverified_context()) if tls
            else http.client.HTTPConnection(host))


def send(connection, method, target, headers):
    connection.request(method, target, BODY, headers)
    response = connection.getresponse()
    assert TOKEN.encode() not in response.read()
    return response.status


def try_everything(connection):
    """Gives the routes that took a POST."""
    taken = set()
    for route in ROUTES:
        for headers in WRONG:
            for method, target in (("POST", route), ("POST", route + "?token="), ("POST", "/" + route + "/"),
                                   ("PUT", route), ("DELETE", route), ("GET", route)):
                if send(connection, method, target, headers) < 400 and method != "GET":
                    taken.add(target)
    return taken


def facts(agent):
    return agent.history()["incidents"], agent.report()["paused_until"], agent.events()


@pytest.mark.parametrize("has_token, tls", [(False, False), (True, False), (True, True)])
def test_the_agent(node, has_token, tls):
    replace(node.folder / "token", TOKEN)
    agent = node.start(*(["--token-file", node.folder / "token"] if has_token else []))
    node.print(xid(1, 119))
    wait_for(agent.incidents)
    agent.observe()
    before, connection = facts(agent), connect(agent, tls)
    assert try_everything(connection) == set()
    agent.observe()
    assert facts(agent) == before and agent.out_of_service() == [pci(1)]

    statuses = {send(connection, "POST", route, {"Authorization": f"Bearer {TOKEN}"}) for route in CHANGING}
    assert statuses == ({200} if has_token else {403})
    assert (facts(agent) != before) == has_token and TOKEN not in agent.output.read_text()


def test_the_state_is_private(node):
    agent = node.start()
    send(connect(agent, tls=True), "GET", "/healthz", {})
    wait_for((node.state / "tls.pem").exists)
    modes = [(node.state / name).stat().st_mode & 0o777 for name in (".", "control.sock", "tls.pem")]
    assert modes == [0o700, 0o600, 0o600]


def test_the_gateway(tmp_path, keep):
    replace(tmp_path / "token", TOKEN)
    chat = keep(Chat("webhook"))
    gateway = keep(Gateway(tmp_path, *chat.flags, "--token-file", tmp_path / "token"))
    assert try_everything(connect(gateway)) == set()
    assert gateway.metric("gpuwitness_gateway_webhooks_total", result="accepted") == 0 and not chat.requests
    assert send(connect(gateway), "POST", f"/alertmanager?token={TOKEN}", {}) == 200
    wait_for(lambda: chat.messages)


@pytest.mark.parametrize("token", ["one\ntwo\n", "a" * 20000], ids=["lines", "long"])
def test_a_token_that_no_request_can_carry_is_refused(node, token):
    replace(node.folder / "token", token)
    done = node.run("run", "--state-dir", node.state, "--listen", "127.0.0.1:0", "--token-file", node.folder / "token")
    assert done.returncode == 64 and "a single line" in done.stderr
