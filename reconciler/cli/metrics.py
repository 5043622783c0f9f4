"""Prometheus metrics of a watch loop."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator
from functools import partial
from math import nan

from prometheus_client import REGISTRY, Counter, Gauge, Summary, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector, CollectorRegistry

from reconciler.model.conditions import CONDITIONS, condition
from reconciler.model.overview import Overview
from reconciler.model.run import Run

_MOST_SUBJECTS = 200
"""Of each kind. Prometheus keeps a series for each."""


class Metrics(Collector):
    def __init__(self, registry: CollectorRegistry = REGISTRY) -> None:
        counter, gauge = partial(Counter, registry=registry), partial(Gauge, registry=registry)
        self._registry = registry
        self._cycles = counter("reconcile_cycles", "Cycles, by their status.", ["status"])
        self._seconds = Summary(
            "reconcile_cycle_seconds", "How long cycles take.", registry=registry
        )
        self._moves = counter("reconcile_moves", "Moves that ended, by outcome.", ["outcome"])
        self._config = gauge("reconcile_config_ok", "0 while an edit is broken.")
        self._unsent = gauge("reconcile_notifications_unsent", "Messages yet to be posted.")
        self._success = gauge(
            "reconcile_last_success_timestamp_seconds", "When a cycle last ended without a fault."
        )
        self._fleet = [_stuck(nan)]
        registry.register(self)

    def collect(self) -> list[GaugeMetricFamily]:
        return self._fleet

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def record(
        self, run: Run, overview: Overview, seconds: float, *, config_ok: bool, unsent: int
    ) -> None:
        self._seconds.observe(seconds)
        self._config.set(config_ok)
        self._unsent.set(unsent)
        if run.status not in ("failed", "refused"):
            self._success.set_to_current_time()
        outcomes = Tally(outcome.state for outcome in run.outcomes.values())
        for state in ("done", "failed", "yielded"):
            self._moves.labels(state).inc(outcomes[state])
        # A cycle that read nothing reports nothing, since unknown is not zero.
        fleet = _fleet(run, overview) if overview.groups else [_stuck(nan)]
        # Replaced whole, so that no scrape finds a series missing.
        self._fleet = [*fleet, _alerts(overview)]
        self._cycles.labels(run.status).inc()


def _fleet(run: Run, overview: Overview) -> Iterator[GaugeMetricFamily]:
    planned, groups = run.plan.groups, overview.groups
    for name, meaning, values in (
        ("nodes", "Usable members.", {n: g.current for n, g in planned.items()}),
        ("target", "Members wanted.", {n: g.target for n, g in planned.items()}),
        ("use_ratio", "The share of members with work.", {n: g.use for n, g in groups.items()}),
        ("waiting_tasks", "Pending tasks.", {n: g.waiting for n, g in groups.items()}),
        (
            "oldest_wait_seconds",
            "How long the oldest pending job has waited.",
            {n: g.oldest_wait_s for n, g in groups.items()},
        ),
        ("sla_seconds", "How long a job should wait.", {n: g.sla_s for n, g in groups.items()}),
    ):
        known = (((group,), value) for group, value in values.items() if value is not None)
        yield _gauge(f"group_{name}", meaning, ["group"], known)
    states = Tally(map(condition, overview.nodes))
    aside = (((state,), states[state]) for state in CONDITIONS if state not in ("busy", "idle"))
    yield _gauge("nodes", "Nodes that are not at work, by state.", ["state"], aside)
    lent = (((loan.owner, loan.borrower), len(loan.nodes)) for loan in overview.loans)
    yield _gauge("lent_nodes", "Nodes on loan.", ["owner", "borrower"], lent)
    oldest = max((move.age_s or 0 for move in overview.moves), default=0)
    yield _gauge("oldest_move_seconds", "The age of the oldest move.", [], [((), oldest)])
    yield _stuck(len({each.subject for each in run.plan.stuck}))


def _stuck(count: float) -> GaugeMetricFamily:
    return _gauge("stuck", "Nodes, groups, pools and jobs that need a person.", [], [((), count)])


def _alerts(overview: Overview) -> GaugeMetricFamily:
    ages, shown = [], Tally[str]()
    for alert in sorted(overview.alerts, key=lambda each: each.since or overview.time):
        shown[alert.kind] += 1
        if shown[alert.kind] <= _MOST_SUBJECTS:
            lasted = overview.time - (alert.since or overview.time)
            ages.append(((alert.kind, alert.subject), max(lasted.total_seconds(), 0)))
    meaning = "For how long each thing has been stuck, quarantined, failed or refused."
    return _gauge("alert_seconds", meaning, ["kind", "subject"], ages)


def _gauge(
    name: str, meaning: str, labels: list[str], values: Iterable[tuple[tuple[str, ...], float]]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"reconcile_{name}", meaning, labels=labels)
    for key, value in values:
        family.add_metric(key, value)
    return family
