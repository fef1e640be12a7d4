"""The gateway, and Debian's Prometheus, VictoriaMetrics and Alertmanager, each on a loopback port of its own."""
import http.server
import json
import re
import socket
import subprocess
import threading
import time
import urllib.error
import urllib.parse
from pathlib import Path

from harness import HTTP, PROGRAM, Service, clean_environment, gpuwitness, replace, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def series(name, value=1, **labels):
    return name + "{" + ",".join(f"{key}={json.dumps(text)}" for key, text in labels.items()) + f"}} {value}\n"


class Exporter:
    """Serves whatever `text` is; nothing, if that is None."""

    def __init__(self, text):
        self.text = text
        exporter = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                text = exporter.text
                self.send_response(503 if text is None else 200)
                self.end_headers()
                self.wfile.write((text or "").encode())

            def log_message(self, *_):
                pass

        self.server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class Proxy:
    """Stands before a store. `meddle(request, form)` may change the form, wait, or give a (status, body) itself."""

    def __init__(self, store, meddle=None, tls=None):
        self.queries, self.meddle, self.extra = [], meddle, {}  # `extra` is added to each answer
        proxy = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                form = dict(urllib.parse.parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                proxy.queries.append(form["query"])
                status, body = proxy.meddle and proxy.meddle(self, form) or proxy.forward(store, form)
                try:
                    self.send_response(status)
                    self.send_header("Content-Length", len(body.encode()))
                    self.end_headers()
                    self.wfile.write(body.encode())
                except OSError:
                    pass  # the client has given up

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()

    def forward(self, store, form):
        try:
            answer = HTTP.open(store.url + "/api/v1/query", urllib.parse.urlencode(form).encode())
            return 200, json.dumps({**json.load(answer), **self.extra})
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


def write_rules(folder, *flags, in_proportion=False):
    """The shipped ones, with every group run each second, or else 15 times as often as it says."""
    def faster(interval):
        return f"interval: {int(interval[1]) * 4 if in_proportion and interval[2] == 'm' else 1}s"
    text = gpuwitness("rules", *flags).stdout
    replace(Path(folder, "rules.yml"), re.sub(r"interval: (\d+)(\w)", faster, text))
    return Path(folder, "rules.yml")


def scrape_config(targets, interval):
    """A target is an address, or an address and its labels."""
    pairs = [(target, {}) if isinstance(target, str) else target for target in targets]
    groups = [{"targets": [address], "labels": labels} for address, labels in pairs]
    return {"global": {"scrape_interval": interval}, "scrape_configs": [{"job_name": "gpu", "static_configs": groups}]}


class Server:
    listen_flag, ready_route = "--web.listen-address", "/-/ready"

    def __init__(self, folder, program, flags, port=None):
        self.address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{self.address}"
        self.argv = [program, f"{self.listen_flag}={self.address}", *flags]
        self.output = Path(folder, f"{program}.txt")
        self.start()

    def start(self):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(self.argv, stdout=output, stderr=output, env=clean_environment())
        wait_for(self.ready, timeout=60)

    def ready(self):
        assert self.process.poll() is None, self.output.read_text()
        try:
            return HTTP.open(self.url + self.ready_route).status == 200
        except OSError:
            return False

    def close(self):
        self.process.terminate()
        self.process.wait()


class Store(Server):
    def get(self, route, **parameters):
        return json.load(HTTP.open(f"{self.url}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"))["data"]

    def query(self, promql):
        return self.get("query", query=promql)["result"]

    def scrape(self):
        """Waits for a scrape that began after this call."""
        began = time.time()
        wait_for(lambda: self.query(f"min(timestamp(up)) > {began}"), timeout=60)


class Prometheus(Store):
    def __init__(self, folder, targets, alertmanager=None, scrape="500ms", rules=False, port=None, lookback="5m",
                 external_labels=None, in_proportion=False):
        """`rules` is True, or a list of flags for them."""
        config = scrape_config(targets, scrape)
        config["global"]["external_labels"] = external_labels or {}
        if rules:
            config["rule_files"] = [write_rules(folder, *([] if rules is True else rules),
                                                in_proportion=in_proportion).name]
        if alertmanager:
            config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}
        replace(Path(folder, "prometheus.yml"), json.dumps(config))
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb",
                 "--web.enable-admin-api", f"--query.lookback-delta={lookback}"]
        super().__init__(folder, "prometheus", [*flags, "--storage.tsdb.retention.time=40d"], port)

    def forget(self):
        HTTP.open(f"{self.url}/api/v1/admin/tsdb/delete_series", b'match[]={job="gpu"}')

    def rules(self):
        return [rule for group in self.get("rules")["groups"] for rule in group["rules"]]

    def alerts(self, name):
        return [alert for alert in self.get("alerts")["alerts"] or [] if alert["labels"]["alertname"] == name]


