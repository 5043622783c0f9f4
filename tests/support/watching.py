"""A real watch loop, with its metrics, its page and its webhook."""

import json
import socket
import urllib.request
from contextlib import contextmanager, suppress

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import until
from tests.support.webhook import Webhook


def samples(text):
    """By name and the values of their labels."""
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}


class Loop:
    def __init__(self, site, port, webhook):
        self.site, self.url, self.webhook = site, f"http://127.0.0.1:{port}", webhook

    def get(self, path):
        with urllib.request.urlopen(self.url + path) as answer:
            return answer.read().decode()

    def metrics(self):
        with suppress(OSError):
            return samples(self.get("/metrics"))
        return {}

    def cycles(self, more):
        def count():
            return self.metrics().get(("reconcile_cycle_seconds_count",), 0)

        wanted = count() + more
        until(lambda: count() >= wanted)

    def sees(self, subject, clear, kind="stuck"):
        """Each view and one message name it. After `clear`, one more message does."""
        series = "reconcile_alert_seconds", kind, subject
        until(lambda: series in self.metrics())
        self.cycles(2)
        assert subject in [each["subject"] for each in self.site.json("status")["stuck"]]
        assert subject in [
            each["subject"] for each in json.loads(self.get("/status.json"))["stuck"]
        ]
        assert until(lambda: self.webhook.naming(subject)) == [kind]
        clear()
        until(lambda: self.webhook.naming(subject)[1:])
        self.cycles(2)
        assert series not in self.metrics()
        assert self.webhook.naming(subject) == [kind, f"cleared, was {kind}"]


@contextmanager
def watching(site, interval):
    """The policy must have `NOTIFY`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Webhook() as webhook, (site.folder / "log").open("w") as log:
        site.env["HOOK"] = webhook.url
        flags = "--yes", "--watch", interval, "--metrics", port
        with site.start(*flags, stdout=log, stderr=log) as process:
            try:
                yield Loop(site, port, webhook)
            finally:
                process.terminate()
