"""`--watch`: run again and again over the same connections, whatever goes wrong in between."""

import gc
import sys
import time
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from math import inf
from typing import NoReturn

import click

from reconciler.api.connection import failure
from reconciler.api.site import Site, hosts_in_use
from reconciler.cli.cluster import connect
from reconciler.cli.flags import Flags
from reconciler.cli.hosts import read_inventory
from reconciler.cli.options import Options
from reconciler.cli.runs import rendered
from reconciler.cli.site import load_site
from reconciler.cli.terminal import Stop
from reconciler.model.errors import FailedError, InputError, describe
from reconciler.model.run import Run


def watch(options: Options, flags: Flags, interval_s: float) -> NoReturn:
    if not (flags.yes or flags.dry_run):
        raise click.UsageError("--watch never asks. Pass --yes to apply, or --dry-run to look.")
    stop = Stop()
    with closing(_Watcher(options, flags, stop)) as watcher:
        stop.listen()
        server = None
        if flags.metrics:
            from reconciler.cli.server import Server

            server = Server(flags.metrics, interval_s)
        # Each cycle's garbage is then collected without a look at all that has been imported.
        gc.freeze()
        while not stop():
            began = time.monotonic()
            run = watcher.cycle()
            if server:
                seconds = time.monotonic() - began
                server.record(watcher.connection, run, seconds, config_ok=not watcher.broken)
            gc.collect()
            pause_s = min(interval_s, _next_timeout_s(run))
            while not stop() and (left := began + pause_s - time.monotonic()) > 0:
                time.sleep(min(left, 0.2))
                if watcher.connection.is_due:
                    break
        watcher.connection.finish_steps()
    sys.exit(0)


def _next_timeout_s(run: Run) -> float:
    """From the plan's time, when a drain's work is next to be stopped."""
    plan = run.plan
    times = (move.stop_at for move in (*plan.moves, *plan.repairs) if move.busy and run.applied)
    waits = ((at - plan.time).total_seconds() for at in times if at and at > plan.time)
    # The next cycle reads the cluster first, and must find that time past.
    return min(waits, default=inf) + 1


class _Watcher:
    def __init__(self, options: Options, flags: Flags, stop: Stop) -> None:
        self._options = options
        self._flags = flags
        self._stop = stop
        self.connection = connect(options, self._load())
        self._previous: Run | None = None
        self._said = ""
        self.broken = ""
        """What is wrong with the files on disk, while the last good ones stay in force."""

    def cycle(self) -> Run:
        if self._previous:
            self._reload()
        try:
            run = self._run()
        except Exception as error:
            # Before the first result it is a mistake in how we were started.
            if self._options.debug or not self._previous:
                raise
            run = failure(describe(error), self.connection.site)
        self._previous = run
        self._tell(run)
        return run

    def close(self) -> None:
        self.connection.close()

    def _run(self) -> Run:
        limit, allow = self._flags.limit, self._flags.allow
        if self._flags.dry_run:
            return self.connection.preview(limit=limit, allow=allow)
        return self.connection.apply(limit=limit, allow=allow, stopping=self._stop, loops=True)

    def _load(self) -> Site:
        site = load_site(self._options)
        # Connection variables are otherwise read at their first use, too late to turn an edit down.
        if not site.inventory.simulated:
            hosts_in_use(site)
        return site

    def _reload(self) -> None:
        try:
            site = self._load()
        except (InputError, FailedError, OSError) as error:
            if describe(error) != self.broken:
                _log(f"The edit is broken, so the last good policy stays:\n{describe(error)}")
            self.broken = describe(error)
            self._heed_holds()
            return
        self.broken = ""
        if self.connection.use(site):
            _log("Picked up an edit.")

    def _heed_holds(self) -> None:
        """A hold that the inventory has gained doesn't wait for the policy to be mended."""
        site = self.connection.site
        fleet = site.fleet
        with suppress(InputError, FailedError, OSError):
            inventory = read_inventory(self._options)
            nodes = inventory.fleet([name for name in fleet if name in inventory.hosts]).values()
            held = {node.name: replace(fleet[node.name], hold=True) for node in nodes if node.hold}
            self.connection.use(replace(site, fleet={**fleet, **held}))

    def _tell(self, run: Run) -> None:
        """Only what is new, so that a quiet cluster has a quiet log."""
        from reconciler.engine.journal import stuck_gist

        plan = run.plan
        moves = (*plan.moves, *plan.repairs, *plan.deferred)
        ways = [(move.node, move.destination) for move in moves]
        chosen = [(each.node, each.at, bool(each.late)) for each in plan.prepared]
        faults = run.errors, plan.problems, plan.refusals, stuck_gist(plan.stuck)
        gist = repr((run.status, ways, chosen, run.outcomes, faults))
        if gist != self._said:
            self._said = gist
            _log(run.status)
            click.echo(rendered(run, self._options))


def _log(message: str) -> None:
    click.echo(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}", err=True)
