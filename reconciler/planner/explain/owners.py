"""What ownership adds to an explanation."""

from collections.abc import Iterator

from reconciler.model.names import fold
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job, NodeState
from reconciler.model.words import counted
from reconciler.planner.passes.recall import held_from, recalled_for
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NONE, NodeSet, each, gather, just, union
from reconciler.planner.words import duration


def about_node(node: NodeState, state: State) -> Iterator[str]:
    for owner in state.policy.groups.values():
        if node.name in owner.owns:
            loan = f", and has lent it to {node.group}" * (node.group not in (owner.name, None))
            yield f"{owner.name} owns it{loan}. {_terms(owner, state)}"


def about_group(name: str, state: State) -> Iterator[str]:
    group, members = state.policy.groups[name], state.assignment.members
    if group.owns:
        yield f"It owns {fold(group.owns)}. {_terms(group, state)}"
    for owner, owned in state.nodes.owned.items():
        for borrower in sorted(state.policy.groups.keys() - {owner}):
            if name in (owner, borrower) and (lent := owned & members[borrower]):
                yield f"After this plan {owner} lends {borrower} {_names(lent, state)}."


def about_job(job: Job, state: State) -> Iterator[str]:
    if nodes := [node for node, one in recalled_for(state).items() if one is job]:
        yield f"Recalled for it: {fold(state.nodes.counted[node].name for node in nodes)}."
    if job.state == "pending":
        held = union(held_from(state, job, group) for group in state.groups_of(job))
        reasons = gather((state.nodes.states[node].reason, just(node)) for node in each(held))
        for why, some in reasons.items():
            yield f"It can't recall {_names(some, state)}: lent, and held ({why})."
        ruled_out = state.hardware.too_long(job) & state.nodes.eligible.get(job.group, NONE)
        if recalled := ruled_out & state.hardware.recalled_too_soon(job):
            names = _names(recalled, state)
            yield f"It can't borrow {names}: its time limit is longer than their owner's recall."
        if booked := ruled_out ^ recalled:
            names = _names(booked, state)
            yield f"It can't use {names}: it may not end before a schedule or reservation has them."


def _terms(owner: Group, state: State) -> str:
    borrowers = [name for name, group in state.policy.groups.items() if owner.lends_to(group)]
    if not borrowers and owner.most_lent and owner.loans.to != frozenset():
        whose = " and ".join(sorted(owner.loans.to or ["the other groups"]))
        return f"{owner.name} lends nothing: the `nodes` of {whose} admit none of its own."
    if not borrowers:
        return f"{owner.name} lends nothing."
    loans = owner.loans
    back = (
        "" if loans.recall_s is None else f", and has them back within {duration(loans.recall_s)}"
    )
    whom = " or ".join(filter(None, (", ".join(borrowers[:-1]), borrowers[-1])))
    idle = f"once idle for {duration(loans.after_s)}" if loans.after_s else "while idle"
    return f"{owner.name} lends up to {counted(owner.most_lent, 'node')} to {whom} {idle}{back}."


def _names(nodes: NodeSet, state: State) -> str:
    return fold(state.nodes.states[node].name for node in each(nodes))
