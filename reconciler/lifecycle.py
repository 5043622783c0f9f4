"""A node's lifecycle: fence, wait, remove, power and the site's steps, add.

`next_step` picks the step from what the drivers last saw. That one rule applies a plan, turns a
failed move back, cancels a drain, recovers after a kill, and moves the simulator's nodes. A step
may be long: its driver starts it and sights the node as `changing`, and this run or a later one
goes on once it no longer does.

The site's steps come after the removal, since a worker that is still enabled would start again
at a reboot. `model/progress.py` says which are due, and in what order.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from reconciler.drivers.interface import Driver, Sighting
from reconciler.model.frozen import frozen
from reconciler.model.plan import Move
from reconciler.model.policy import Policy
from reconciler.model.progress import owed
from reconciler.model.run import Outcome
from reconciler.model.snapshot import CLOCKS_DIFFER_S, RESERVATION_LEAD_S, satisfies, why_barred
from reconciler.model.steps import Progress, StagedStep

_TRIES = 3

View = Mapping[Driver, Sighting]
"""One node, as each system that knows it last saw it."""

Action = Literal["drain", "evict", "stop", "remove", "cut_off", "revive", "add"]


@frozen
class Step:
    action: Action
    driver: Driver


@frozen
class Wait:
    """For the node's work to end, for a step that has been started, or for it to answer again."""

    until: Literal["empty", "steady", "stepped", "answering"]
    reason: str


@dataclass(slots=True)
class Transition:
    """A move, and what this run has done for it so far."""

    move: Move
    exclusive: Collection[str] = ()
    """The snapshot's."""
    intact: bool = False
    """We have no drain to lift in its destination."""
    stays_out: bool = False
    """It was removed by hand or has opted out, so it ends behind every fence."""
    began_held: bool = False
    """It was someone else's, so a retirement that fails must not put it back in service."""
    touched: bool = False
    joining: bool = False
    """Its last step was the add."""
    claimed: bool = False
    """Someone has held it during this move, which only a retirement goes on from."""
    stopped: bool = False
    """It has left a group, or is on its way back, so no restart is still to come."""
    overdue: bool = False
    """Its drain has lasted for the move's `timeout_s`."""
    stop_error: str = ""
    """Why its work could not be stopped then. No later sighting shows that."""
    early: bool = False
    """Its move is not due yet."""
    taken: Counter[Step] = field(default_factory=Counter)
    progress: Progress | None = None
    """Through the site's steps. None where it has none, or is spared them."""
    stepping: bool = False
    """One of them is running."""

    @property
    def is_changed(self) -> bool:
        """One of the site's steps has been started, so the node can't simply be put back."""
        return bool(self.progress and self.progress.step)

    def move_for(self, step: Step) -> Move:
        """A node that has been changed joins as a newcomer does, even its own group."""
        is_new = step.action == "add" and self.is_changed
        return replace(self.move, source=None) if is_new else self.move

    def owed(self, policy: Policy) -> list[StagedStep]:
        """Nothing is run on a node that someone holds, which only a retirement would get to."""
        is_spared = self.progress is None or (self.claimed and self.move.cause == "retire")
        return [] if is_spared else owed(self.progress, policy)

    def took(self, step: Step, seen: Sighting) -> None:
        self.taken[step] += 1
        # A drain that found the node held has left it alone.
        self.touched |= step.action != "drain" or seen.drained or not seen.held
        self.joining = step.action == "add"
        self.stopped |= self.joining

    def saw(self, view: View) -> None:
        expected = during_steps(view) if self.is_changed else view
        self.claimed |= any(each.held and not each.absent for each in expected.values())

    def waited(self, view: View, *, long: bool) -> None:
        """Work comes and goes while we wait, and budgets reopen, so steps may be tried afresh."""

        def is_due_again(step: Step) -> bool:
            if step.action == "evict":
                return not view[step.driver].awaited
            return long and step.action in ("drain", "stop")

        self.taken = Counter(step for step in self.taken if not is_due_again(step))

    def turn_back(self) -> None:
        move = self.move
        back = replace(move, source=move.destination, destination=move.source)
        self.move = replace(back, evict=False, timeout_s=None, stop_at=None, due=None, cutoff=None)
        self.overdue = False
        self.taken.clear()
        self.intact = self.stays_out = self.joining = False
        self.stopped = True


