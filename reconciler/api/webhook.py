"""Posting to a webhook from a thread of its own. No message of this module has the URL in it."""

import json
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from reconciler.remote.greenlets import tls_context

TIMEOUT_S = 10
CONNECT_GRACE_S = 2
ANSWER_GRACE_S = 1
"""How long a process that is otherwise done stays for a post to go out, and to be answered."""

_MOST_QUEUED = 50


def why_unusable(variable: str) -> str:
    url = os.environ.get(variable, "").strip()
    if url.startswith(("https://", "http://")):
        return ""
    return f"{variable} {'is no http or https URL' if url else 'is not set'}"


class Webhook:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._queue: deque[str] = deque(maxlen=_MOST_QUEUED)
        self._posting: str | None = None
        self._sent_at: float | None = None
        """When the message that is being posted had left."""
        self._thread: threading.Thread | None = None
        self._turn = threading.Lock()

    @property
    def unsent(self) -> int:
        return len(self._queue) + (self._posting is not None)

    def post(self, variable: str, texts: Iterable[str]) -> None:
        """Returns at once. What has failed before is tried again first."""
        with self._turn:
            self._queue.extend(texts)
            if self._queue and not self._thread:
                self._thread = threading.Thread(target=self._work, args=(variable,), daemon=True)
                self._thread.start()

    def close(self) -> list[str]:
        """Gives the messages that have certainly not arrived."""
        began = time.monotonic()
        while (thread := self._thread) and time.monotonic() < self._deadline(began):
            thread.join(0.02)
        with self._turn:
            left, posting, self._posting = list(self._queue), self._posting, None
            self._queue.clear()
        if posting is not None and self._sent_at:
            self._warn("the webhook took a message but has not answered. It is not sent again.")
        elif posting is not None:
            self._warn("the webhook can't be reached in time. A later run tries again.")
            return [posting, *left]
        return left

    def _deadline(self, began: float) -> float:
        sent_at = self._sent_at
        return (
            (min(sent_at, began + CONNECT_GRACE_S) + ANSWER_GRACE_S)
            if sent_at
            else began + CONNECT_GRACE_S
        )

    def _work(self, variable: str) -> None:
        fault = ""
        while True:
            with self._turn:
                if fault and self._posting is not None:
                    self._queue = deque([self._posting, *self._queue], maxlen=_MOST_QUEUED)
                    self._warn(f"{fault}. A later run tries again.")
                self._posting = self._sent_at = None
                if fault or not self._queue:
                    self._thread = None
                    return
                text = self._posting = self._queue.popleft()
            try:
                fault = self._try(variable, text)
            except Exception as error:  # Its text may quote the URL.
                fault = f"the webhook in {variable} can't be used ({_cause(error)})"

    def _try(self, variable: str, text: str) -> str:
        """Gives what went wrong."""
        if fault := why_unusable(variable):
            return fault
        url = os.environ[variable].strip()
        from urllib import request
        from urllib.error import HTTPError

        data = json.dumps({"text": text, "unfurl_links": False, "unfurl_media": False}).encode()

        def body() -> Iterator[bytes]:
            yield data
            self._sent_at = time.monotonic()

        # With no handler for redirects, which would turn the post into a GET that seems to succeed.
        opener = request.OpenerDirector()
        is_secure = url.startswith("https")
        opener.add_handler(
            request.HTTPSHandler(context=tls_context()) if is_secure else request.HTTPHandler()
        )
        for handler in (
            request.ProxyHandler,
            request.HTTPErrorProcessor,
            request.HTTPDefaultErrorHandler,
        ):
            opener.add_handler(handler())
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        try:
            opener.open(request.Request(url, body(), headers), timeout=TIMEOUT_S).close()
        except HTTPError as error:
            error.close()
            return f"the webhook in {variable} answered {error.code}"
        return ""


def _cause(error: Exception) -> str:
    cause = error.reason if isinstance(error, OSError) and hasattr(error, "reason") else error
    if isinstance(cause, ConnectionError) and cause.errno:
        return os.strerror(cause.errno)
    return type(cause if isinstance(cause, Exception) else error).__name__
