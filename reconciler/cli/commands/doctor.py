"""`reconcile doctor`."""

import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from reconciler.cli.cluster import open_cluster
from reconciler.cli.options import Options, pass_options, site_options
from reconciler.cli.site import load_site
from reconciler.model.errors import FailedError, RefusedError
from reconciler.model.finding import Finding
from reconciler.report.findings import render_findings

if TYPE_CHECKING:
    from reconciler.engine.cluster import Cluster


@click.command(epilog="Example: reconcile doctor -i inventories/staging.ini")
@site_options
@pass_options
def command(options: Options) -> None:
    """Check hosts, privileges and settings, and say how to mend them.

    Nothing is changed. Exits 1 if there is an error, and 0 if there are only warnings.
    """
    site = load_site(options)
    with open_cluster(options, site) as cluster:
        from reconciler.onboarding.doctor import summarized

        findings = summarized(_examine(cluster))
    click.echo(render_findings(findings, options.format, simulated=cluster.simulated))
    sys.exit(any(finding.level == "error" for finding in findings))


def _examine(cluster: "Cluster") -> Iterator[Finding]:
    from reconciler.engine.store.host import state_host
    from reconciler.onboarding import doctor

    yield Finding("ok", "files", "the inventory and the policy are valid")
    if notify := cluster.policy.notify:
        yield _examine_webhook(notify.webhook_env)
    drivers = {driver: cluster.nodes_of(driver) for driver in cluster.drivers}
    if cluster.simulated:
        yield from doctor.check_drivers(drivers, ())
        return
    runner, policy = cluster.runner, cluster.policy
    reach, cut_off = doctor.check_reach(runner, policy, drivers, state_host(policy), _off(cluster))
    yield from reach
    for step, nodes in policy.site_steps():
        lacking = {cluster.steps.lacks(name, step) for name in nodes if cluster.steps} - {""}
        yield from (Finding("error", "steps", message) for message in sorted(lacking))
    if policy.power and cluster.steps:
        for name, why in cluster.steps.power_faults(sorted(policy.power.nodes)).items():
            yield Finding("error", "power", f"its power can't be read: {why}", nodes=(name,))
    yield from doctor.check_drivers(drivers, cut_off)
    yield from doctor.check_demand(runner, policy, cut_off)
    yield from doctor.check_scales(runner, policy)
    yield from _examine_state(cluster, state_host(policy), cut_off)


def _off(cluster: "Cluster") -> list[str]:
    """A state that can't be read has a finding of its own."""
    from reconciler.documents.state import parse_state
    from reconciler.engine.store import STATE

    with suppress(FailedError, RefusedError):
        if cluster.policy.power and cluster.store:
            state = parse_state(cluster.store.read([STATE])[0], STATE)
            return [name for name, record in state.nodes.items() if record.is_off]
    return []


def _examine_webhook(variable: str) -> Finding:
    from reconciler.api.webhook import why_unusable

    if fault := why_unusable(variable):
        remedy = "Set it to the webhook's URL where runs apply. Until then, messages are kept."
        return Finding("warning", "notify", fault, remedy)
    return Finding("ok", "notify", f"{variable} holds a URL, to which nothing was posted")


def _examine_state(
    cluster: "Cluster", host: str | None, cut_off: Collection[str]
) -> Iterator[Finding]:
    from reconciler.documents.state import parse_state
    from reconciler.engine.store import FREEZE, STATE
    from reconciler.engine.store.host import HostStore
    from reconciler.onboarding.doctor import check_state_folder

    store = cluster.store
    if not (host and isinstance(store, HostStore)):
        message = "the policy has no host for its state, so it can be planned but not applied"
        yield Finding("warning", "state", message, "Add `state: {host: NAME}`.")
        return
    if host in cut_off:
        return
    try:
        yield check_state_folder(cluster.runner, store.host, store.folder)
        stored, freeze = store.read([STATE, FREEZE])
        parse_state(stored, store.where(STATE))
    except (FailedError, RefusedError) as error:
        yield Finding("error", "state", str(error), "Until this is mended, no run can plan.")
        return
    if freeze is not None:
        message = f"the fleet is frozen: {freeze.decode(errors='replace').strip()}"
        yield Finding("warning", "state", message, "`reconcile freeze --lift` ends it.")