Next = Step | StagedStep | Wait | Outcome


def next_step(transition: Transition, view: View, policy: Policy) -> Next:
    """A destination gets `add` only once every other system that knows the node has let go."""
    if transition.stepping and transition.progress:
        return Wait("stepped", f"it is at {transition.progress.step}")
    step = (
        _prepare(transition, view, policy)
        or _obstacle(transition, during_steps(view) if transition.is_changed else view)
        or _silence(view)
        or _breach(transition, view, policy)
        or _leave(transition, view, policy)
        or _site_step(transition, view, policy)
        or _stay_off(transition)
        or _come_back(transition, view)
        or _cut_off(transition.move, view)
        or _join(transition, view)
    )
    if isinstance(step, Step) and transition.taken[step] >= _TRIES:
        return Outcome("failed", f"{step.action} had no effect after {_TRIES} tries")
    return step


def during_steps(view: View) -> View:
    """Less what a reboot does to a node. A scheduler that can't be read is no part of that."""
    return {
        driver: Sighting()
        if seen.unknown and driver.asks_nodes
        else replace(
            seen,
            held="" if seen.absent or seen.rebooted else seen.held,
            absent=False,
            barred=(),
            anchored="",
        )
        for driver, seen in view.items()
    }


def needs_new_fence(sighting: Sighting, destination: str | None) -> bool:
    """Whether our fence is there, but is outdated or names another destination."""
    named = sighting.fenced_for in (None, destination or "")
    return sighting.drained and bool(sighting.refence or not named)


def _prepare(transition: Transition, view: View, policy: Policy) -> Step | Wait | Outcome | None:
    """Ahead of a schedule's boundary a node is cut off or fenced, and nothing more."""
    move = transition.move
    if move.cause == "prepare":
        unknown = (Outcome("failed", each.unknown) for each in view.values() if each.unknown)
        return next(unknown, None) or _cut_off(move, view) or Outcome("done")
    if not (transition.early and move.due):
        return None
    step = _obstacle(transition, view) or _leave(transition, view, policy)
    if isinstance(step, Outcome) or (isinstance(step, Step) and step.action == "drain"):
        return step
    return Wait("empty", f"it is due at {move.due:%H:%M} UTC")


def _cut_off(move: Move, view: View) -> Step | None:
    """After any fence and before the `add`, so that no long job starts in between."""
    for driver, seen in view.items():
        amiss = not satisfies(seen.cutoff, move.cutoff) and (
            seen.cutoff or seen.open or seen.drained
        )
        if amiss and all(group.driver.backfills for group in driver.groups.values()):
            return Step("cut_off", driver)
    return None


def _obstacle(transition: Transition, view: View) -> Wait | Outcome | None:
    move, sightings = transition.move, view.values()
    for sighting in sightings:
        if sighting.unknown:
            return Outcome("yielded" if sighting.asleep else "failed", sighting.unknown)
    for sighting in sightings:
        # A node is briefly not responding after it returns to service.
        excused = move.cause == "retire" or (transition.joining and sighting.absent)
        if sighting.held and not excused:
            return Outcome("yielded", sighting.held)
        if sighting.opted_out and move.destination and not transition.joining:
            return Outcome("yielded", "opted out")
    if any(sighting.changing for sighting in sightings):
        return Wait("steady", "its service is still starting or stopping")
    return None if transition.touched else _bar(move, view)


