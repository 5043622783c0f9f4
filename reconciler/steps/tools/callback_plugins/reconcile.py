"""Runs inside ansible-playbook, and tells steps/child.py how each host fares."""

import json
import os
from pathlib import Path

from ansible.plugins.callback import CallbackBase


def tell(host, event, where="", said="", code=0):
    line = json.dumps({"host": host, "event": event, "where": where, "said": said, "code": code})
    with Path(os.environ["RECONCILE_STEP"], "events").open("a") as file:
        file.write(line + "\n")


def place(task):
    return Path(task.get_path() or "").name


def parts(result):
    """Before 2.19 a result had only private names for these."""
    prefix = "" if hasattr(result, "host") else "_"
    return (getattr(result, prefix + name) for name in ("host", "task", "result"))


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "reconcile"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self):
        super().__init__()
        self.failures = {}
        self.cut_short = self.in_batches = False

    def v2_playbook_on_play_start(self, play):
        self.in_batches |= bool(play.serial)

    def v2_playbook_on_no_hosts_remaining(self):
        self.cut_short = True

    def v2_runner_on_start(self, host, task):
        tell(host.get_name(), "began", place(task))

    def v2_runner_on_ok(self, result):
        host, _, _ = parts(result)
        tell(host.get_name(), "ended")

    v2_runner_on_skipped = v2_runner_on_ok

    def v2_runner_on_failed(self, result, ignore_errors=False):
        if ignore_errors:
            return self.v2_runner_on_ok(result)
        host, task, facts = parts(result)
        said = f"{facts.get('stdout', '')} {facts.get('stderr', '')}".strip() or facts.get("msg")
        code = facts["rc"] if isinstance(facts.get("rc"), int) else 0
        self.failures[host.get_name()] = place(task), str(said or "it failed")[-300:], code
        return tell(host.get_name(), "failed", *self.failures[host.get_name()])

    v2_runner_on_unreachable = v2_runner_on_failed

    def v2_playbook_on_stats(self, stats):
        counts = {host: stats.summarize(host) for host in stats.processed}
        failed = {host for host, each in counts.items() if each["failures"] or each["unreachable"]}
        # One host's failure can end a play for all, and they then show no failure of their own.
        whole = not (failed and (self.cut_short or self.in_batches))
        for host in counts:
            if host in failed:
                tell(host, "failed", *self.failures.get(host, ()))
            else:
                tell(host, "done" if whole else "ended")
