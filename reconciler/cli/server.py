"""What a watch loop serves: its metrics, and the status as a page and as JSON. All is read-only."""

import socket
import sys
import threading
import time
from datetime import timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING, Any

import click

from reconciler.api.connection import Connection
from reconciler.cli.address import parse_address
from reconciler.model.errors import FailedError, ReconcileError
from reconciler.model.overview import Overview
from reconciler.model.run import Run

if TYPE_CHECKING:
    from reconciler.model.usage import Usage

_REREAD_S = 300
_LEAST_REFRESH_S = 15
_TEXT = "text/plain; charset=utf-8"


def last_day(connection: Connection) -> "Usage | str":
    """Or why it can't be read, which keeps nothing else off the page."""
    try:
        return connection.report(timedelta(days=1))
    except ReconcileError as error:
        return str(error)


class Server:
    def __init__(self, address: str, interval_s: float) -> None:
        from reconciler.cli.metrics import Metrics

        self._metrics = Metrics()
        self._refresh_s = max(round(interval_s), _LEAST_REFRESH_S)
        self._shown: tuple[Overview, Usage | str] | None = None
        self._began = self._reread = time.monotonic()
        try:
            listener = _listen(self, *parse_address(address))
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--metrics") from error
        except OSError as error:
            raise FailedError(f"Metrics can't be served on {address}: {error}") from error
        threading.Thread(target=listener.serve_forever, daemon=True).start()

    def record(self, connection: Connection, run: Run, seconds: float, *, config_ok: bool) -> None:
        overview, now = connection.status_after(run), time.monotonic()
        unsent = connection.notifier.webhook.unsent if connection.notifier else 0
        day = self._shown[1] if self._shown else "It is read once the cluster can be."
        if now >= self._reread and overview.groups:
            # Sooner while the loop is young, so that its first hour shows.
            day, self._reread = last_day(connection), now + min(now - self._began, _REREAD_S)
        self._shown = overview, day
        self._metrics.record(run, overview, seconds, config_ok=config_ok, unsent=unsent)

    def answer(self, path: str) -> tuple[HTTPStatus, str, bytes]:
        if path == "/metrics":
            return HTTPStatus.OK, "text/plain; version=0.0.4; charset=utf-8", self._metrics.text()
        if path not in ("/", "/status.json"):
            return HTTPStatus.NOT_FOUND, _TEXT, b"There is /, /status.json and /metrics.\n"
        if not (shown := self._shown):
            return HTTPStatus.SERVICE_UNAVAILABLE, _TEXT, b"The first cycle has yet to end.\n"
        if path == "/":
            from reconciler.report.pages import status_page

            page = status_page(*shown, self._refresh_s)
            return HTTPStatus.OK, "text/html; charset=utf-8", page.encode()
        from reconciler.report.status import render

        return HTTPStatus.OK, "application/json", render(shown[0], "json").encode()


def _listen(server: Server, host: str, port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            status, kind, body = server.answer(self.path.partition("?")[0])
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_: Any) -> None:
            """A scrape is no news."""

    class Listener(ThreadingHTTPServer):
        address_family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]

        def handle_error(self, request: Any, client_address: Any) -> None:
            if not isinstance(sys.exception(), OSError):  # A reader who has left.
                super().handle_error(request, client_address)

    return Listener((host, port), Handler)
