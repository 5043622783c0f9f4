"""Which steps a node is owed, for the planner, the engine and the simulator alike."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import dropwhile

from reconciler.model.plan import Move, Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.model.steps import (
    POWER_CHECK,
    POWER_OFF,
    POWER_ON,
    Progress,
    SiteStep,
    Stage,
    StagedStep,
)
from reconciler.model.words import counted


def progress_of(move: Move, earlier: Progress | None, policy: Policy) -> Progress | None:
    """Where a node's steps stand as this move begins. None where it has none."""
    destination = move.destination
    if earlier and earlier.power == "off":
        if destination is None and move.cause in ("power_off", "steps", "prepare"):
            return earlier
        if earlier.is_off:
            return waking(earlier, destination, move.maintenance)
        earlier = None
    if move.cause == "power_off":
        return Progress(None, None, in_place=True, power="off")
    if earlier and earlier.step:
        if earlier.destination == destination:
            return earlier
        if earlier.joined:
            return Progress(
                earlier.destination, destination, step=earlier.step, rebooted=earlier.rebooted
            )
        done = tuple(key for key in earlier.done if " health:" not in key)
        return replace(earlier, destination=destination, in_place=False, done=done, finished=False)
    if not policy.has_steps:
        return None
    source = move.source
    if source is None and earlier and earlier.source != destination:
        # A node that was taken out by hand has yet to run the `on_leave` of its group.
        source = earlier.source
    in_place = source == destination or move.cause == "conflict"
    progress = Progress(source, destination, move.maintenance, in_place)
    return progress if steps_of(progress, policy) else None


def waking(off: Progress, destination: str | None, maintenance: str = "") -> Progress:
    """To its schedulers, the time that it was off is one long reboot."""
    in_place = destination is None
    return Progress(None, destination, maintenance, in_place, off.step, rebooted=True, power="on")


def steps_of(progress: Progress, policy: Policy) -> list[StagedStep]:
    if progress.power == "off":
        return [POWER_CHECK, POWER_OFF]
    source = policy.groups.get(progress.source or "")
    destination = policy.groups.get(progress.destination or "")
    steps = [POWER_ON] if progress.power else []
    for work in policy.maintenance:
        if work.name == progress.maintenance:
            steps += _staged("maintenance", work.steps) + _staged("done_when", [work.done_when])
    if source and not progress.in_place:
        steps += _staged("on_leave", source.on_leave)
    if destination and not progress.in_place:
        steps += _staged("on_join", destination.on_join)
    if destination and (progress.maintenance or not progress.in_place):
        steps += _staged("health", [destination.health])
    return steps


def owed(progress: Progress | None, policy: Policy) -> list[StagedStep]:
    """From the first step that is not done."""
    if progress is None or progress.finished:
        return []
    return list(dropwhile(lambda step: step.key in progress.done, steps_of(progress, policy)))


def longest_s(source: str | None, destination: str | None, policy: Policy) -> float:
    """How long the steps between two places may take."""
    if not policy.takes_steps(source, destination):
        return 0
    return sum(each.step.timeout_s for each in steps_of(Progress(source, destination), policy))


def started(progress: Progress, step: StagedStep, policy: Policy) -> Progress:
    steps = steps_of(progress, policy)
    return replace(
        progress,
        step=step.label,
        done=tuple(each.key for each in steps[: steps.index(step)]),
        joined=progress.joined or step.stage == "on_join",
        rebooted=progress.rebooted or step.step.kind == "reboot",
        silent_since=None,
    )


def ended(progress: Progress, step: StagedStep, policy: Policy) -> Progress:
    progress = replace(progress, done=(*progress.done, step.key))
    return replace(progress, finished=not owed(progress, policy))


def completes_maintenance(progress: Progress, step: StagedStep, policy: Policy) -> bool:
    """`progress` has the step as ended."""
    stages = ("maintenance", "done_when")
    return step.stage in stages and all(each.stage not in stages for each in owed(progress, policy))


def too_many_quarantined(count: int) -> str:
    return f"max_failures: {counted(count, 'node')} in quarantine, so no other starts its steps"


def with_steps(plan: Plan, policy: Policy, snapshot: Snapshot) -> Plan:
    """The plan, with each move's steps named."""
    if not policy.has_steps:
        return plan
    earlier = {node.name: node.progress for node in snapshot.nodes if node.progress}
    spared = {node.name for node in snapshot.nodes if node.removed or node.state == "held"}

    def named(moves: Iterable[Move]) -> tuple[Move, ...]:
        return tuple(
            move
            if move.destination is None and (move.node in spared or move.cause == "manual")
            else _named(move, earlier, policy)
            for move in moves
        )

    return replace(plan, moves=named(plan.moves), repairs=named(plan.repairs))


def _named(move: Move, earlier: Mapping[str, Progress], policy: Policy) -> Move:
    steps = owed(progress_of(move, earlier.get(move.node), policy), policy)
    return replace(move, steps=tuple(step.label for step in steps)) if steps else move


def _staged(stage: Stage, steps: Iterable[SiteStep | None]) -> list[StagedStep]:
    return [StagedStep(stage, index, step) for index, step in enumerate(steps) if step]
