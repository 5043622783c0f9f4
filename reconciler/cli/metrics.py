"""Prometheus metrics of a watch loop."""

from collections import Counter as Tally
from math import nan

import click
from prometheus_client import Counter, Gauge, Summary, start_http_server

from reconciler.cli.address import parse_address
from reconciler.model.errors import FailedError
from reconciler.model.run import Run


class Metrics:
    def __init__(self, address: str) -> None:
        self._cycles = Counter("reconcile_cycles", "Cycles, by their status.", ["status"])
        self._seconds = Summary("reconcile_cycle_seconds", "How long cycles take.")
        self._moves = Counter("reconcile_moves", "Moves that ended, by outcome.", ["outcome"])
        self._current = Gauge("reconcile_group_nodes", "Usable members.", ["group"])
        self._target = Gauge("reconcile_group_target", "Members wanted.", ["group"])
        self._waiting = Gauge("reconcile_group_waiting_tasks", "Pending tasks.", ["group"])
        self._nodes = Gauge("reconcile_nodes", "Nodes that are not at work, by state.", ["state"])
        self._stuck = Gauge("reconcile_stuck", "Nodes, groups, pools and jobs that need a person.")
        self._stuck.set(nan)
        self._config = Gauge("reconcile_config_ok", "0 while an edit is broken.")
        self._success = Gauge(
            "reconcile_last_success_timestamp_seconds", "When a cycle last ended without a fault."
        )
        try:
            host, port = parse_address(address)
            start_http_server(port, host)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--metrics") from error
        except OSError as error:
            raise FailedError(f"Metrics can't be served on {address}: {error}") from error

    def record(self, run: Run, seconds: float, *, config_ok: bool) -> None:
        self._seconds.observe(seconds)
        self._config.set(config_ok)
        if run.status not in ("failed", "refused"):
            self._success.set_to_current_time()
        outcomes = Tally(outcome.state for outcome in run.outcomes.values())
        for state in ("done", "failed", "yielded"):
            self._moves.labels(state).inc(outcomes[state])
        # A cycle that read nothing reports nothing, since unknown is not zero.
        for gauge in (self._current, self._target, self._waiting, self._nodes):
            gauge.clear()
        self._stuck.set(len({each.subject for each in run.plan.stuck}) if run.plan.groups else nan)
        for name, group in run.plan.groups.items():
            self._current.labels(name).set(group.current)
            self._target.labels(name).set(group.target)
            self._waiting.labels(name).set(group.waiting)
        if run.plan.groups:
            sidelined = Tally(node.state for node in run.plan.sidelined)
            self._nodes.labels("held").set(sidelined["held"])
            self._nodes.labels("unknown").set(sidelined["unknown"])
            self._nodes.labels("draining").set(outcomes["waiting"])
        self._cycles.labels(run.status).inc()
