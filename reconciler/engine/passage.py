"""One node's way through a move. Its next step follows from what the drivers last saw."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from reconciler.drivers.interface import Driver, Sighting
from reconciler.engine.observe import View
from reconciler.model.frozen import frozen
from reconciler.model.plan import Move
from reconciler.model.policy import Policy
from reconciler.model.run import Outcome

_TRIES = 3


@frozen
class Step:
    action: Literal["drain", "evict", "remove", "add"]
    driver: Driver


CHANGING = Outcome("waiting", "its service is still starting or stopping")
WORKING = Outcome("waiting", "its work is still running")


class Passage:
    def __init__(
        self, move: Move, view: View, policy: Policy, exclusive: Collection[str], *, intact: bool
    ) -> None:
        """`intact` says that we have no drain to lift in its destination."""
        self.move = move
        self.view = view
        self._policy = policy
        self._exclusive = exclusive
        self._intact = intact
        self._taken: Counter[Step] = Counter()
        self._restarting = move.cause == "files"
        self._emptying = move.drains and move.destination is None
        """Its work is awaited even where it could run on, as before a repair by hand."""
        self.joining = False
        """Its last step was the add."""
        self.touched = False
        self.began_held = any(sighting.held and sighting.groups for sighting in view.values())
        """It was someone else's, so a retirement that fails must not put it back in service."""
        self._claimed = False
        """Someone has held it during this move, which only a retirement goes on from."""

    def next(self) -> Step | Outcome:
        self._claimed |= any(each.held and not each.absent for each in self.view.values())
        if obstacle := self._obstacle():
            return obstacle
        step = self._let_go() or self._join()
        if isinstance(step, Outcome):
            return step
        if self._taken[step] >= _TRIES:
            return Outcome("failed", f"{step.action} had no effect after {_TRIES} tries")
        return step

    def took(self, step: Step) -> None:
        self._taken[step] += 1
        seen = self.view[step.driver]
        # A drain that found the node held has left it alone.
        self.touched |= step.action != "drain" or seen.drained or not seen.held
        self.joining = step.action == "add"

    def waited(self, *, long: bool) -> None:
        """Work can come and go while we wait, so steps that it undid may be tried afresh."""
        lasting = (step for step in self._taken if not (long and step.action == "drain"))
        self._taken = Counter(dict.fromkeys(lasting, 1))

    def turn_back(self) -> None:
        move = self.move
        self.move = replace(move, source=move.destination, destination=move.source, evict=False)
        self._taken.clear()
        self._restarting = self._emptying = self._intact = self.joining = False

    def _obstacle(self) -> Outcome | None:
        sightings = self.view.values()
        for sighting in sightings:
            if sighting.unknown:
                return Outcome("failed", sighting.unknown)
        for sighting in sightings:
            # A node is briefly not responding after it returns to service.
            excused = self.move.cause == "retire" or (self.joining and sighting.absent)
            if sighting.held and not excused:
                return Outcome("yielded", sighting.held)
        if any(sighting.changing for sighting in sightings):
            return CHANGING
        return None if self.touched else self._barrier()

    def _barrier(self) -> Outcome | None:
        """No node is drained for a group that won't have it."""
        destination = self.move.destination
        if destination in (None, self.move.source):
            return None
        for driver, sighting in self.view.items():
            reasons = [bar.reason for bar in sighting.barred if bar.group == destination]
            if sighting.anchored and destination not in driver.groups:
                reasons.append(sighting.anchored)
            if reasons:
                return Outcome("queued", reasons[0])
        return None

    def _let_go(self) -> Step | Outcome | None:
        """Drain everywhere before waiting anywhere, and stop nothing until all work has ended."""
        holders = [pair for pair in self.view.items() if self._must_let_go(*pair)]
        gentle = [pair for pair in holders if not self._stops_at_once(pair[1])]
        for driver, sighting in gentle:
            drain = Step("drain", driver)
            # Draining a held node, which only a retirement gets to, would replace its reason.
            due = not sighting.held if driver.shows_drains else not self._taken[drain]
            if sighting.open and due and not sighting.halted:
                return drain
        for driver, sighting in gentle:
            if sighting.busy:
                evict = Step("evict", driver)
                return evict if self._evicts_from(sighting) and not self._taken[evict] else WORKING
        for driver, sighting in holders:
            if sighting.groups:
                return Step("remove", driver)
        self._restarting = False
        return None

    def _must_let_go(self, driver: Driver, sighting: Sighting) -> bool:
        destination = self.move.destination
        if destination is not None and destination not in driver.groups:
            return True
        if self._restarting or self._evicts_from(sighting):
            return True
        if sighting.groups:
            return self._emptying or not all(
                group == destination or self._policy.hands_over(group, destination, self._exclusive)
                for group in sighting.groups
            )
        if destination is None:
            return sighting.drained and not driver.hosts_spares
        # Work left from an earlier group of this system may run on only where it could have moved.
        return bool(sighting.busy) and not self._policy.hands_over(
            None, destination, self._exclusive
        )

    def _evicts_from(self, sighting: Sighting) -> bool:
        """Only the group that opted in has its work requeued."""
        return self.move.evict and self.move.source in sighting.groups

    def _stops_at_once(self, sighting: Sighting) -> bool:
        groups = self._policy.groups
        return bool(sighting.groups) and all(groups[g].stops_at_once for g in sighting.groups)

    def _join(self) -> Step | Outcome:
        destination = self.move.destination
        wanted = () if destination is None else (destination,)
        for driver, sighting in self.view.items():
            if destination in driver.groups or (destination is None and driver.hosts_spares):
                # A retired node that is held keeps its state, even where the drain is ours.
                lent = sighting.drained and not (sighting.groups or sighting.held)
                if self._claimed and lent and destination is None:
                    return Outcome("done")
                stays_drained = self.move.cause == "retire" and sighting.held and self.joining
                placed = sighting.groups == wanted and (stays_drained or not sighting.drained)
                needless = (destination is None or self._intact) and not sighting.unsettled
                if placed and (self.joining or needless):
                    return Outcome("done")
                return Step("add", driver)
        if destination is None:
            return Outcome("done")
        return Outcome("failed", f"it may not join {destination}")
