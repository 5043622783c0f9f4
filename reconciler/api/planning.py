"""Planning from a snapshot, with no host."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from reconciler.api.site import Site, select
from reconciler.api.times import require_zone
from reconciler.model.plan import Plan
from reconciler.model.snapshot import Snapshot


def plan(
    site: Site, snapshot: Snapshot, *, limit: str | None = None, at: datetime | None = None
) -> Plan:
    """`limit` is a pattern of the only nodes that may move, and `at` another moment to plan for."""
    from reconciler.engine.awaited import with_awaited

    return with_awaited(planner(site, limit, at)(snapshot), snapshot, site.policy)


def planner(site: Site, limit: str | None, at: datetime | None) -> Callable[[Snapshot], Plan]:
    """A wrong `limit` is found before any host is read."""
    require_zone("at", at)
    only = frozenset(select(site, limit, "--limit")) if limit is not None else None

    def decide(snapshot: Snapshot) -> Plan:
        from reconciler.planner.plan import plan

        return plan(site.policy, site.fleet, replace(snapshot, time=at or snapshot.time), only)

    return decide
