"""A whole run: observe, decide and, under the lock, apply."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from reconciler.documents.journal import Origin
from reconciler.documents.state import State, parse_state
from reconciler.engine import alerts
from reconciler.engine.apply import Applier
from reconciler.engine.awaited import with_awaited
from reconciler.engine.cluster import Cluster, require_store
from reconciler.engine.conflicts import missing_fences
from reconciler.engine.journal import Journal
from reconciler.engine.kept_lock import KeptLock
from reconciler.engine.manual import ByHand
from reconciler.engine.observe import Survey, observe
from reconciler.engine.orphans import orphans
from reconciler.engine.pace import Pace
from reconciler.engine.recovery import own_lost_pauses, read_state
from reconciler.engine.remember import (
    follow_renames,
    forget_dropped_groups,
    note_holds,
    remember_members,
    remember_nodes,
    remember_policy,
)
from reconciler.engine.run_context import RunContext
from reconciler.engine.sleepers import recall_slow_hosts, remember_slow_hosts
from reconciler.engine.snapshot_builder import SnapshotBuilder
from reconciler.engine.state_writer import StateWriter
from reconciler.engine.store import FREEZE, OUTBOX, STATE, USAGE, Lock, Store
from reconciler.engine.tracker import Tracker
from reconciler.engine.usage import Meter
from reconciler.lifecycle import Step
from reconciler.model.alerts import Alert, News
from reconciler.model.errors import FailedError, RefusedError
from reconciler.model.frozen import frozen
from reconciler.model.plan import Move, Plan, Refusal
from reconciler.model.run import Outcome, Run
from reconciler.model.snapshot import Snapshot, Target


@frozen
class Seen:
    """A run, with the fleet and the state as it leaves them."""

    run: Run
    snapshot: Snapshot
    state: State
    news: News | None = None
    """None unless the state has been stored with it."""
    outbox: bytes = b""
    """What earlier runs could not post, which is now the caller's to post."""


@frozen
class Request:
    decide: Callable[[Snapshot], Plan] | ByHand
    whole: bool = False
    """The plan is the policy's own, for the whole fleet."""
    allow: Collection[str] = ()
    meanwhile: Callable[[], None] | None = None
    """Starts work that can be done while the hosts are read."""
    undoes: str | None = None
    seen: Callable[[Seen], None] = lambda seen: None


@frozen
class _Sight:
    stored: bytes | None
    state: State
    survey: Survey
    snapshot: Snapshot
    further: Mapping[str, bytes | None]
    """Other files of the store, which came in the same round trip."""


def snapshot_of(cluster: Cluster) -> Snapshot:
    return _look(cluster, ("orphans",)).snapshot


def preview(cluster: Cluster, request: Request) -> Run:
    """Takes no lock and writes nothing."""
    sight, plan = _decide(cluster, request)
    request.seen(Seen(Run(plan), sight.snapshot, sight.state))
    return Run(plan)


def converge(
    cluster: Cluster,
    request: Request,
    origin: Origin,
    pace: Pace,
    confirm: Callable[[Plan], bool] = lambda plan: True,
    previous: Run | None = None,
    kept: KeptLock | None = None,
) -> Run:
    """`previous` is a loop's last run. What has merely gone on since is not journalled again."""
    kept = kept or KeptLock()
    cluster = kept.rejoin(cluster)
    store = require_store(cluster)
    holder = f"{origin.actor}, since {cluster.clock.time:%Y-%m-%d %H:%M:%S} UTC"
    with kept.hold(cluster, store.lock(holder), keep=pace.loops) as lock:
        with _alerting_orphans(cluster, request, store, lock):
            further = [USAGE, OUTBOX] if cluster.policy.notify else [USAGE]
            sight, plan = _decide(cluster, request, further)
        by_hand = request.decide if isinstance(request.decide, ByHand) else None
        nodes = () if by_hand else sight.snapshot.nodes
        fences = missing_fences(nodes, sight.survey, sight.state)
        records = by_hand and plan.deferred and not plan.is_refused
        writes = plan.moves or plan.repairs or fences or records
        if writes and not confirm(plan):
            return Run(plan)
        writer = StateWriter(cluster, sight.state, lock, sight.stored)
        _adopt(sight, plan, request, cluster)
        removals = by_hand.record(plan, sight.snapshot, sight.state) if by_hand else {}
        journal = Journal(
            cluster, store, lock, origin, sight.snapshot, plan, request.undoes, removals
        )
        meter = Meter(lock, sight.further[USAGE], cluster.policy.owners())
        tracker = Tracker(cluster, sight.survey, sight.state, sight.snapshot, meter)
        pace = replace(pace, waiting=partial(tracker.waiting, plan))
        applier = Applier(RunContext(cluster, sight.survey, writer, journal, lock, pace))
        run = _apply(cluster, applier, lock, plan, sight.snapshot, fences)
        remember_slow_hosts(cluster, sight.state, sight.snapshot.nodes, looping=bool(previous))
        seen = _close(run, cluster, sight, writer, tracker, whole=request.whole)
        run = seen.run
        # The moves stand and the state has them, even if the journal can't take its last record.
        with suppress(FailedError):
            journal.end(run, news=_is_news(run, previous))
        with suppress(FailedError):
            if outbox := sight.further.get(OUTBOX):
                lock.delete(OUTBOX)
                seen = replace(seen, outbox=outbox)
        meter.save()
        request.seen(seen)
        return run


