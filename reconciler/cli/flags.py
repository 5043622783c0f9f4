"""The flags of `reconcile` with no subcommand, and the request to the engine that they make."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reconciler.cli.meanwhile import import_while_waiting
from reconciler.cli.site import Site, inventory_digest, select
from reconciler.model.frozen import frozen
from reconciler.model.plan import Plan
from reconciler.model.snapshot import Snapshot

if TYPE_CHECKING:
    from reconciler.engine.run import Request


@frozen
class Flags:
    dry_run: bool
    yes: bool
    check: bool
    wait: float | None
    watch: float | None
    metrics: str | None
    limit: str | None
    allow: tuple[str, ...]
    snapshot: Path | None
    at: datetime | None
    out: Path | None
    plan: Path | None

    @property
    def looks_only(self) -> bool:
        return bool(self.dry_run or self.check or self.snapshot or self.at)


_CLASHES = {
    "watch": ("check", "wait", "snapshot", "at", "out", "plan"),
    "plan": ("limit", "snapshot", "at", "out"),
    "wait": ("dry_run", "check", "snapshot", "at"),
    "out": ("at",),
    "yes": ("snapshot", "at"),
}


def check_usage(flags: Flags) -> None:
    for name, others in _CLASHES.items():
        for other in others:
            if getattr(flags, name) and getattr(flags, other):
                raise click.UsageError(f"--{name} can't be used with --{other.replace('_', '-')}.")
    if flags.out and not flags.looks_only:
        raise click.UsageError("--out saves the plan of a --dry-run.")
    if flags.metrics and not flags.watch:
        raise click.UsageError("--metrics needs --watch.")
    if flags.watch == 0:
        raise click.UsageError("--watch needs an interval above zero.")


def request(site: Site, flags: Flags) -> "Request":
    from reconciler.engine.run import Request

    if flags.plan:
        from reconciler.documents.plans import load_plan
        from reconciler.engine.saved import resume

        saved = load_plan(flags.plan)
        decide = partial(resume, saved, inventory_digest(site), site.policy, site.fleet)
        return Request(decide, not saved.plan.deferred, flags.allow)
    meanwhile = None if site.inventory.simulated else import_while_waiting
    return Request(planner(site, flags), flags.limit is None, flags.allow, meanwhile)


def planner(site: Site, flags: Flags) -> Callable[[Snapshot], Plan]:
    only = frozenset(select(site, flags.limit, "--limit")) if flags.limit is not None else None

    def decide(snapshot: Snapshot) -> Plan:
        from reconciler.planner.plan import plan

        then = replace(snapshot, time=flags.at or snapshot.time)
        return plan(site.policy, site.fleet, then, only)

    return decide
