"""Which moves an undo takes back: those of one run, and of the runs that only finished them."""

from collections.abc import Iterator

from reconciler.documents.journal import Entry, Intent
from reconciler.engine.history import entries
from reconciler.engine.store import Store
from reconciler.model.errors import FailedError, InputError, Mistake

Moves = dict[str, Intent]
"""By node."""


def find(store: Store, run: str | None) -> tuple[Entry, Moves]:
    """`run` is the start of an id. None is the last change, and what an undo last took back."""
    damaged: list[str] = []
    older = entries(store, damaged=damaged)
    runs = _back_to(run, older) if run else _last_change(older)
    if damaged and not (run and runs):
        raise FailedError(f"{damaged[0]} Name the run to undo, from `reconcile history`.")
    if not runs:
        cause = f'the journal has no run "{run}".' if run else "no recorded run has moved a node."
        raise InputError(Mistake("undo", None, cause))
    first = last = runs.pop()
    if not run and first.began.undoes:
        return find(store, first.began.undoes)
    moves = _begun(first)
    for later in reversed(runs):
        if rest := _finishing(last, later):
            moves, last = rest | moves, later
    if not moves:
        raise InputError(Mistake("undo", None, f"the run {first.began.run} moved no node."))
    return first, moves


def _back_to(run: str, older: Iterator[Entry]) -> list[Entry]:
    runs = []
    for entry in older:
        runs.append(entry)
        if entry.began.run.startswith(run):
            return runs
    return []


def _last_change(older: Iterator[Entry]) -> list[Entry]:
    runs: list[Entry] = []
    for entry in filter(_begun, older):
        if runs and _finishing(entry, runs[-1]).keys() != _begun(runs[-1]).keys():
            break
        runs.append(entry)
    return runs


def _begun(entry: Entry) -> Moves:
    """Closing a conflict is no change to take back."""
    untouched = _with_outcome(entry, "queued", "yielded")
    return {
        node: intent
        for intent in entry.began.moves
        if intent.source != intent.destination and intent.cause != "conflict"
        for node in intent.nodes
        if node not in untouched
    }


def _finishing(earlier: Entry, later: Entry) -> Moves:
    """A move that `in_flight` or `per_hour` put off may have fallen to another node."""
    before, after = earlier.began, later.began
    over = _with_outcome(earlier, "done", "failed", "yielded")
    left = {(n, m.source, m.destination) for m in before.moves for n in m.nodes if n not in over}
    same_rules = (before.policy_digest, before.schedule) == (after.policy_digest, after.schedule)
    goes_on = same_rules and (left or before.deferred) and not (before.undoes or after.undoes)
    return {
        node: m
        for node, m in _begun(later).items()
        if (node, m.source, m.destination) in left or (goes_on and m.cause in ("split", "bound"))
    }


def _with_outcome(entry: Entry, *states: str) -> set[str]:
    outcomes = entry.ended.outcomes if entry.ended else ()
    return {node for each in outcomes if each.state in states for node in each.nodes}
