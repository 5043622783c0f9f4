"""The nodes that services keep from a job, a split or a retirement, named in the plan."""

from collections.abc import Iterator
from itertools import islice

from reconciler.model.names import fold
from reconciler.model.snapshot import Job, Stuck
from reconciler.model.words import counted
from reconciler.planner.rules.drain_timeout import timeout_of
from reconciler.planner.rules.services import never_requeued
from reconciler.planner.state import State, follows_demand, per_plan
from reconciler.planner.state.nodeset import NONE, NodeSet, best, each, has, set_of, size, union
from reconciler.planner.state.services import services, services_on, vacate

_MOST_NOTES = 5


def name_services(state: State) -> None:
    found, record = services(state), state.record
    if not (found.nodes or found.stay):
        return
    record.stuck += (*_unmoved(state), *_never_empty(state))
    held_up: dict[str, tuple[Job, NodeSet]] = {}
    stuck: dict[int, str] = {}
    for shape, job in _unserved(state):
        usable = state.shapes.fitting[shape] & state.nodes.eligible[job.group]
        kept = usable & found.stay & ~state.assignment.members[job.group]
        if kept and (person := _needs_a_person(state, job, usable, kept)):
            stuck[shape] = (
                f"It needs {_with_service(state, best(person))}: {found.why(best(person))}."
            )
        elif kept:
            for reason, nodes in found.staying.items():
                if nodes & kept:
                    held_up.setdefault(reason, (job, nodes & kept))
    if stuck:
        queue = zip(state.jobs.queue, state.shapes.by_rank, strict=True)
        named = {id(job) for job, _ in record.stuck_jobs}
        record.stuck_jobs += (
            (job, stuck[shape]) for job, shape in queue if shape in stuck and id(job) not in named
        )
    for reason, (job, nodes) in islice(held_up.items(), _MOST_NOTES):
        rest = [state.nodes.counted[node].name for node in each(nodes)][1:]
        same = f" The same goes for {fold(rest)}." if rest else ""
        waits = f"Job {job.id} of {job.group} can't have {_with_service(state, best(nodes))}"
        record.notes.append(f"{waits}: {reason}.{same}")
    if more := len(list(held_up)[_MOST_NOTES:]):
        record.notes.append(f"Services keep nodes for {counted(more, 'more reason')}.")


def _unserved(state: State) -> Iterator[tuple[int, Job]]:
    """The first job of each shape that this plan leaves without its nodes."""
    if not follows_demand(state.policy):
        return
    seen = set(state.record.unschedulable)
    arriving = set_of(state.assignment.reasons)
    for job, shape, lacks in zip(
        state.jobs.queue, state.shapes.by_rank, state.capacity.lacks, strict=True
    ):
        if lacks and shape not in seen:
            seen.add(shape)
            # Pools that count nodes find no slots, so the nodes themselves must tell.
            free = state.assignment.members[job.group] & (state.nodes.empty | arriving)
            if state.jobs.waiting[job.group] * job.nodes > size(free & state.shapes.fitting[shape]):
                yield shape, job


def _needs_a_person(state: State, job: Job, usable: NodeSet, kept: NodeSet) -> NodeSet:
    """The nodes that it can't start without, if their services would have room elsewhere.

    Where they have none the fleet is simply full, as when any other work fills it.
    """
    if state.hardware.holds(job, usable & ~kept):
        return NONE
    roomy = kept & _with_room(state)
    return roomy if state.hardware.holds(job, usable & ~kept | roomy) else NONE


@per_plan
def _with_room(state: State) -> NodeSet:
    """What could be emptied, if nothing but room stood in the way."""
    found, nodes = services(state), state.nodes
    groups = (name for name in state.policy.groups if not state.jobs.waiting[name])
    own = {name: found.nodes & nodes.origin[name] & ~nodes.absent for name in groups}
    roomy = union(vacate(state, name, some)[0] for name, some in own.items() if some & found.stay)
    helpless = (
        nodes.origin[name] & ~nodes.where(lambda node: node.immovable)
        for name, group in state.policy.groups.items()
        if group.driver.consolidates
    )
    return roomy & ~union(helpless)


def _unmoved(state: State) -> Iterator[Stuck]:
    """What a split or a bound wants of these nodes is deferred, and would be for ever."""
    found, assignment = services(state), state.assignment
    for node in each((found.nodes | found.stay) & set_of(assignment.reasons)):
        seen, place = state.nodes.counted[node], assignment.place[node]
        if place != seen.group and assignment.reasons[node].cause != "demand":
            is_barred = has(found.stay & assignment.barred[place], node)
            if why := found.why(node) if is_barred else never_requeued(state, node):
                yield Stuck(seen.name, f"can't go to {place or 'spare'}: {why}")


def _never_empty(state: State) -> Iterator[Stuck]:
    """A node that is being retired or removed stays fenced, whatever runs on it."""
    for seen in state.nodes.retiring:
        group = state.policy.groups.get(seen.group or "")
        service = _a_service(state, seen.name)
        if not group or timeout_of(state.policy, seen.name, group.name, "retire") is not None:
            continue
        if seen.immovable:
            yield Stuck(seen.name, f"it can't be emptied: {seen.immovable}")
        elif service and not (group.driver.consolidates or group.stops_at_once):
            yield Stuck(seen.name, f"it can't be emptied: the service {service} never ends")


def _a_service(state: State, name: str) -> str:
    return next((job.id for job, _ in services_on(state, name)), "")


def _with_service(state: State, node: int) -> str:
    name = state.nodes.counted[node].name
    return f"{name}, which runs {service}" if (service := _a_service(state, name)) else name
