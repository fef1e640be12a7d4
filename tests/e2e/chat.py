"""Stand-ins for the chat services, which enforce their documented formats, signatures, sizes and rates."""
import base64
import collections
import hashlib
import hmac
import http.server
import json
import re
import threading
import time
import urllib.parse

TOKEN = "t0ken-of-the-bot"
SECRET = "SECsigning-secret"
SERVICES = ["feishu", "dingtalk", "wecom", "slack", "webhook", "teams"]  # and pagerduty, which takes events and no text
Message = collections.namedtuple("Message", "title text body at")
URL = r"https?://[\w.:/?=-]+"  # only links may be markup


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.reply = (status, body, headers or {})


def feishu_error(code, text):
    return Refusal(200, {"code": code, "msg": text})


def error(code, text):
    return Refusal(200, {"errcode": code, "errmsg": text})


def signature(key, message):
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), hashlib.sha256)).decode()


class Chat:
    def __init__(self, service, tls=None):
        self.service, self.messages, self.violations = service, [], []
        self.requests = []  # their times
        self.script = []  # Refusals for the next requests
        self.outage = None  # a Refusal for all of them
        chat = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                status, body, headers = chat.answer(self, self.rfile.read(int(self.headers["Content-Length"])))
                body = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.port = self.server.server_port
        paths = {"dingtalk": "/robot/send?access_token=", "wecom": "/send?key="}
        path = paths.get(service, "/") + TOKEN
        secret = f"#secret={SECRET}" if service in ("feishu", "dingtalk", "pagerduty") else ""
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}{path}{secret}"
        self.flags = ["--notify", f"{service}={self.url}"]
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def titles(self):
        return [message.title for message in self.messages]

    def cards(self):
        """Of the service "webhook"."""
        return [card for message in self.messages for card in message.body["cards"]]

    def rate(self, seconds):
        return sum(self.requests[-1] - at < seconds for at in self.requests)

    def answer(self, request, raw):
        self.requests.append(time.monotonic())
        if self.outage or self.script:
            return (self.outage or self.script.pop(0)).reply
        try:
            assert TOKEN in request.path and "#" not in request.path
            assert request.headers["Content-Type"].startswith("application/json")
            body = json.loads(raw.decode())
            title, text, success = getattr(self, self.service)(body, raw, request.path)
        except Refusal as refusal:
            self.violations.append(refusal.reply)
            return refusal.reply
        except Exception as problem:
            self.violations.append(repr(problem))
            return 400, "invalid_payload", {}
        self.messages.append(Message(title, text, body, self.requests[-1]))
        return 202 if self.service in ("teams", "pagerduty") else 200, success, {}

    def feishu(self, body, raw, path):
        stamp = body.get("timestamp", "0")
        if body.get("sign") != signature(stamp + "\n" + SECRET, "") or abs(int(stamp) - time.time()) > 3600:
            raise feishu_error(19021, "sign match fail or timestamp is not within one hour from current time")
        if self.rate(1) > 5 or self.rate(60) > 100:
            raise feishu_error(11232, "frequency limited")
        if len(raw) > 20000 or body["msg_type"] != "interactive":
            raise feishu_error(9499, "Bad Request")
        texts = [body["card"]["header"]["title"], *(element["text"] for element in body["card"]["elements"])]
        if texts[-1]["tag"] == "lark_md":
            assert re.fullmatch(rf"(\[[\w ]+\]\({URL}\)( · )?)+", texts.pop()["content"])
        assert {text["tag"] for text in texts} == {"plain_text"}
        return texts[0]["content"], "\n".join(text["content"] for text in texts[1:]), {"code": 0, "msg": "success"}

    def dingtalk(self, body, raw, path):
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(path).query))
        stamp = query.get("timestamp", "0")
        if query.get("sign") != signature(SECRET, stamp + "\n" + SECRET) or abs(int(stamp) / 1000 - time.time()) > 3600:
            raise error(310000, "sign not match")
        if self.rate(60) > 20:
            self.outage = error(410100, "send too fast, exceed 20 times per minute")
            raise self.outage
        if len(raw) > 20000:
            raise error(460101, "message too long, exceed 20000 bytes")
        assert body["msgtype"] == "markdown" and not any(body.get("at", {}).values())
        return body["markdown"]["title"], body["markdown"]["text"].split("\n\n", 1)[1], {"errcode": 0, "errmsg": "ok"}

    def wecom(self, body, raw, path):
        if self.rate(60) > 20:
            raise error(45009, "api freq out of limit")
        content = body[body["msgtype"]]["content"]
        if len(content.encode()) > 4096:
            raise error(40058, "markdown.content exceed max length 4096")
        title, text = content.split("</font>\n", 1)
        return title.split('">', 1)[1], text, {"errcode": 0, "errmsg": "ok"}

    def slack(self, body, raw, path):
        if self.rate(1) > 1:
            raise Refusal(429, "rate_limited", {"Retry-After": "1"})
        texts = [block["text"] for block in body["blocks"]]
        if texts[-1]["type"] == "mrkdwn":
            assert re.fullmatch(rf"(<{URL}\|[\w ]+>( · )?)+", texts.pop()["text"])
        assert body["text"] and not set("<>&") & set(body["text"]) and len(texts) <= 50 and len(texts[0]["text"]) <= 150
        assert all(text["type"] == "plain_text" and not text["emoji"] and 1 <= len(text["text"]) <= 3000
                   for text in texts)
        return texts[0]["text"], "\n".join(text["text"] for text in texts[1:]), "ok"

    def teams(self, body, raw, path):
        if self.rate(1) > 4 or self.rate(300) > 25:
            raise Refusal(429, "")
        if len(raw) > 28000:
            raise Refusal(413, "")
        attachment, = body["attachments"]
        card = attachment["content"]
        assert (body["type"], attachment["contentType"], card["type"]) == (
            "message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard")
        assert all(action["type"] == "Action.OpenUrl" and re.fullmatch(URL, action["url"])
                   for action in card["actions"])
        title, *lines = (block["text"] for block in card["body"])
        assert not set("<>[]*{}") & set(title + "".join(lines))
        return title, "\n".join(lines), ""

    def pagerduty(self, body, raw, path):
        def refuse(why):
            raise Refusal(400, {"status": "invalid event", "message": "Event object is invalid", "errors": [why]})
        if self.rate(60) > 120:
            raise Refusal(429, "")
        if body["routing_key"] != SECRET:
            refuse("Length of 'routing_key' is incorrect (should be 32 characters)")
        assert 1 <= len(body["dedup_key"]) <= 255 and len(raw) <= 512000
        success = {"status": "success", "message": "Event processed", "dedup_key": body["dedup_key"]}
        if body["event_action"] == "resolve":
            return "resolve", "", success
        payload = body["payload"]
        assert body["event_action"] == "trigger" and payload["source"] and 1 <= len(payload["summary"]) <= 1024
        assert payload["severity"] in ("critical", "error", "warning", "info")
        return payload["summary"], payload["custom_details"]["text"], success

    def webhook(self, body, raw, path):
        return body["title"], body["text"], ""