@contextmanager
def _alerting_orphans(
    cluster: Cluster, request: Request, store: Store, lock: Lock
) -> Iterator[None]:
    """That guard stops every run before it has a plan, until a person steps in."""
    try:
        yield
    except RefusedError as error:
        if error.guard == "orphans" and request.whole and cluster.policy.notify:
            (stored,), now = store.read([STATE]), cluster.clock.time
            state = parse_state(stored, store.where(STATE))
            found = [Alert("refused", error.guard, str(error))]
            news = alerts.update(state, found, lambda alert: True, cluster.policy, now)
            StateWriter(cluster, state, lock, stored).save()
            plan = Plan(now, {}, refusals=(Refusal(error.guard, str(error)),))
            request.seen(Seen(Run(plan), Snapshot(now, ()), state, news))
        raise


def _decide(cluster: Cluster, request: Request, further: Sequence[str] = ()) -> tuple[_Sight, Plan]:
    decide = request.decide
    if isinstance(decide, ByHand):
        sight = _look(cluster, request.allow, decide, further=further)
        plan = decide.plan(cluster, sight.snapshot, sight.state)
    else:
        sight = _look(cluster, request.allow, meanwhile=request.meanwhile, further=further)
        plan = decide(sight.snapshot)
    return sight, with_awaited(plan, sight.snapshot, cluster.policy)


def _look(
    cluster: Cluster,
    allow: Collection[str],
    by_hand: ByHand | None = None,
    meanwhile: Callable[[], None] | None = None,
    further: Sequence[str] = (),
) -> _Sight:
    store = cluster.store
    stored, freeze, *rest = store.read([STATE, FREEZE, *further]) if store else (None, None)
    state = read_state(stored, cluster)
    if "orphans" not in allow and (left := list(orphans(state, cluster))):
        raise RefusedError("orphans", " ".join([*left, "Or forget them, with --allow orphans."]))
    follow_renames(state, cluster)
    forget_dropped_groups(state, cluster)
    if "backoff" in allow:
        state.bad_files = {}
        for record in state.nodes.values():
            record.setbacks = []
    if by_hand and not by_hand.removal:
        own_lost_pauses(state, by_hand.nodes, cluster.clock.time)
    if meanwhile:
        meanwhile()
    recall_slow_hosts(cluster, state)
    survey = observe(cluster, state)
    note_holds(state, cluster, survey)
    frozen = None if freeze is None else freeze.decode(errors="replace").strip() or "frozen"
    builder = SnapshotBuilder(cluster, survey, state, by_hand)
    return _Sight(
        stored, state, survey, builder.snapshot(frozen), dict(zip(further, rest, strict=True))
    )


def _adopt(sight: _Sight, plan: Plan, request: Request, cluster: Cluster) -> None:
    """What is settled once a plan is accepted, whatever becomes of its moves."""
    state, nodes = sight.state, sight.snapshot.nodes
    remember_policy(state, cluster, sight.survey)
    remember_members(state, nodes)
    remember_nodes(state, nodes, cluster, sight.survey)
    is_read = not any(each.unread_groups for each in plan.problems)
    if request.whole and is_read and not plan.is_refused:
        state.applied_policy = cluster.policy.digest
        state.applied_targets = [Target(name, each.target) for name, each in plan.groups.items()]
    if plan.moves and plan.cursor:
        state.cursor = plan.cursor


def _is_news(run: Run, previous: Run | None) -> bool:
    faults = [
        (each.plan.problems, each.plan.refusals, each.errors) for each in (run, previous) if each
    ]
    return run.status in ("failed", "refused") and faults[0] not in faults[1:]


def _apply(
    cluster: Cluster,
    applier: Applier,
    lock: Lock,
    plan: Plan,
    snapshot: Snapshot,
    fences: Mapping[Step, Sequence[Move]],
) -> Run:
    errors: tuple[str, ...] = ()
    closed, cluster.runner.may_write = cluster.runner.may_write, lock.held
    try:
        errors = applier.mover.fence({} if snapshot.frozen else fences)
        applier.run([*plan.repairs, *plan.moves], snapshot)
    except FailedError as error:
        errors = (f"{error} Nothing more was changed.",)
    except RefusedError as error:
        plan = replace(plan, refusals=(*plan.refusals, Refusal(error.guard, str(error))))
    finally:
        cluster.runner.may_write = closed
    return Run(plan, applied=True, outcomes=applier.outcomes(), errors=errors)


def _close(
    run: Run, cluster: Cluster, sight: _Sight, writer: StateWriter, tracker: Tracker, *, whole: bool
) -> Seen:
    state = sight.state
    if run.outcomes:
        done = (move for move in run.plan.moves if run.outcomes.get(move.node) == Outcome("done"))
        tracker.refresh(run.outcomes, moves=len(list(done)))
        moved = {node.name: node for node in tracker.snapshot.nodes if node.name in run.outcomes}
        remember_members(state, (moved.get(n.name, n) for n in sight.snapshot.nodes))
        remember_nodes(state, moved.values(), cluster, sight.survey)
    news = alerts.review(run, tracker.snapshot, state, cluster.policy, whole=whole)
    try:
        writer.save()
    except FailedError as error:
        return Seen(replace(run, errors=run.errors or (str(error),)), tracker.snapshot, state)
    return Seen(run, tracker.snapshot, state, news)
