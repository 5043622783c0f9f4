"""Finding and loading a site's inventory and policy."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import field, replace
from functools import partial
from pathlib import Path

from reconciler.config.inventory import Inventory, load_inventory
from reconciler.config.inventory.lint import missed_holds
from reconciler.config.policy import load_policy
from reconciler.config.settings import inventory_paths, policy_path
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet, Host
from reconciler.model.frozen import frozen
from reconciler.model.policy import GUARDS, LIFTABLE, Policy
from reconciler.model.specs import DemandCommand


@frozen
class Site:
    inventory: Inventory
    policy: Policy
    fleet: Fleet
    reload: Callable[[], "Site"] = field(compare=False, repr=False)
    """Reads its files again."""


def log_warnings(messages: Iterable[str]) -> None:
    import logging

    for message in messages:
        logging.getLogger("reconciler").warning("%s", message)


def load_site(
    inventory: str | Path | Sequence[str | Path] = (),
    policy: str | Path | None = None,
    *,
    warn: Callable[[Iterable[str]], None] = log_warnings,
) -> Site:
    """What isn't given comes from the environment or reconcile.toml. Raises InputError."""
    sources = [inventory] if isinstance(inventory, str | Path) else inventory
    return _load([Path(each) for each in sources], Path(policy) if policy else None, warn)


def _load(
    sources: Sequence[Path], file: Path | None, warn: Callable[[Iterable[str]], None]
) -> Site:
    inventory = load_inventory(inventory_paths(sources))
    warn(inventory.warnings())
    policy, fleet = load_policy(policy_path(file), inventory)
    inventory.check(fleet, logins(policy))
    if power := policy.power:
        # Nothing could be read or woken without these.
        policy = replace(policy, power=replace(power, nodes=power.nodes.difference(logins(policy))))
    warn(missed_holds(inventory.scopes, fleet))
    if any(pool.plugin for pools in policy.pool_variants for pool in pools.values()):
        from reconciler.plugins.algorithms import bind_algorithms

        policy = bind_algorithms(policy)
    for groups in policy.group_variants:
        if any(one.driver.plugin and one.may_time_out(groups.values()) for one in groups.values()):
            from reconciler.plugins.drivers import check_timeouts

            check_timeouts(policy)
            break
    return Site(inventory, policy, fleet, partial(_load, sources, file, warn))


def allowing(site: Site, allow: Collection[str]) -> Site:
    """The site with some of its policy's guards lifted."""
    if isinstance(allow, str):
        raise InputError(Mistake("allow", None, f'expected a list, such as ["{allow}"].'))
    if unknown := sorted(set(allow) - set(LIFTABLE)):
        raise InputError(Mistake("allow", None, f'there is no guard "{unknown[0]}".'))
    lifted = {name: None for name in GUARDS if name in allow}
    return replace(site, policy=replace(site.policy, guards=replace(site.policy.guards, **lifted)))


def inventory_digest(site: Site) -> str:
    """Also covers the variables that templates use, since they decide what a move writes."""
    from reconciler.drivers.variables import digest_variables

    return site.inventory.digest + digest_variables(site.policy, site.fleet)


def hosts_in_use(site: Site) -> dict[str, Host]:
    """Those that a run may connect to. Raises InputError for a wrong connection variable."""
    groups = site.policy.groups.values()
    workers = [group.nodes for group in groups if group.driver.runs_on_nodes]
    workers += (nodes for _, nodes in site.policy.site_steps())
    names = [*logins(site.policy), *(name for nodes in workers for name in sorted(nodes))]
    return {name: site.inventory.hosts[name] for name in names}


def logins(policy: Policy) -> list[str]:
    """The hosts that run commands for other nodes."""
    names = [policy.state.host, policy.power.host if policy.power else None]
    for group in policy.groups.values():
        names += group.driver.logins
        if isinstance(group.demand, DemandCommand):
            names.append(group.demand.host)
        if group.scale and isinstance(group.scale.source, DemandCommand):
            names.append(group.scale.source.host)
    return [name for name in names if name]


def select(site: Site, pattern: str, option: str) -> list[str]:
    """The fleet's nodes that match an Ansible pattern, or a folded list such as `n[01-04]`."""
    from reconciler.model.names import expand, fold

    if not pattern.strip():
        raise InputError(Mistake(option, None, "the pattern is empty."))
    try:
        names = expand(pattern) if "[" in pattern else []
    except ValueError:
        names = []
    if not names or any(name not in site.fleet for name in names):
        try:
            names = [name for name in site.inventory.select(pattern) if name in site.fleet]
        except ValueError as error:
            strangers = [name for name in names if name not in site.fleet]
            cause = f"the fleet has no {fold(strangers)}." if strangers != names else str(error)
            raise InputError(Mistake(option, None, cause)) from error
    if not names:
        raise InputError(Mistake(option, None, f'"{pattern}" matches no node of the fleet.'))
    return names
