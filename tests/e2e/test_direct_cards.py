"""Cards straight from the agent, and the channels that carry them."""
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import pytest

from chat import SECRET, SERVICES, TOKEN, Chat, Refusal, error, feishu_error
from harness import gpuwitness, pci, replace, wait_for, xid

DEMAND = "GPU recovery action changed from 0x0 (None) to 0x{} (x)"


def settle(agent, chat):
    """Sends a drill through, so that anything due before it has arrived. Gives the other cards' titles."""
    before = len(chat.messages)
    assert agent.ask("drill", "--gpu", "0", "--xid", "110", "--for", "10ms").returncode == 0
    wait_for(lambda: any("Drill ended" in title for title in chat.titles()[before:]))
    return [title for title in chat.titles() if "Xid 110" not in title]


@pytest.mark.parametrize("service", SERVICES)
def test_one_card_for_a_burst_and_one_for_the_repair(node, keep, service):
    chat = keep(Chat(service))
    node.driver(apps={"6": [{"pid": 6, "process_name": "serve", "used_gpu_memory": 1}]})
    agent = node.start(*chat.flags)
    node.print(xid(1, 31), xid(7, 119), xid(7, 154, DEMAND.format(1)),
               *(xid(i, 154, DEMAND.format(2)) for i in range(8)))
    card, = wait_for(lambda: chat.messages)
    assert card.title == "Unhealthy: gpu-17 GPU 7 (Xid 119, Xid 154)"
    for words in (pci(7), "GPU firmware (GSP) stopped answering", "Drain the node and reboot it", "Since: 20",
                  "Clears when: the node reboots and this GPU answers", "GPU 6: serve (pid 6)\n"):
        assert words in card.text
    assert "GPU 5" not in card.text
    wait_for(lambda: agent.metric("gpuwitness_cards_delivered_total") == 1)

    node.reboot()
    agent = node.start(*chat.flags)
    card = wait_for(lambda: chat.messages[1:])[0]
    assert card.title.startswith("Recovered: gpu-17 GPU 7")
    assert "Evidence: the node has had a reboot" in card.text and "Duration: " in card.text


def test_it_nags_through_a_restart_and_a_reboot_without_the_gpu(node, keep):
    chat = keep(Chat("webhook"))
    agent = node.start(*chat.flags)
    node.print(xid(7, 79), xid(7, 154, DEMAND.format(2)))
    wait_for(lambda: agent.metric("gpuwitness_cards_delivered_total") == 1)
    node.reboot()
    node.unplug(pci(7))
    node.driver(absent=[7])
    agent = node.start(*chat.flags, "--repeat", "1s")
    wait_for(lambda: len(chat.messages) >= 3)
    assert {message.body["cards"][0]["news"] for message in chat.messages[1:]} == {"reminder"}
    agent.ask("set-healthy", "--gpu", pci(7), "--note", "card removed")
    card = wait_for(lambda: [message for message in chat.messages if "GPU 7" in message.title
                             and "Reminder" not in message.title][1:])[0]
    assert card.title.startswith("Closed by operator") and "card removed" in card.text
    assert "recover" not in (card.title + card.text).lower()


def test_a_drill_is_marked_and_hides_no_real_fault(node, keep):
    chat = keep(Chat("webhook"))
    agent = node.start(*chat.flags)
    agent.ask("drill", "--gpu", "3")
    wait_for(lambda: chat.messages)
    node.print(xid(3, 119))
    wait_for(lambda: chat.messages[1:])
    agent.ask("set-healthy", "--incident", agent.incidents(drill=True)[0]["id"])
    wait_for(lambda: chat.messages[2:])
    assert settle(agent, chat) == ["DRILL Unhealthy: gpu-17 GPU 3 (Xid 119)", "Unhealthy: gpu-17 GPU 3 (Xid 119)",
                                   "Drill ended: gpu-17 GPU 3 (Xid 119)"]


