"""Warnings from outside. Every address here is a mock on loopback."""
import json
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from chat import Chat
from harness import HTTP, gpuwitness, replace, wait_for


def aws(state):
    return [{"EventId": "e1", "Code": "system-reboot", "Description": "at risk", "State": state,
             "NotBefore": "2 Jan 2026 09:00:43 GMT"}]


def health(status, instance="me"):
    return {"source": "aws.health", "resources": [instance], "detail": {
        "eventArn": "arn:1", "eventTypeCode": "RETIREMENT", "statusCode": status,
        "eventDescription": [{"latestDescription": "at risk"}]}}


def azure(*machines):
    return {"Events": [{"EventId": one, "EventType": "Redeploy", "Description": "at risk", "Resources": [one]}
                       for one in machines]}


def alibaba(status):
    return {"content": {"eventId": "e1", "instanceId": "me", "eventType": "at risk", "eventStatus": status}}


def tencent(*statuses):
    return {"Response": {"RepairTaskInfoSet": [{"TaskId": "rep-1", "InstanceId": "me", "TaskTypeId": 101,
                                                "TaskStatus": status, "TaskDetail": "at risk"}
                                               for status in statuses] or None}}


def volcengine(status):
    return {"Result": {"SystemEvents": [{"Id": "e1", "ResourceId": "me", "Type": "at risk", "Status": status}]}}


GCP = {"type": "UNSCHEDULED", "maintenance_status": "PENDING", "maintenance_reasons": ["at risk"]}
# A payload that opens a notice, one that must not close it, and one that does.
VENDORS = [("aws", aws("active"), health("closed"), aws("completed")), ("aws", aws("active"), aws("new-word"), []),
           ("aws", health("open"), [], health("closed")), ("gcp", GCP, "NONE", {}),
           ("azure", azure("me", "other"), azure("me"), azure("other")),
           ("alibaba", alibaba("Scheduled"), alibaba("Executing"), alibaba("Avoided")),
           ("tencent", tencent(1), tencent(), tencent(6)),
           ("tencent", tencent(1)["Response"], tencent()["Response"], tencent(6)["Response"]),  # as tccli prints it
           ("volcengine", volcengine("Inquiring"), volcengine("UnknownStatus"), volcengine("Cancelled"))]


def give(agent, vendor, payload, *flags):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    return agent.ask("notice", "--from", vendor, "-", *flags, input=text.encode())


def test_a_notice_lasts_until_it_is_withdrawn(node, keep):
    chat = keep(Chat("webhook"))
    agent = node.start(*chat.flags)
    for text in ("first", "host at risk \x1b[2J"):
        assert agent.ask("notice", "--id", "rep-1", "--text", text).returncode == 0
    wait_for(lambda: agent.metric("gpuwitness_cards_delivered_total"))
    node.reboot()
    agent = node.start(*chat.flags)
    incident, = agent.incidents()
    assert [incident[key] for key in ("kind", "severity", "summary")] == ["notice", "degraded", "host at risk \\x1b[2J"]
    agent.ask("notice", "--id", "rep-1", "--text", "now", "--severity", "unhealthy")
    assert agent.metric("gpuwitness_node_health") == 2 and agent.out_of_service() == []
    assert [agent.ask("notice", "--id", "rep-1", "--close").returncode for _ in range(2)] == [0, 1]
    assert agent.closed()[0]["closed_by"] == "withdrawn"
    wait_for(lambda: chat.titles()[-1].startswith("Notice withdrawn"))
    assert [agent.ask("notice", *flags).returncode for flags in ([], ["--id", "a"], ["--from", "aws"])] == [64] * 3


@pytest.mark.parametrize("vendor, opens, keeps, closes", VENDORS)
def test_each_vendors_payload(node, vendor, opens, keeps, closes):
    agent = node.start()
    for payload in (opens, keeps):
        assert give(agent, vendor, payload, "--instance", "me").returncode == 0
        assert "at risk" in agent.incidents()[0]["summary"] and len(agent.incidents()) == 1
    for wrong in ({"error": "throttled"}, "<html>", ""):
        done = give(agent, vendor, wrong)
        assert done.returncode == 64 and f"no notice of {vendor}" in done.stderr and agent.incidents()
    give(agent, vendor, closes, "--instance", "me")
    assert agent.incidents() == []


def test_a_payload_about_several_machines_needs_the_instance(node):
    agent = node.start()
    assert "--instance" in give(agent, "azure", azure("a", "b")).stderr
    assert give(agent, "aws", health("open", "other"), "--instance", "me").stdout == "No notice for this node.\n"


