"""A group's `owns` and `loans`."""

from collections.abc import Mapping

from reconciler.model.policy import Group, Loans
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope, some
from reconciler.schema.values import or_none, parse_amount, parse_with_unit


def read_owns(entry: Entry, may_join: frozenset[str], scope: Scope) -> frozenset[str]:
    owned = scope.nodes(entry) if entry.given else frozenset()
    if may_join and (outside := owned - may_join):
        entry.fail(f'a group can\'t own what its "nodes" leave out: {some(outside)}.')
    return owned


def read_loans(entry: Entry) -> Loans:
    default = Loans()
    return Loans(
        frozenset(item.value for item in entry["to"].items) if entry["to"].given else None,
        entry["max"].read(parse_amount, default.max),
        entry["after"].read(parse_with_unit, default.after_s),
        entry["recall"].read(or_none(parse_with_unit), default.recall_s),
        entry["recall"].line,
    )


def check_owners(section: Entry, groups: Mapping[str, Group]) -> None:
    owners: dict[str, str] = {}
    for name, group in groups.items():
        if common := group.owns.intersection(owners):
            other = owners[min(common)]
            section[name]["owns"].fail(
                f"{other} (line {section[other]['owns'].line}) already owns "
                f"{some(common & groups[other].owns)}. A node has one owner at most."
            )
        owners |= dict.fromkeys(group.owns, name)
        check_loans(section[name], group, groups)


def check_loans(entry: Entry, owner: Group, groups: Mapping[str, Group]) -> None:
    loans = entry["loans"]
    if loans.given and not entry["owns"].given:
        loans.fail('a group lends only the nodes that it owns. Add "owns".')
    for item in loans["to"].items:
        is_known = loans["to"].knows("group", item.value, groups, item.line)
        if is_known and item.value == owner.name:
            loans["to"].report(f"{owner.name} can't lend to itself.", item.line)
    if (recall_s := owner.loans.recall_s) is None:
        return
    for name, borrower in groups.items():
        if owner.lends_to(borrower) and (why := borrower.driver.cant_return_within(recall_s)):
            loans["recall"].report(
                f'{name} can\'t keep this promise: {why}. Leave {name} out of "to", '
                'or change "recall".'
            )