def _silence(view: View) -> Wait | Outcome | None:
    """Past `_obstacle`, only a node that has been changed can still be unknown."""
    if asleep := next((each.unknown for each in view.values() if each.asleep), ""):
        return Outcome("yielded", asleep)
    return next((Wait("answering", each.unknown) for each in view.values() if each.unknown), None)


def _bar(move: Move, view: View) -> Outcome | None:
    """No node is drained for a group that won't have it, or switched off once it has one."""
    for sighting in view.values() if move.cause == "power_off" else ():
        if sighting.groups or sighting.busy or sighting.anchored:
            return Outcome("yielded", sighting.anchored or "it is no longer spare and empty")
    if move.destination in (None, move.source):
        return None
    for driver, sighting in view.items():
        reasons = [bar.reason for bar in sighting.barred if bar.group == move.destination]
        if sighting.anchored and move.destination not in driver.groups:
            reasons.append(sighting.anchored)
        if reasons:
            return Outcome("queued", reasons[0])
    return None


def _breach(transition: Transition, view: View, policy: Policy) -> Outcome | None:
    """No work that passes a fence may meet the site's steps, or another system's work."""
    destination = transition.move.destination
    for driver, seen in view.items():
        # A node that works for another system leaves it first, which only makes it safer.
        if not seen.breach or any(view[other].groups for other in view if other is not driver):
            continue
        due = transition.owed(policy)[: 1 if transition.is_changed else None]
        spans_s = [each.step.timeout_s for each in due if each.disrupts]
        if destination is not None and destination not in driver.groups:
            spans_s.append(RESERVATION_LEAD_S)
        if spans_s and seen.breach.in_s <= sum(spans_s) + CLOCKS_DIFFER_S:
            return Outcome("waiting" if seen.drained else "queued", seen.breach.reason)
    return None


def _leave(transition: Transition, view: View, policy: Policy) -> Step | Wait | Outcome | None:
    """Fence everywhere before waiting anywhere, and stop nothing until all work has ended."""
    move = transition.move
    leaving = [pair for pair in view.items() if _must_leave(transition, *pair, policy)]
    awaited = [pair for pair in leaving if not _stops_at_once(pair[1], policy)]
    for driver, sighting in awaited:
        if _must_fence(transition, driver, sighting):
            return Step("drain", driver)
    for driver, sighting in awaited:
        if sighting.busy:
            if transition.overdue and move.source in sighting.groups:
                return _stop(transition, driver, sighting)
            evict = Step("evict", driver)
            consolidates = _consolidates(move, sighting, policy)
            if consolidates and sighting.immovable and not move.is_final:
                return Outcome("failed", sighting.immovable)
            if (consolidates or _evicts_from(move, sighting)) and not transition.taken[evict]:
                return evict
            return Wait("empty", sighting.awaited or move.waits_for or "its work is still running")
    for driver, sighting in leaving:
        if sighting.groups or (sighting.listed_in and move.cause == "retire"):
            return Step("remove", driver)
    return None


def _stop(transition: Transition, driver: Driver, sighting: Sighting) -> Step | Wait:
    if not transition.taken[stop := Step("stop", driver)]:
        return stop
    if error := transition.stop_error:
        return Wait("empty", f"its time is up, but its work can't be stopped: {error}")
    return Wait("steady", sighting.awaited or "its time is up, and its work is being stopped")


def _must_leave(transition: Transition, driver: Driver, sighting: Sighting, policy: Policy) -> bool:
    move, exclusive = transition.move, transition.exclusive
    destination = move.destination
    if (destination is not None and destination not in driver.groups) or transition.owed(policy):
        return True
    restarting = move.cause == "files" and not transition.stopped
    timed = move.timeout_s is not None and move.source in sighting.groups and not transition.stopped
    if restarting or timed or _evicts_from(move, sighting) or _stays_fenced(transition, sighting):
        return True
    if sighting.groups:
        # A partition that lists the node all along could have preempted its work already.
        exclusive = () if sighting.scavenged or destination in sighting.listed_in else exclusive
        return not all(
            group == destination or policy.hands_over(group, destination, exclusive)
            for group in sighting.groups
        )
    if destination is None:
        return sighting.drained and not driver.hosts_spares
    # Work left from an earlier group of this system may run on only where it could have moved.
    return bool(sighting.busy) and not policy.hands_over(None, destination, exclusive)


