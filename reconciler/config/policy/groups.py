"""A policy's `groups`."""

import re
from collections.abc import Collection
from dataclasses import replace

from reconciler.config.policy.owners import check_owners, read_loans, read_owns
from reconciler.config.policy.scale import SLA_S, read_scale
from reconciler.config.policy.schema import group_keys
from reconciler.config.policy.steps import read_check, read_steps
from reconciler.documents.units import parse_duration
from reconciler.drivers.plugin.spec import PluginSpec
from reconciler.drivers.registry import BUILT_IN
from reconciler.model.policy import Amount, Bound, Group, Lifetime
from reconciler.model.specs import DemandCommand, DemandFile, DriverSpec
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.templates import FOR_A_GROUP, command
from reconciler.schema.values import (
    or_none,
    parse_amount,
    parse_count,
    parse_timeout,
    parse_with_unit,
)


def read_groups(section: Entry, regions: Collection[str], scope: Scope) -> dict[str, Group]:
    groups: dict[str, Group] = {}
    for name, entry in section.fields.items():
        if name.lower() == "spare":
            entry.report('"spare" is the word for nodes in no group. Choose another name.')
        group = Group(
            name,
            _driver(name, entry, scope, groups.values()),
            scope.nodes(entry["nodes"]),
            exclusive=entry["exclusive"].get(False),
            demand=_demand(entry["demand"], scope),
            on_join=read_steps(entry["on_join"], scope),
            on_leave=read_steps(entry["on_leave"], scope),
            scale=read_scale(entry["scale"], scope),
            intermittent=entry["intermittent"].get(False),
            move_s=entry["move_time"].read(parse_with_unit, None),
        )
        group = replace(group, owns=read_owns(entry["owns"], group.nodes, scope))
        if not group.driver.checks_health:
            group = replace(group, health=read_check(entry["health"]))
        _check_distinct(group, entry, groups.values())
        groups[name] = with_rules(group, entry, regions, scope)
    check_owners(section, groups)
    return groups


def with_rules(group: Group, entry: Entry, regions: Collection[str], scope: Scope) -> Group:
    """The group with everything that a schedule may change."""
    whole, *bounds = _bounds(group, entry, scope)
    return replace(
        group,
        min=whole.min,
        max=whole.max,
        bounds=tuple(bounds),
        sla_s=entry["sla"].read(parse_duration, SLA_S if group.scale else group.sla_s),
        lifetime=_lifetime(entry["lifetime"]),
        idle_timeout_s=entry["idle_timeout"].read(or_none(parse_duration), None),
        headroom=entry["headroom"].read(_parse_headroom, None),
        regions=known_names(entry["regions"], "region", regions),
        requeue=entry["preempt"].get() == "requeue",
        loans=read_loans(entry["loans"]),
        drain_timeout_s=entry["drain_timeout"].read(or_none(parse_with_unit), None),
    )


def known_names(entry: Entry, kind: str, known: Collection[str]) -> tuple[str, ...]:
    names = (item.value for item in entry.items if entry.knows(kind, item.value, known, item.line))
    return tuple(dict.fromkeys(names))


def _bounds(group: Group, entry: Entry, scope: Scope) -> list[Bound]:
    """The bound on the whole group, then those on patterns."""
    least, most = (
        bound.fields if isinstance(bound.value, dict) else {"all": bound}
        for bound in (entry["min"], entry["max"])
    )
    bounds = []
    for pattern in dict.fromkeys(["all", *least, *most]):
        low, high = least.get(pattern, entry["min"][pattern]), most.get(pattern)
        ceiling = high.read(or_none(parse_count), None) if high else None
        usual = group.driver.default_min if pattern == "all" and ceiling != 0 else 0
        floor = low.read(parse_count, usual)
        nodes = group.nodes if pattern == "all" else scope.nodes(high or low, pattern)
        bounds.append(Bound(pattern, nodes, floor, ceiling))
        if floor and nodes and group.nodes and nodes.isdisjoint(group.nodes):
            low.fail(f'no node of "{pattern}" may join this group.')
        for limit in (ceiling, bounds[0].max):
            if limit is not None and floor > limit:
                low.fail(f"{floor:,} is more than the max of {limit:,}.")
    return bounds


def _parse_headroom(text: str) -> Amount | None:
    return amount if (amount := parse_amount(text)).value else None


def _lifetime(entry: Entry) -> Lifetime | None:
    if isinstance(entry.value, dict):
        return Lifetime(jobs=entry["jobs"].read(parse_count, 1))
    return entry.read(or_none(_parse_lifetime), None)


def _parse_lifetime(text: str) -> Lifetime:
    if jobs := re.fullmatch(r"([1-9][0-9]{0,8}) ?jobs?", text):
        return Lifetime(jobs=int(jobs[1]))
    if text.isdigit():
        raise ValueError(f'"{text}" could be a time or a count. Write {text}s, or {text} jobs.')
    return Lifetime(seconds=parse_duration(text))


def _demand(entry: Entry, scope: Scope) -> DemandCommand | DemandFile | None:
    if not entry.usable or entry.has_faulty_field:
        return None
    if set(entry.fields) == {"file"}:
        return DemandFile(scope.path(entry["file"]))
    if set(entry.fields) - {"timeout"} != {"host", "command"}:
        entry.fail('give "host" and "command", or else only "file".')
        return None
    host, template = scope.first_host(entry["host"]), command(entry["command"], FOR_A_GROUP)
    if not (host and template):
        return None
    source = DemandCommand(host, template)
    return replace(source, timeout_s=entry["timeout"].read(parse_timeout, source.timeout_s))


def _driver(name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> DriverSpec:
    kind = group["driver"].get()
    descriptor = BUILT_IN.get(kind) if isinstance(kind, str) else None
    spec = (descriptor or PluginSpec).read(name, group, scope, earlier)
    if spec and not descriptor:
        for key in group.fields.keys() - set(group_keys(kind)):
            group[key].fail('a plugin takes its settings under "options".')
    # A stand-in for a faulty driver lets the rest of its group be checked.
    return spec or DriverSpec()


def _check_distinct(group: Group, entry: Entry, others: Collection[Group]) -> None:
    ours = group.driver
    for other in others:
        if ours.identity == other.driver.identity and ours.clashes_with(
            other.driver, share_nodes=not group.nodes.isdisjoint(other.nodes)
        ):
            entry.report(f"the {ours.identity} already belongs to the group {other.name}.")