def test_over_http_with_the_token(node):
    replace(node.folder / "token", "s3cret")
    agent = node.start("--token-file", node.folder / "token")
    body = json.dumps({"id": "a", "text": "at risk"}).encode()
    assert agent.request("/api/v1/notice", body)[0] == 401
    for query, data in (("", body), ("?from=alibaba&instance=me", json.dumps(alibaba("Scheduled")).encode())):
        HTTP.open(urllib.request.Request(f"{agent.url}/api/v1/notice{query}", data, {"Authorization": "Bearer s3cret"}))
    assert [one["subject"] for one in agent.incidents()] == ["a", "alibaba/e1"]


class Metadata(ThreadingHTTPServer):
    def __init__(self, header, payload):
        self.payload, self.methods, self.reply = payload, [], None
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                mock.methods.append(self.command)
                asks_token = self.command == "PUT" and self.path == "/latest/api/token"
                if mock.reply:
                    status, body = mock.reply(self.command)
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(body.encode())
                    return
                good = asks_token or (self.headers[header[0]] == header[1] and mock.payload is not None)
                self.send_response(200 if good else 503)
                self.end_headers()
                self.wfile.write(b"t0ken" if asks_token else json.dumps(mock.payload).encode())
            do_GET = do_PUT = do_POST = answer

            def log_message(self, *_):
                pass
        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def polled_twice(self):
        before = self.methods.count("GET")
        wait_for(lambda: self.methods.count("GET") >= before + 2)

    def close(self):
        self.shutdown()
        self.server_close()


@pytest.mark.parametrize("vendor, header, opens, closes", [
    ("aws", ("X-aws-ec2-metadata-token", "t0ken"), aws("active"), []), ("gcp", ("Metadata-Flavor", "Google"), GCP, {}),
    ("azure", ("Metadata", "true"), azure("me"), azure())])
def test_polling(node, keep, vendor, header, opens, closes):
    mock = keep(Metadata(header, opens))
    agent = node.start("--notice-poll", f"{vendor}=http://127.0.0.1:{mock.server_port}", "--instance", "me",
                       "--interval", "50ms")
    wait_for(agent.incidents)
    mock.payload = None
    mock.polled_twice()
    assert agent.incidents() and agent.metric("gpuwitness_source_up", source="notices") == 0
    mock.payload = opens
    agent.ask("set-healthy", "notice")
    mock.polled_twice()
    assert agent.incidents() == []
    for payload, count in ((closes, 0), (opens, 1), (closes, 0)):
        mock.payload = payload
        mock.polled_twice()
        wait_for(lambda: len(agent.incidents()) == count)
    assert "POST" not in mock.methods


@pytest.mark.parametrize("reply", [(200, "NONE"),
                                   (503, '{"error": "no notifications have been received yet, try again later"}')])
def test_googles_other_ways_to_say_nothing(node, keep, reply):
    mock = keep(Metadata(("Metadata-Flavor", "Google"), GCP))
    agent = node.start("--notice-poll", f"gcp=http://127.0.0.1:{mock.server_port}", "--interval", "50ms")
    wait_for(agent.incidents)
    mock.reply = lambda method: reply
    wait_for(lambda: not agent.incidents())
    assert agent.metric("gpuwitness_source_up", source="notices") == 1


def test_without_a_token_aws_is_asked_by_imdsv1(node, keep):
    mock = keep(Metadata(("", ""), None))
    mock.reply = lambda method: (403 if method == "PUT" else 401, "")
    agent = node.start("--notice-poll", f"aws=http://127.0.0.1:{mock.server_port}", "--interval", "50ms")
    wait_for(lambda: "hop limit" in json.dumps(agent.report()))
    mock.reply = lambda method: (403, "") if method == "PUT" else (200, json.dumps(aws("active")))
    wait_for(lambda: agent.incidents(kind="notice"))


def test_there_is_no_default_address(tmp_path):
    done = gpuwitness("run", "--state-dir", tmp_path, "--notice-poll", "aws")
    assert done.returncode == 64 and "aws=URL" in done.stderr


def test_a_notice_is_not_lost_to_letter_case_a_null_or_an_older_acknowledgement(node):
    agent = node.start()
    for instance in ("me", "ME"):
        give(agent, "azure", azure("me", "other"), "--instance", instance)
    assert give(agent, "azure", {"Events": None}).returncode == 64 and len(agent.incidents()) == 1
    give(agent, "gcp", {**GCP, "type": "SCHEDULED"})
    agent.ask("set-healthy", "--all")
    give(agent, "gcp", GCP)
    assert "UNSCHEDULED" in agent.incidents()[0]["summary"]
