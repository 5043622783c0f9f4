"""A site's live cluster. The engine is imported late, since the command line patches first."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from reconciler.api.cluster import assemble
from reconciler.api.site import Site, allowing, log_warnings
from reconciler.model.errors import FailedError, RefusedError
from reconciler.model.fleet import Host
from reconciler.model.plan import Plan, Refusal
from reconciler.model.run import Run
from reconciler.model.snapshot import Problem, Snapshot

if TYPE_CHECKING:
    from reconciler.api.notifier import Notifier
    from reconciler.api.requests import Change
    from reconciler.documents.journal import Origin
    from reconciler.engine.cluster import Cluster
    from reconciler.engine.kept_lock import KeptLock
    from reconciler.engine.run import Seen
    from reconciler.model.overview import Overview
    from reconciler.model.usage import Usage
    from reconciler.remote.commands import Remote
    from reconciler.steps.site import Show


def connect(
    site: Site, *, ssh_config: str | Path | None = None, transport: str | None = None
) -> "Connection":
    """Each host is logged in to when it is first needed, and stays so until `close`."""
    config = Path(ssh_config) if ssh_config else None

    def dial(hosts: Mapping[str, Host]) -> "Remote":
        from reconciler.remote import connections

        return connections.connect(hosts, ssh_config=config, transport=transport)

    return Connection(site, dial, ssh_config=config)


class Connection:
    def __init__(
        self,
        site: Site,
        dial: Callable[[Mapping[str, Host]], "Remote"],
        arguments: Sequence[str] = (),
        warn: Callable[[Iterable[str]], None] = log_warnings,
        ssh_config: Path | None = None,
        show: "Show" = lambda results: None,
    ) -> None:
        """`arguments` are the command line's, for the journal."""
        self.site = site
        self._dial = dial
        self._warn = warn
        self._assemble = partial(assemble, ssh_config=ssh_config, show=show)
        self._kept: KeptLock | None = None
        self._arguments = tuple(arguments)
        self._remote = self._open()
        self._origin: Origin | None = None
        self._previous: Run | None = None
        self._seen: Seen | None = None
        self.notifier: Notifier | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.notifier:
            self.notifier.close()
        if self._kept:
            self._kept.close()
        if self._remote:
            self._remote.close()

    def use(self, site: Site) -> bool:
        """Go on with the site as it has been reloaded. Gives whether it was edited."""
        old = self.site
        if (site.inventory.digest, site.policy.digest) != (old.inventory.digest, old.policy.digest):
            self.finish_steps()
        self.site = site
        if site.inventory.digest != old.inventory.digest:
            if self._remote:
                self._remote.close()
            self._remote = self._open()
        elif site.policy.digest == old.policy.digest:
            return False
        self._origin = None
        return True

    def cluster(self) -> "Cluster":
        """The drivers and the store, good for one run."""
        return self._assemble(self.site, self._remote)

    def observe(self) -> Snapshot:
        from reconciler.engine.run import snapshot_of

        return snapshot_of(self.cluster())

    def preview(
        self,
        change: "Change" = None,
        *,
        limit: str | None = None,
        allow: Collection[str] = (),
        at: datetime | None = None,
    ) -> Run:
        """A dry run: it takes no lock and writes nothing."""
        from reconciler.api.requests import request
        from reconciler.engine.run import preview

        site = allowing(self.site, allow)
        cluster = self._assemble(site, self._remote)

        def work() -> Run:
            asked = request(site, cluster, change, limit, allow, at)
            return preview(cluster, replace(asked, seen=self._saw))

        self._seen = None
        return attempt(work, site)

    def apply(
        self,
        change: "Change" = None,
        *,
        limit: str | None = None,
        allow: Collection[str] = (),
        wait_s: float = 0,
        confirm: Callable[[Plan], bool] = lambda plan: True,
        stopping: Callable[[], bool] = lambda: False,
        progress: Callable[[str, int, int], None] = lambda doing, done, total: None,
        loops: bool = False,
    ) -> Run:
        """Observe, plan and apply, all under the lock.

        With `loops` it leaves steps running, and keeps the lock until a later call ends them.
        """
        from reconciler.api.edits import edited
        from reconciler.api.origin import origin
        from reconciler.api.requests import request
        from reconciler.engine.kept_lock import KeptLock
        from reconciler.engine.pace import Pace
        from reconciler.engine.run import converge

        site = allowing(self.site, allow)
        cluster = self._assemble(site, self._remote)
        who = self._origin = self._origin or origin(site.policy.source, self._arguments)
        pace = Pace(wait_s, stopping, progress, partial(edited, site), loops=loops)
        kept = self._kept = self._kept or KeptLock()

        def work() -> Run:
            asked = replace(request(site, cluster, change, limit, allow), seen=self._saw)
            return converge(cluster, asked, who, pace, confirm, self._previous, kept)

        self._seen = None
        run = attempt(work, site)
        if site.policy.notify and cluster.store:
            from reconciler.api.notifier import Notifier

            self.notifier = self.notifier or Notifier(self._warn)
            self.notifier.tell(site, cluster.store, run, self._seen, again=bool(self._previous))
        self._previous = run
        return run

    def status(self) -> "Overview":
        """Reads the cluster as a dry run does."""
        run = self.preview()
        # That guard stops a run before it has looked, and is one more thing to show.
        if not self._seen and any(each.guard == "orphans" for each in run.plan.refusals):
            plan = self.preview(allow=["orphans"]).plan
            run = Run(replace(plan, refusals=(*run.plan.refusals, *plan.refusals)))
        return self.status_after(run)

    def status_after(self, run: Run) -> "Overview":
        """As the last `preview` or `apply`, which gave `run`, left the fleet. It reads nothing."""
        from reconciler.documents.state import State
        from reconciler.engine.overview import overview

        if seen := self._seen:
            return overview(run, seen.snapshot, seen.state, self.site.policy)
        return overview(run, Snapshot(run.plan.time, ()), State(1), self.site.policy)

    def report(
        self,
        since: datetime | timedelta | str = timedelta(days=30),
        until: datetime | timedelta | str | None = None,
    ) -> "Usage":
        """Each end is a moment, or how long ago that was, or text as on the command line."""
        from reconciler.api.times import past
        from reconciler.engine.usage_report import usage_report

        first, last = past("since", since), None if until is None else past("until", until)
        return usage_report(self.cluster(), first, last)

    def _saw(self, seen: "Seen") -> None:
        self._seen = seen

    @property
    def is_due(self) -> bool:
        """Whether a loop need not wait: a step has ended, or maintenance has room for more."""
        if self._kept and self._kept.has_news:
            return True
        if not (run := self._previous) or not any(move.maintenance for move in run.plan.deferred):
            return False
        outcomes = (run.outcomes.get(move.node) for move in run.plan.repairs if move.maintenance)
        return any(outcome and outcome.state == "done" for outcome in outcomes)

    def finish_steps(self) -> Run | None:
        """Wait for the steps that a loop has left running, and begin nothing new."""
        return self.apply(stopping=lambda: True) if self._kept and self._kept.is_kept else None

    def _open(self) -> "Remote | None":
        inventory = self.site.inventory
        return None if inventory.simulated else self._dial(inventory.hosts)


def attempt(work: Callable[[], Run], site: Site) -> Run:
    """A run that stops before it has a plan is still a result."""
    try:
        return work()
    except FailedError as error:
        return failure(str(error), site)
    except RefusedError as error:
        return Run(replace(_no_plan(site), refusals=(Refusal(error.guard, str(error)),)))


def failure(message: str, site: Site) -> Run:
    return Run(replace(_no_plan(site), problems=(Problem(message),)))


def _no_plan(site: Site) -> Plan:
    return Plan(datetime.now(UTC), {}, simulated=site.inventory.simulated)
