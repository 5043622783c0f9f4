"""What needs a person, and what of that is new or has cleared since the last run."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime

from reconciler.documents.state import State
from reconciler.model.alerts import RUN, Alert, Kind, News
from reconciler.model.policy import Policy
from reconciler.model.run import Run
from reconciler.model.snapshot import Snapshot

_AT_ONCE = ("failed", "quarantined")


def alerts(run: Run, snapshot: Snapshot, state: State, policy: Policy) -> list[Alert]:
    """One for each subject and kind, with the time from which the state has known it."""
    reasons: dict[tuple[Kind, str], dict[str, None]] = {}
    for kind, subject, reason in _found(run, snapshot, state, policy):
        reasons.setdefault((kind, subject), {})[reason] = None
    since = {(each.kind, each.subject): each.since for each in state.alerts}
    return [Alert(*key, " ".join(why), since.get(key)) for key, why in reasons.items()]


def review(run: Run, snapshot: Snapshot, state: State, policy: Policy, *, whole: bool) -> News:
    """Bring the state's alerts up to date. Only a plan for the `whole` fleet can clear one."""
    found = alerts(run, snapshot, state, policy)
    if not whole:
        # What a command by hand was refused, or left stuck, its user has just been told.
        found = [each for each in found if each.kind in _AT_ONCE]
    in_doubt = _in_doubt(snapshot, policy) if state.alerts and whole else lambda alert: True
    return update(state, found, in_doubt, policy, snapshot.time)


def update(
    state: State,
    found: list[Alert],
    in_doubt: Callable[[Alert], bool],
    policy: Policy,
    now: datetime,
) -> News:
    known = {(each.kind, each.subject): each for each in state.alerts}
    kept, raised = [], []
    for alert in found:
        # The first reason is kept, or every count in it would rewrite the state.
        old = known.pop((alert.kind, alert.subject), None) or replace(alert, since=now)
        if not old.posted and _is_due(old, policy, now):
            old = replace(old, posted=True)
            raised.append(replace(alert, since=old.since))
        kept.append(old)
    state.alerts = [*kept, *filter(in_doubt, known.values())]
    cleared = (each for each in known.values() if each.posted and not in_doubt(each))
    return News(tuple(raised), tuple(cleared))


def _is_due(alert: Alert, policy: Policy, now: datetime) -> bool:
    if not policy.notify:
        return False
    lasted_s = (now - (alert.since or now)).total_seconds()
    return alert.kind in _AT_ONCE or lasted_s >= policy.notify.stuck_after_s


def _found(
    run: Run, snapshot: Snapshot, state: State, policy: Policy
) -> Iterator[tuple[Kind, str, str]]:
    plan = run.plan
    removals = ((name, record.removal) for name, record in state.nodes.items())
    quarantined = {name: each.reason for name, each in removals if each and each.quarantined}
    if quarantined:
        # The state also remembers nodes that have left the fleet.
        quarantined = {n.name: quarantined[n.name] for n in snapshot.nodes if n.name in quarantined}
    for message in (*(each.message for each in plan.problems), *run.errors):
        yield "failed", RUN, message
    for name, reason in quarantined.items():
        yield "quarantined", name, reason.removeprefix("quarantined: ")
    # The setback bridges the runs between two tries, which would otherwise each clear the failure.
    failed = {
        name: f"it could not go to {setback.group or 'spare'}: {setback.error}"
        for name, record in state.nodes.items()
        for setback in record.setbacks
        if setback.until > snapshot.time and setback.policy == policy.digest
    }
    failed = {n: each.detail for n, each in run.outcomes.items() if each.state == "failed"} | failed
    yield from (("failed", name, why) for name, why in failed.items() if name not in quarantined)
    yield from (("refused", each.guard, each.message) for each in plan.refusals)
    for each in plan.stuck:
        if each.subject not in quarantined:
            yield "stuck", each.subject, each.reason


def _in_doubt(snapshot: Snapshot, policy: Policy) -> Callable[[Alert], bool]:
    """What can't be seen has not cleared."""
    nodes = {node.name: node for node in snapshot.nodes}
    unread = {name for p in snapshot.problems for name in (*p.unread_groups, *p.unread_demand)}

    def in_doubt(alert: Alert) -> bool:
        if alert.subject in nodes:
            return nodes[alert.subject].state == "unknown"
        if alert.subject in policy.groups:
            return alert.subject in unread
        return alert.subject != RUN and bool(unread)

    return in_doubt
