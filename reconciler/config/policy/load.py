"""From a policy's file to the model, with every mistake found on the way."""

import json
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.config.policy.checking import check
from reconciler.config.policy.groups import read_groups
from reconciler.config.policy.pools import check_node_sets, check_shares, read_pool
from reconciler.config.policy.power import read_power
from reconciler.config.policy.schedules import read_schedules
from reconciler.config.policy.schema import SCHEMA
from reconciler.config.policy.steps import read_maintenance
from reconciler.documents.text import read_text
from reconciler.documents.units import parse_duration, parse_load
from reconciler.model.errors import InputError, Mistake
from reconciler.model.fleet import Fleet
from reconciler.model.policy import Guards, Notify, Placement, Policy, Region, StateLocation
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope, some
from reconciler.schema.tree import parse_tree
from reconciler.schema.values import or_none, parse_amount, parse_count, parse_with_unit

if TYPE_CHECKING:
    from reconciler.config.inventory import Inventory

FILE_LIMIT_MIB = 4
MAX_PER_SECTION = 1000


def load_policy(
    path: Path, inventory: "Inventory", text: str | None = None
) -> tuple[Policy, Fleet]:
    """`text` stands in for what the file holds."""
    source, mistakes = str(path), list[Mistake]()
    written = parse_tree(text or read_text(path, FILE_LIMIT_MIB), source, mistakes)
    root = Entry(source, mistakes).fill(written, SCHEMA)
    _refuse_at_once(root)
    check(root, SCHEMA)
    scope = Scope(inventory.select, path.parent)
    names = scope.hosts(root["nodes"])
    scope.fleet = frozenset(names)
    policy = _policy(root, scope)
    try:
        fleet = inventory.fleet(names)
    except InputError as error:
        raise InputError(*_in_order(mistakes), *error.mistakes) from error
    if power := read_power(root["power"], scope, fleet):
        policy = replace(policy, power=power, has_steps=True)
    if mistakes:
        raise InputError(*_in_order(mistakes))
    meaning = json.dumps([root.plain(), scope.templates], sort_keys=True)
    return replace(policy, source=source, digest=sha256(meaning.encode()).hexdigest()), fleet


def _refuse_at_once(root: Entry) -> None:
    """Where looking for further mistakes would only mislead, or take too long."""

    def refusal(entry: Entry, message: str) -> InputError:
        return InputError(Mistake(entry.source, entry.line, f"{entry.path}: {message}"))

    version = root["version"]
    if isinstance(version.value, int) and version.value > 1:
        raise refusal(version, f"this reconcile reads version 1, not {version.value}. Upgrade it.")
    for section in (
        root[key] for key in ("groups", "pools", "regions", "schedules", "maintenance")
    ):
        if len(section.fields or section.items) > MAX_PER_SECTION:
            raise refusal(section, f"has more than the limit of {MAX_PER_SECTION:,}.")


def _in_order(mistakes: list[Mistake]) -> list[Mistake]:
    return sorted(dict.fromkeys(mistakes), key=lambda mistake: (mistake.source, mistake.line or 0))


def _policy(root: Entry, scope: Scope) -> Policy:
    groups = read_groups(root["groups"], root["regions"].fields, scope)
    pools = {
        name: read_pool(name, entry, groups, scope) for name, entry in root["pools"].fields.items()
    }
    check_shares(root["pools"], pools.values())
    check_node_sets(root["pools"], pools.values())
    policy = Policy(
        groups,
        pools,
        placement=_placement(root["placement"]),
        guards=_guards(root["guards"]),
        regions=_regions(root, scope),
        licenses={name: n.read(parse_count, 0) for name, n in root["licenses"].fields.items()},
        state=StateLocation(scope.only_host(root["state"]["host"]), root["state"]["path"].get()),
        notify=_notify(root["notify"]),
        maintenance=tuple(read_maintenance(root["maintenance"], scope)),
    )
    policy = replace(policy, has_steps=any(policy.site_steps()))
    clusters = list(dict.fromkeys(group.system for group in groups.values() if group.system))
    if len(clusters) > 1 and not (root["state"]["host"].given or root.mistakes):
        root["groups"].report(
            "with several clusters, reordering the groups would lose the state. Say where it is, "
            f"by adding `state: {{host: {clusters[0][0]}}}`."
        )
    return replace(policy, schedules=read_schedules(root, policy, scope))


def _placement(entry: Entry) -> Placement:
    default = Placement()
    placement = Placement(
        entry["algorithm"].get(default.algorithm),
        entry["target_load"].read(parse_load, default.target_load),
        entry["preempt_above"].read(parse_load, default.preempt_above),
        entry["seed"].read(parse_count, default.seed),
    )
    if not 0 < placement.target_load <= 1:
        entry["target_load"].fail("must be above 0% and at most 100%.")
    if placement.preempt_above > 1:
        entry["preempt_above"].fail("must be at most 100%, which is never.")
    return placement


def _guards(entry: Entry) -> Guards:
    default = Guards()
    return Guards(
        entry["in_flight"].read(or_none(parse_amount), default.in_flight),
        entry["max_change"].read(or_none(parse_amount), default.max_change),
        entry["max_unknown"].read(or_none(parse_amount), default.max_unknown),
        entry["max_failures"].read(or_none(parse_count), default.max_failures),
        entry["per_hour"].read(or_none(parse_count), default.per_hour),
        entry["min_stay"].read(or_none(parse_duration), default.min_stay),
    )


def _regions(root: Entry, scope: Scope) -> dict[str, Region]:
    regions: dict[str, Region] = {}
    for name, entry in root["regions"].fields.items():
        nodes = scope.nodes(entry["nodes"]) if entry["nodes"].given else frozenset()
        for other in regions.values():
            if common := nodes & other.nodes:
                entry["nodes"].fail(f"the region {other.name} already has {some(common)}.")
        cost = {
            group: price.read(float, 1.0)
            for group, price in entry["cost"].fields.items()
            if entry["cost"].knows("group", group, root["groups"].fields, price.line)
        }
        regions[name] = Region(name, nodes, entry["budget"].read(or_none(float), None), cost)
    return regions


def _notify(entry: Entry) -> Notify | None:
    if not (variable := entry["webhook_env"].get()):
        return None
    default = Notify(variable)
    return Notify(variable, entry["stuck_after"].read(parse_with_unit, default.stuck_after_s))
