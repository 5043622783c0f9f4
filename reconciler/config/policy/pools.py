"""A policy's `pools`, or a schedule's."""

from collections.abc import Collection, Iterable
from fractions import Fraction

from reconciler.config.policy.checking import check
from reconciler.config.policy.groups import known_names
from reconciler.config.policy.schema import ALGORITHMS, options_schema
from reconciler.documents.units import parse_duration
from reconciler.model.policy import Amount, Pool
from reconciler.schema.entry import Entry
from reconciler.schema.plugins import plugin_ref
from reconciler.schema.scope import Scope, some
from reconciler.schema.values import parse_amount

NOTHING = Amount("count")


def read_pool(name: str, entry: Entry, groups: Collection[str], scope: Scope) -> Pool:
    chosen = entry["algorithm"].get()
    built_in = isinstance(chosen, str) and chosen in ALGORITHMS
    plugin = None if built_in else plugin_ref(entry, "algorithm", ALGORITHMS, scope)
    served = known_names(entry["groups"], "group", groups)
    split = _split(entry, served, groups) if chosen == "static" else {}
    if chosen != "static" and entry["split"].given and (built_in or plugin):
        entry["split"].fail("only a static pool has a split.")
    return Pool(
        name,
        share=entry["share"].read(parse_amount, NOTHING),
        algorithm=chosen if built_in else plugin.name if plugin else "",
        groups=served or tuple(split or groups),
        nodes=scope.nodes(entry["nodes"]),
        split=split,
        lend=entry["lend"].get(True),
        options=_options(entry["options"], chosen) if built_in else {},
        plugin=plugin,
    )


def _split(pool: Entry, served: Collection[str], groups: Collection[str]) -> dict[str, Amount]:
    entry, split = pool["split"], {}
    if not entry.given and not pool.has_faulty_field:
        pool.report('a static pool needs a "split", such as {batch: 60%, render: rest}.')
    elif entry.given and not entry.fields:
        entry.fail("is empty. To make every node spare, give each group 0.")
    for name, part in entry.fields.items():
        split[name] = part.read(parse_amount, NOTHING)
        if entry.knows("group", name, groups, part.line) and served and name not in served:
            part.fail('is not among this pool\'s "groups".')
    _check_whole(entry, "the parts", split)
    return split


def _options(entry: Entry, algorithm: str) -> dict[str, object]:
    # A schedule may give options without naming the algorithm, which the schema can't follow.
    if entry.usable:
        check(entry, options_schema(algorithm))
    return {
        key: option.read(parse_duration, 0.0) if key == "lease" else option.value
        for key, option in entry.fields.items()
        if option.usable
    }


def check_shares(section: Entry, pools: Collection[Pool]) -> None:
    by_nodes: dict[frozenset[str], dict[str, Amount]] = {}
    for pool in pools:
        if pool.nodes:
            by_nodes.setdefault(pool.nodes, {})[pool.name] = pool.share
    for shares in by_nodes.values():
        _check_whole(section, "the shares", shares)


def check_node_sets(section: Entry, pools: Collection[Pool]) -> None:
    """Each set is checked once, against the first that took any of its nodes."""
    owners: dict[str, Pool] = {}
    for pool in {pool.nodes: pool for pool in pools}.values():
        other = next((owners[name] for name in sorted(pool.nodes & owners.keys())), None)
        if other:
            section.report(
                f"the nodes of {other.name} and {pool.name} must be identical or disjoint, but "
                f"they overlap in {some(pool.nodes & other.nodes)}. Leave those out of one, with a "
                'pattern such as "compute:!gpu".',
                section[pool.name].line,
            )
        else:
            owners |= dict.fromkeys(pool.nodes, pool)


def percent_total(amounts: Iterable[Amount]) -> Fraction:
    return sum((amount.value for amount in amounts if amount.unit == "percent"), Fraction(0))


def _check_whole(entry: Entry, what: str, amounts: dict[str, Amount]) -> None:
    """Parts of one whole come to at most 100%, and only one is the rest."""
    total = percent_total(amounts.values())
    if total > 100:
        parts = ", ".join(
            f"{name} {float(amount.value):.10g}%"
            for name, amount in amounts.items()
            if amount.unit == "percent"
        )
        entry.report(f"{what} add up to {float(total):.10g}%, more than 100% ({parts}).")
    rests = [name for name, amount in amounts.items() if amount.unit == "rest"]
    if len(rests) > 1:
        entry.report(f'only one can be "rest", but {" and ".join(rests)} are.')