def _must_fence(transition: Transition, driver: Driver, sighting: Sighting) -> bool:
    if not driver.shows_drains:
        drained = transition.taken[Step("drain", driver)]
        return sighting.open and not (drained or sighting.halted)
    # Only a retirement gets here with a held node, which someone has taken out of service already.
    due = sighting.open or needs_new_fence(sighting, transition.move.destination)
    return due and not sighting.held


def _stays_fenced(transition: Transition, sighting: Sighting) -> bool:
    """Retiring a lent node that someone holds must not put it to work in the lender's system."""
    lent = sighting.drained and not (sighting.groups or sighting.held)
    retired_held = transition.claimed and lent and transition.move.destination is None
    return transition.stays_out or retired_held


def _evicts_from(move: Move, sighting: Sighting) -> bool:
    """Only the group that opted in has its work requeued."""
    return move.evict and move.source in sighting.groups


def _consolidates(move: Move, sighting: Sighting, policy: Policy) -> bool:
    return any(g == move.source and policy.groups[g].driver.consolidates for g in sighting.groups)


def _stops_at_once(sighting: Sighting, policy: Policy) -> bool:
    return bool(sighting.groups) and all(policy.groups[g].stops_at_once for g in sighting.groups)


def _site_step(transition: Transition, view: View, policy: Policy) -> StagedStep | Outcome | None:
    if not (due := transition.owed(policy)):
        return None
    for driver, sighting in view.items():
        if sighting.opted_out:
            return Outcome("yielded", "opted out")
        if sighting.open:
            return Outcome("failed", f"{', '.join(driver.groups)} can still give it work")
    return due[0]


def _stay_off(transition: Transition) -> Outcome | None:
    """Behind its fences, so that no scheduler plans with it or gives it work as it boots."""
    return Outcome("done") if transition.progress and transition.progress.is_at_rest else None


def _come_back(transition: Transition, view: View) -> Step | Wait | None:
    """After its steps, every scheduler forgets its reboot, and its destination hears from it."""
    progress, destination = transition.progress, transition.move.destination
    if not (progress and progress.step) or transition.joining:
        return None
    for driver, sighting in view.items():
        revive = Step("revive", driver)
        is_untold = progress.rebooted and driver.notices_reboots and not transition.taken[revive]
        if sighting.drained and (is_untold or (sighting.rebooted and not sighting.absent)):
            return revive
    for driver, sighting in view.items():
        is_home = destination in driver.groups or (destination is None and driver.hosts_spares)
        why = sighting.held if sighting.absent else why_barred(sighting.barred, destination)
        if is_home and driver.shows_drains and why:
            return Wait("answering", why)
    return None


def _join(transition: Transition, view: View) -> Step | Outcome:
    move, joining = transition.move, transition.joining
    destination = move.destination
    wanted = () if destination is None else (destination,)
    for driver, sighting in view.items():
        takes_spare = driver.hosts_spares and not _stays_fenced(transition, sighting)
        if destination in driver.groups or (destination is None and takes_spare):
            stays_drained = move.cause == "retire" and sighting.held and joining
            placed = sighting.groups == wanted and (stays_drained or not sighting.drained)
            needless = (destination is None or transition.intact) and not sighting.unsettled
            if not (placed and (joining or needless)):
                return Step("add", driver)
            if destination is not None:
                return Outcome("done")
    if destination is None:
        return Outcome("done")
    return Outcome("failed", f"it may not join {destination}")
