"""Finding and loading a site's inventory and policy."""

from reconciler.cli.hosts import read_inventory, warn
from reconciler.cli.options import Options
from reconciler.config.inventory import Inventory
from reconciler.config.inventory.lint import missed_holds
from reconciler.config.policy import load_policy
from reconciler.config.settings import policy_path
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet, Host
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.specs import DemandCommand


@frozen
class Site:
    inventory: Inventory
    policy: Policy
    fleet: Fleet


def load_site(options: Options) -> Site:
    inventory = read_inventory(options)
    policy, fleet = load_policy(policy_path(options.policy), inventory)
    inventory.check(fleet, _logins(policy))
    warn(missed_holds(inventory.scopes, fleet))
    rules = (policy.pools, *(schedule.pools for schedule in policy.schedules))
    if any(pool.plugin for pools in rules for pool in pools.values()):
        from reconciler.plugins.algorithms import bind_algorithms

        policy = bind_algorithms(policy)
    return Site(inventory, policy, fleet)


def inventory_digest(site: Site) -> str:
    """Also covers the variables that templates use, since they decide what a move writes."""
    from reconciler.drivers.variables import digest_variables

    return site.inventory.digest + digest_variables(site.policy.groups.values(), site.fleet)


def hosts_in_use(site: Site) -> dict[str, Host]:
    """Those that a run may connect to. Raises InputError for a wrong connection variable."""
    groups = site.policy.groups.values()
    workers = (group.nodes for group in groups if group.driver.runs_on_nodes)
    names = [*_logins(site.policy), *(name for nodes in workers for name in sorted(nodes))]
    return {name: site.inventory.hosts[name] for name in names}


def _logins(policy: Policy) -> list[str]:
    """The hosts that run commands for other nodes."""
    names = [policy.state.host]
    for group in policy.groups.values():
        names += group.driver.logins
        if isinstance(group.demand, DemandCommand):
            names.append(group.demand.host)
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