class VictoriaMetrics(Store):
    """It scrapes by itself. Its queries leave out the newest 30 s by default, and need 12 to see every new series."""
    listen_flag, ready_route = "-httpListenAddr", "/health"

    def __init__(self, folder, targets, port=None, lag="12s"):
        replace(Path(folder, "scrape.yml"), json.dumps(scrape_config(targets, "1s")))
        super().__init__(folder, "victoria-metrics", [
            f"-storageDataPath={folder}/vm", f"-search.latencyOffset={lag}", "-retentionPeriod=2",
            f"-promscrape.config={folder}/scrape.yml"], port)

    def load(self, lines):
        """Of "SERIES VALUE SECONDS"."""
        HTTP.open(self.url + "/api/v1/import/prometheus", "".join(f"{line}000\n" for line in lines).encode())
        HTTP.open(self.url + "/internal/force_flush")
        wait_for(lambda: self.query("count(last_over_time(gpuwitness_paused[30d]))"), 60)


class Vmalert(Server):
    listen_flag, ready_route = "-httpListenAddr", "/health"
    get, alerts = Store.get, Prometheus.alerts

    def __init__(self, folder, store, alertmanager, external_label, rules=()):
        super().__init__(folder, "vmalert", [
            f"-rule={write_rules(folder, *rules)}", f"-datasource.url={store.url}", f"-remoteWrite.url={store.url}",
            f"-notifier.url={alertmanager.url}", f"-external.label={external_label}", "-datasource.queryStep=8s",
            "-remoteWrite.flushInterval=300ms", "-rule.resendDelay=1s", "-rule.maxResolveDuration=1m"])

    def rules(self):
        return [rule for group in self.get("rules")["groups"] for rule in group["rules"]]


class Alertmanager(Server):
    def __init__(self, folder, gateway):
        replace(Path(folder, "alertmanager.yml"), json.dumps({
            "route": {"receiver": "gateway", "group_by": ["alertname"], "group_wait": "1s", "group_interval": "1s",
                      "repeat_interval": "5s"},
            "receivers": [{"name": "gateway", "webhook_configs": [{"url": gateway.url + "/alertmanager"}]}]}))
        super().__init__(folder, "prometheus-alertmanager", [f"--config.file={folder}/alertmanager.yml",
                                                             f"--storage.path={folder}/am",
                                                             "--cluster.listen-address="])


class Gateway(Service):
    def __init__(self, folder, *flags, env=None, program=PROGRAM, **more):
        argv = [program, "gateway", "--listen", "127.0.0.1:0", "--state-dir", Path(folder, "gateway"), *flags]
        super().__init__(argv, folder, env or clean_environment(), **more)

    def close(self):
        if self.process.poll() is None:
            self.stop()

    def alertmanager(self, status, *label_sets, starts="2026-01-01T03:12:09.123456789Z", answer=200, to=None,
                     **annotations):
        alerts = [{"status": status, "labels": {"alertname": "GpuUnhealthy", **labels}, "annotations": annotations,
                   "startsAt": starts, "endsAt": "0001-01-01T00:00:00Z"} for labels in label_sets]
        self.deliver(alerts, answer, to)

    def deliver(self, alerts, answer=200, to=None, **more):
        body = json.dumps({"version": "4", "alerts": alerts, **more}).encode()
        assert self.request("/alertmanager" + (f"?to={to}" if to else ""), body)[0] == answer
