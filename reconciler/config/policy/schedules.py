"""A policy's `schedules`, each merged onto the policy's own pools and groups."""

from collections.abc import Mapping
from dataclasses import replace

from reconciler.config.policy.groups import with_rules
from reconciler.config.policy.owners import check_loans
from reconciler.config.policy.pools import (
    NOTHING,
    check_node_sets,
    check_shares,
    percent_total,
    read_pool,
)
from reconciler.config.policy.when import read_window
from reconciler.model.policy import Group, Policy, Pool, Schedule
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope
from reconciler.schema.values import parse_amount, parse_with_unit

_LONGEST_PREPARE_DAYS = 30


def read_schedules(root: Entry, policy: Policy, scope: Scope) -> tuple[Schedule, ...]:
    schedules = []
    lines: dict[str, int] = {}
    for entry in root["schedules"].items:
        name = entry["name"].get("")
        if name and name in lines:
            entry["name"].fail(f"the schedule on line {lines[name]} has this name too.")
        lines.setdefault(name, entry.line)
        pools = _pools(entry["pools"], root["pools"], policy, scope)
        groups = _groups(entry["groups"], root["groups"], policy, scope)
        prepare_s = entry["prepare"].read(_parse_prepare, 0.0)
        if when := read_window(entry["when"]):
            schedules.append(Schedule(name, when, pools, groups, prepare_s))
    return tuple(schedules)


def _parse_prepare(text: str) -> float:
    """Every run plans each boundary that is this near."""
    seconds = parse_with_unit(text)
    if seconds > _LONGEST_PREPARE_DAYS * 86_400:
        raise ValueError(f"must be at most {_LONGEST_PREPARE_DAYS}d.")
    return seconds


def _groups(changes: Entry, base: Entry, policy: Policy, scope: Scope) -> Mapping[str, Group]:
    groups = dict(policy.groups)
    for name, change in changes.fields.items():
        if changes.knows("group", name, policy.groups, change.line):
            merged = _merged(base[name], change)
            # A new max can clash with the policy's min, which is then this schedule's mistake.
            if "min" not in change.fields and merged["min"].usable:
                merged.value["min"] = replace(merged["min"], path=f"{change.path}.min")
            if change["loans"]["recall"].given:
                change["loans"]["recall"].fail(
                    "a schedule can't change it, since jobs that began under one promise run on "
                    "under the next."
                )
            if change["loans"].usable:
                merged.value["loans"] = _merged(base[name]["loans"], change["loans"])
            groups[name] = with_rules(groups[name], merged, policy.regions, scope)
            check_loans(merged, groups[name], groups)
    return groups


def _pools(changes: Entry, base: Entry, policy: Policy, scope: Scope) -> Mapping[str, Pool]:
    pools = dict(policy.pools)
    for name, change in changes.fields.items():
        complete = change["share"].given and change["algorithm"].given
        if complete or changes.knows("pool", name, policy.pools, change.line):
            pools[name] = read_pool(name, _merged_pool(base[name], change), policy.groups, scope)
    changed = {key for change in changes.fields.values() for key in change.fields}
    if changed & {"share", "nodes"}:
        check_shares(changes, pools.values())
    if "nodes" in changed or len(pools) > len(policy.pools):
        check_node_sets(changes, pools.values())
    return pools


def _merged_pool(base: Entry, change: Entry) -> Entry:
    if change["algorithm"].given and change["algorithm"].get() != base["algorithm"].get():
        kept = {key: entry for key, entry in base.fields.items() if key not in ("split", "options")}
        base = replace(base, value=kept)
    pool = _merged(base, change)
    if base["options"].usable and change["options"].usable:
        pool.value["options"] = _merged(base["options"], change["options"])
    if base["split"].usable and change["split"].usable:
        # A group that is left out keeps its part, unless nothing remains for it.
        parts = [part.read(parse_amount, NOTHING) for part in change["split"].fields.values()]
        kept = base["split"].fields
        if percent_total(parts) >= 100:
            kept = {name: replace(part, value=0) for name, part in kept.items()}
        pool.value["split"] = _merged(replace(base["split"], value=kept), change["split"])
    return pool


def _merged(base: Entry, change: Entry) -> Entry:
    return replace(change, value=base.fields | change.fields)
