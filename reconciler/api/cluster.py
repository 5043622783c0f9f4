"""A site's drivers and its store, real or simulated."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.api.site import Site, logins
from reconciler.model.policy import Group, Policy

if TYPE_CHECKING:
    from reconciler.engine.cluster import Cluster
    from reconciler.remote.commands import Remote
    from reconciler.steps.site import Show


def assemble(
    site: Site, remote: "Remote | None", ssh_config: Path | None, show: "Show"
) -> "Cluster":
    """The last two are for the playbooks and deploys among the policy's steps."""
    if remote is None:
        return _simulated(site)
    cluster = _real(site, remote)
    if not site.policy.has_steps:
        return cluster
    from reconciler.engine.store.host import state_host
    from reconciler.steps.runner import HostSteps
    from reconciler.steps.site import StepSite

    shells = {
        name: driver.shell
        for driver in cluster.drivers
        if driver.shell
        for name in cluster.eligible(driver)
    }
    host = (site.policy.power and site.policy.power.host) or state_host(site.policy) or ""
    needs = StepSite(site.policy, site.fleet, site.inventory, ssh_config, shells, show, host)
    return replace(cluster, steps=HostSteps(needs, remote))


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
    owners = {node: policy.groups[name] for node, name in policy.owners().items()}
    context = replace(context, owners=owners)
    drivers = registry.drivers(_ever_requeued(policy), context)
    host = state_host(policy)
    # A host that others depend on is waited for, whatever groups it may join.
    remote.presence.hosts = policy.intermittent.difference(logins(policy))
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
        presence=remote.presence,
        fences=context.fences,
    )


def _ever_requeued(policy: Policy) -> Iterator[Group]:
    """A driver must be ready for `preempt: requeue` if any schedule gives it to a group."""
    for name, group in policy.groups.items():
        yield replace(group, requeue=any(each[name].requeue for each in policy.group_variants))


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
        steps=world.steps(),
        fences=context.fences,
    )
