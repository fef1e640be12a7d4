"""The gateway, and Debian's Prometheus and Alertmanager, each on a loopback port of its own."""
import http.server
import json
import socket
import subprocess
import threading
import time
import urllib.parse
from pathlib import Path

from harness import HTTP, PROGRAM, ROOT, Service, clean_environment, replace, wait_for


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


class Server:
    def __init__(self, folder, program, flags, port=None):
        self.address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{self.address}"
        self.argv = [program, f"--web.listen-address={self.address}", *flags]
        self.output = Path(folder, f"{program}.txt")
        self.start()

    def start(self):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(self.argv, stdout=output, stderr=output, env=clean_environment())
        wait_for(self.ready, timeout=60)

    def ready(self):
        assert self.process.poll() is None, self.output.read_text()
        try:
            return HTTP.open(self.url + "/-/ready").status == 200
        except OSError:
            return False

    def close(self):
        self.process.terminate()
        self.process.wait()


class Prometheus(Server):
    def __init__(self, folder, targets, alertmanager=None, scrape="500ms", rules=False, port=None, lookback="5m"):
        config = {"global": {"scrape_interval": scrape},
                  "scrape_configs": [{"job_name": "gpu", "static_configs": [{"targets": targets}]}]}
        if rules:  # the shipped ones, only faster
            text = (ROOT / "deploy/prometheus/rules.yml").read_text()
            replace(Path(folder, "rules.yml"), text.replace("interval: 15s", "interval: 1s"))
            config["rule_files"] = ["rules.yml"]
        if alertmanager:
            config["alerting"] = {"alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]}
        replace(Path(folder, "prometheus.yml"), json.dumps(config))
        flags = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb",
                 "--web.enable-admin-api", f"--query.lookback-delta={lookback}"]
        super().__init__(folder, "prometheus", flags, port)

    def get(self, route, **parameters):
        return json.load(HTTP.open(f"{self.url}/api/v1/{route}?{urllib.parse.urlencode(parameters)}"))["data"]

    def query(self, promql):
        return self.get("query", query=promql)["result"]

    def forget(self):
        HTTP.open(f"{self.url}/api/v1/admin/tsdb/delete_series", b'match[]={job="gpu"}')

    def scrape(self):
        """Waits for a scrape that began after this call."""
        began = time.time()
        wait_for(lambda: self.query(f"min(timestamp(up)) > {began}"), timeout=60)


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

    def alertmanager(self, status, *label_sets, starts="2026-01-01T03:12:09.123456789Z", answer=200, **annotations):
        alerts = [{"status": status, "labels": {"alertname": "GpuUnhealthy", **labels}, "annotations": annotations,
                   "startsAt": starts, "endsAt": "0001-01-01T00:00:00Z"} for labels in label_sets]
        self.deliver(alerts, answer)

    def deliver(self, alerts, answer=200):
        assert self.request("/alertmanager", json.dumps({"version": "4", "alerts": alerts}).encode())[0] == answer