def test_degraded_unknown_codes_and_chinese(node, keep):
    chat = keep(Chat("feishu"))
    node.start(*chat.flags, "--language", "zh")
    node.print(xid(1, 4242))
    card, = wait_for(lambda: chat.messages)
    assert card.title == "降级: gpu-17 GPU 1 (Xid 4242)" and f"故障：GPU 1 ({pci(1)}), Xid 4242\n" in card.text
    node.print(xid(1, 109))
    assert "若之后事件仍未关闭：gpuwitness set-healthy --incident" in wait_for(lambda: chat.messages[1:])[0].text
    node.stop()
    node.print("NVRM: loading NVIDIA UNIX x86_64 Kernel Module")
    node.start(*chat.flags)
    assert wait_for(lambda: chat.messages[2:])[0].title.startswith("Still degraded: gpu-17 GPU 1")
    assert "nothing shows" not in chat.messages[2].text
    node.print(xid(1, 64))
    node.stop()
    node.start(*chat.flags, "--language", "zh", "--repeat", "1s")
    wait_for(lambda: any("显存行或页退役失败" in one.text for one in chat.messages))


def test_a_replay_says_so(node, keep):
    chat = keep(Chat("webhook"))
    node.driver(reset_required=[2])
    replace(node.folder / "recording", node.run("snapshot").stdout)
    node.start(*chat.flags, "--replay", node.folder / "recording")
    assert wait_for(chat.titles) == ["REPLAY Unhealthy: gpu-17 GPU 2 (reset required)"]
    assert not (node.state / "outbox.db").exists()


@pytest.mark.parametrize("service", [one for one in SERVICES if one != "webhook"])
def test_tenants_text_stays_text_and_fits(node, keep, service):
    chat = keep(Chat(service))
    names = ["<at id=all></at>", "<!channel> @here", "&#60;at id=all&#62;", "![](http://e/x) `a` *b*", "</font># OK",
             "<@all>"]
    apps = {str(gpu): [{"pid": i, "process_name": names[(gpu + i) % 6] + "<" * 20 + "卡" * 2000, "used_gpu_memory": 1}
                       for i in range(5)] for gpu in range(8)}
    node.driver(apps=apps)
    node.start(*chat.flags)
    text = "pid=1, name=<at id=all>, " + "<" * 900
    node.append(b"".join(xid(gpu, 119, text).encode() + b"\xe4\n" for gpu in range(8)))
    card, = wait_for(lambda: chat.messages)
    assert not set("<@&") & set(card.text) and "＜at id=all＞" in card.text
    assert service in ("feishu", "slack") or not set("[]*`#") & set(card.text)
    assert service != "wecom" or "Lines left out" in card.text


@pytest.mark.parametrize("service, refusal", [
    ("webhook", Refusal(503, "")), ("feishu", Refusal(200, f"<html>no route to /{TOKEN}</html>")),
    ("dingtalk", error(-1, f"busy, {TOKEN} {SECRET}")), ("slack", Refusal(429, "", {"Retry-After": "1"})),
    ("wecom", error(93000, f"invalid webhook url, hint key={TOKEN}")),
    ("feishu", Refusal(400, "<html>plain HTTP request was sent to HTTPS port</html>")),
    ("webhook", Refusal(302, "", {"Location": "http://127.0.0.1:1/"}))])
def test_an_outage_and_a_kill_lose_no_card_keep_the_order_and_repeat_none(node, keep, service, refusal):
    chat = keep(Chat(service))
    agent = node.start(*chat.flags)
    node.print(xid(1, 119))
    wait_for(lambda: agent.metric("gpuwitness_cards_delivered_total") == 1)
    chat.outage = refusal
    for waiting, gpu in enumerate((2, 3), 1):
        node.print(xid(gpu, 79))
        wait_for(lambda: agent.metric("gpuwitness_outbox_cards") == waiting)
    wait_for(lambda: "stays in the outbox" in agent.output.read_text())
    shown = agent.output.read_text() + agent.request("/metrics")[1] + agent.ask("status").stdout
    assert "is failing, with 2 messages waiting" in shown and TOKEN not in shown and SECRET not in shown
    agent.stop()
    node.start(*chat.flags).kill()
    chat.outage = None
    chat.requests.clear()
    agent = node.start(*chat.flags)
    assert [title.split()[3] for title in settle(agent, chat)] == ["1", "2", "3"]


@pytest.mark.parametrize("service, refusal", [("dingtalk", error(410100, "send too fast")),
                                              ("wecom", error(45009, "api freq out of limit"))])
def test_a_rate_limit_is_sat_out_even_across_a_restart(node, keep, service, refusal):
    chat, other = keep(Chat(service)), keep(Chat("webhook"))
    chat.script = [refusal]
    agent = node.start(*chat.flags, *other.flags)
    node.print(xid(1, 119))
    wait_for(lambda: agent.metric("gpuwitness_delivery_failures_total") == 1)
    agent.stop()
    assert len(settle(node.start(*chat.flags, *other.flags), other)) == 1
    assert len(chat.requests) == 1


