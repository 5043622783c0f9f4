"""A real Prometheus, which scrapes five times a second what a test has it `export`."""

import itertools
import json
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bcrypt
import pytest

from tests.lab.base import scratch, sh, until

_PORTS = itertools.count(9090)


class Prometheus:
    def __init__(self, login=None, targets=()):
        """`login` is the user and password that it asks for. It scrapes the `targets` too."""
        self.port, self.folder, self._metrics = next(_PORTS), scratch("prometheus"), dict
        self.url = f"http://127.0.0.1:{self.port}"
        targets = [f"127.0.0.1:{self._start_exporter()}", *targets]
        scraping = {"job_name": "lab", "static_configs": [{"targets": targets}]}
        config = {"global": {"scrape_interval": "200ms"}, "scrape_configs": [scraping]}
        users = (
            {login[0]: bcrypt.hashpw(login[1].encode(), bcrypt.gensalt(4)).decode()}
            if login
            else {}
        )
        (self.folder / "config").write_text(json.dumps(config))
        (self.folder / "web").write_text(json.dumps({"basic_auth_users": users}))
        self.start()

    def export(self, metrics):
        """`metrics` gives a dict at each scrape, such as {'jobs{queue="a"}': 3}."""
        self._metrics = metrics

    def query(self, expression):
        """The values, as promtool has them."""
        found = json.loads(sh("promtool", "query", "instant", "-o", "json", self.url, expression))
        return [series["value"][1] for series in found]

    def start(self):
        command = [
            "prometheus",
            "--config.file=config",
            "--web.config.file=web",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]
        log = self.folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen(command, cwd=self.folder, stderr=output)
        until(lambda: "ready to receive web requests" in log.read_text() and self._listening())

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _start_exporter(self):
        prometheus = self

        class Exporter(BaseHTTPRequestHandler):
            def do_GET(self):
                lines = (f"{name} {value}\n" for name, value in prometheus._metrics().items())
                self.send_response(200)
                self.end_headers()
                self.wfile.write("".join(lines).encode())

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Exporter)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server.server_port


@pytest.fixture(scope="session")
def prometheus():
    server = Prometheus()
    yield server
    server.stop()
