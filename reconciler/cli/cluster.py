"""Connecting a site to its cluster, real or simulated."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.cli.connection import connected
from reconciler.cli.options import Options
from reconciler.cli.site import Site
from reconciler.model.policy import Group, Policy
from reconciler.model.snapshot import Snapshot

if TYPE_CHECKING:
    from reconciler.engine.cluster import Cluster
    from reconciler.remote.commands import Remote


@contextmanager
def open_cluster(options: Options, site: Site) -> Iterator["Cluster"]:
    with open_remote(options, site) as remote:
        yield assemble(site, remote)


def open_remote(options: Options, site: Site) -> AbstractContextManager["Remote | None"]:
    """None for a simulated cluster."""
    return nullcontext() if site.inventory.simulated else connected(options, site.inventory.hosts)


def assemble(site: Site, remote: "Remote | None") -> "Cluster":
    return _simulated(site) if remote is None else _real(site, remote)


def take_snapshot(
    options: Options, site: Site, file: Path | None = None, at: datetime | None = None
) -> Snapshot:
    if file:
        from reconciler.documents.snapshot import load_snapshot

        snapshot = load_snapshot(file, site.policy.groups, site.fleet)
    else:
        with open_cluster(options, site) as cluster:
            from reconciler.engine.run import snapshot_of

            snapshot = snapshot_of(cluster)
    return replace(snapshot, time=at) if at else snapshot


def _real(site: Site, remote: "Remote") -> "Cluster":
    from reconciler.drivers import registry
    from reconciler.drivers.interface import Context
    from reconciler.engine.cluster import Cluster, GatedRunner, WallClock
    from reconciler.engine.store.host import HostStore, state_host

    policy, hosts = site.policy, site.inventory.hosts
    runner = GatedRunner(remote)
    recorded: dict[str, set[str]] = {}
    drained: dict[str, set[str]] = {}
    context = Context(runner, site.fleet, hosts, recorded, drained, lambda: runner.may_write())
    drivers = registry.drivers(_ever_requeued(policy), context)
    host = state_host(policy)
    store = HostStore(remote, hosts, host, policy) if host else None
    return Cluster(
        policy,
        site.fleet,
        drivers,
        runner,
        store,
        store.clock if store else WallClock(),
        recorded=recorded,
        drained=drained,
        fences=context.fences,
    )


def _ever_requeued(policy: Policy) -> Iterator[Group]:
    """A driver must be ready for `preempt: requeue` if any schedule gives it to a group."""
    for name, group in policy.groups.items():
        scheduled = any(schedule.groups[name].requeue for schedule in policy.schedules)
        yield replace(group, requeue=group.requeue or scheduled)


def _simulated(site: Site) -> "Cluster":
    from reconciler.drivers.interface import Context
    from reconciler.engine.cluster import Cluster, GatedRunner
    from reconciler.engine.store.folder import FolderStore
    from reconciler.simulation.cluster import SimulatedCluster

    inventory = Path(site.inventory.sources[0]).absolute()
    folder = inventory.parent / ".simulated" / inventory.name
    world = SimulatedCluster.open(site.policy, site.fleet, folder)
    runner = GatedRunner(None)
    context = Context(runner, site.fleet, site.inventory.hosts)
    drivers = world.drivers(context)
    store = FolderStore(folder, on_release=world.save)
    return Cluster(
        site.policy,
        site.fleet,
        drivers,
        runner,
        store,
        world,
        simulated=True,
        fences=context.fences,
    )