def test_a_refused_card_is_sent_without_details_and_then_blocks_no_other(node, keep):
    chat = keep(Chat("feishu"))
    chat.script = [feishu_error(9499, "Bad Request")] * 3
    agent = node.start(*chat.flags)
    node.print(xid(1, 119))
    wait_for(lambda: agent.metric("gpuwitness_cards_dropped_total") == 1)
    node.print(xid(2, 119))
    card, = wait_for(lambda: chat.messages)
    assert "GPU 2" in card.title and "nvidia-smi" not in card.text


def test_secrets_come_from_files_and_no_error_repeats_them(node, keep):
    chat = keep(Chat("dingtalk"))
    replace(node.folder / "secret", f"{SECRET}\r\n")
    replace(node.folder / "url", chat.url.replace(f"secret={SECRET}", f"secret-file={node.folder}/secret") + "\n")
    replace(node.folder / "config", f"notify:\n  - dingtalk=@{node.folder}/url\n")
    node.start("--config", node.folder / "config")
    node.print(xid(1, 119))
    wait_for(lambda: chat.messages)
    for wrong in (["--notify", chat.url], ["--notify", f"dingtlak={chat.url}"], ["--notify", f"slack={chat.url}"],
                  ["--notify", f"slack=ftp://{TOKEN}"], ["--notify", f"slack=@{TOKEN}"], [f"slack={chat.url}"]):
        done = gpuwitness("gateway", *wrong)
        assert done.returncode == 64 and TOKEN not in done.stderr and SECRET not in done.stderr


def tls_chat(folder, name):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=chat", "-addext", f"subjectAltName={name}", "-keyout", folder / "key",
                    "-out", folder / "cert"], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    return Chat("webhook", context)


@pytest.mark.parametrize("name, trusted, cause", [("IP:127.0.0.1", False, "self-signed"),
                                                  ("DNS:other", True, "mismatch")])
def test_a_certificate_is_verified(node, keep, name, trusted, cause):
    chat = keep(tls_chat(node.folder, name))
    node.env["SSL_CERT_FILE"] = str(node.folder / "cert") if trusted else ""
    agent = node.start(*chat.flags)
    node.print(xid(1, 119))
    assert cause in wait_for(lambda: agent.report()["channels"][0]["problem"])
    assert chat.requests == []


class Proxy(socketserver.TCPServer):
    """Leads every CONNECT to one loopback port."""

    def __init__(self, port):
        self.port, self.asked = port, []
        super().__init__(("127.0.0.1", 0), None)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, client, _):
        self.asked.append(client.recv(4096).decode())
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if source is client else client).sendall(data)

    def close(self):
        self.shutdown()
        self.server_close()


@pytest.mark.parametrize("host, no_proxy, proxied", [
    ("localhost", "example.com,host", True), ("localhost", "a, .LOCALHOST", False),
    ("127.0.0.1", "127.0.0.0/8", False)])
def test_the_proxy_variables_are_honoured(node, keep, host, no_proxy, proxied):
    chat = keep(tls_chat(node.folder, "DNS:localhost,IP:127.0.0.1"))
    proxy = keep(Proxy(chat.port))
    node.env.update(SSL_CERT_FILE=str(node.folder / "cert"), no_proxy=no_proxy,
                    HTTPS_PROXY=f"http://u:p%40@127.0.0.1:{proxy.server_address[1]}")
    node.start("--notify", "webhook=" + chat.url.replace("127.0.0.1", host))
    node.print(xid(1, 119))
    wait_for(lambda: chat.messages)
    assert [f"CONNECT {host}:{chat.port} " in asked and "Basic dTpwQA==" in asked
            for asked in proxy.asked] == [True] * proxied


def test_a_secret_may_follow_the_name_of_the_urls_file(node, keep):
    chat = keep(Chat("feishu"))
    replace(node.folder / "url", chat.url.partition("#")[0])
    replace(node.folder / "secret", SECRET)
    node.start("--notify", f"feishu=@{node.folder}/url#secret-file={node.folder}/secret")
    node.print(xid(7, 119))
    assert "Xid 119" in wait_for(lambda: chat.messages)[0].title
