"""Why a node is where it is."""

from collections.abc import Iterable, Iterator
from datetime import UTC

from reconciler.model.explanation import Explanation
from reconciler.model.plan import Move, Plan
from reconciler.model.snapshot import ABSENCE_GRACE_S, SIDELINED, Job, NodeState
from reconciler.model.words import utc
from reconciler.planner.explain.group import headcount
from reconciler.planner.explain.owners import about_node
from reconciler.planner.passes.diagnose import node_rejections
from reconciler.planner.power import why_on
from reconciler.planner.state import State, follows_demand
from reconciler.planner.state.nodes import is_busy
from reconciler.planner.state.nodeset import has, size, union
from reconciler.planner.state.services import services
from reconciler.planner.words import duration, whereabouts

_MOST_JOBS = 10
UNDECIDED = "Its pool could not decide, so demand moves nothing."


def explain_node(name: str, state: State, plan: Plan) -> Explanation:
    number, policy = state.nodes.numbers[name], state.policy
    node = state.nodes.states[number]
    summary, because = _verdict(number, state, plan)
    because += about_node(node, state)
    if node.state == "held" and node.progress and node.progress.is_at_rest:
        because.append("reconcile switched it off, and doesn't switch it on while it is held.")
    because += _preparation(name, plan)
    closed = [(bar.group, bar.reason) for bar in node.barred]
    for place, bans in state.assignment.bars.items():
        closed += ((place, why) for why in bans if place != node.group and has(bans[why], number))
    shut = {group.name for group in policy.groups.values() if name not in group.nodes}
    closed = [(place, why) for place, why in closed if place not in shut]
    told = {move.reason for move in plan.deferred if move.node == name}
    because += _closed((each for each in closed if each[1] not in told), "can't go to", " now")
    because += (f"Stuck: {one.reason.rstrip('.')}." for one in plan.stuck if one.subject == name)
    jobs = () if name in state.jobs.guessed else state.jobs.tenants.get(name, ())
    facts = {
        "state": node.state,
        "group": node.group,
        "since": node.since.isoformat(timespec="seconds") if node.since else None,
        "cpus": node.cpus,
        "memory_mib": node.memory_mib,
        "gpus": node.gpus,
        "features": node.features,
        "block": node.block or None,
        "owner": next((one.name for one in policy.groups.values() if name in one.owns), None),
        "region": next((one.name for one in policy.regions.values() if name in one.nodes), None),
        "may_join": tuple(one.name for one in policy.groups.values() if name in one.nodes),
        "pools": tuple(one.name for one in policy.pools.values() if name in one.nodes),
        **({"maintained": node.maintained} if policy.maintenance else {}),
        "running": tuple(job.id for job, _ in jobs[:_MOST_JOBS]),
    }
    return Explanation("node", name, summary, tuple(because), facts)


def _preparation(name: str, plan: Plan) -> Iterator[str]:
    for each in plan.prepared:
        if each.node == name:
            yield f"It is chosen for {each.destination or 'spare'}, since {each.reason}."
            if each.drains_at:
                yield f"It takes no new work from {utc(each.drains_at)}, one typical task ahead."
            if each.late:
                yield f"It may be late: {each.late}."


def _closed(reasons: Iterable[tuple[str | None, str]], verb: str, when: str = "") -> list[str]:
    places: dict[str, list[str]] = {}
    for place, reason in dict.fromkeys(reasons):
        places.setdefault(reason, []).append(place or "spare")
    return [f"It {verb} {' or '.join(names)}{when}: {why}." for why, names in places.items()]


def _verdict(number: int, state: State, plan: Plan) -> tuple[str, list[str]]:
    node = state.nodes.states[number]
    name, here, is_counted = node.name, whereabouts(node.group), has(state.nodes.all, number)
    for move in plan.moves:
        if move.node == name and move.due and move.due > plan.time:
            return f"{name} is drained now, and moves {_route(move)} at {utc(move.due)}.", []
        if move.node == name:
            return f"{name} moves {_route(move)}.", [
                f"{move.reason}.",
                _manner(move, state),
                *_steps(move),
            ]
    for move in plan.deferred:
        if move.node == name:
            what = "be mended" if move.source == move.destination else f"move {_route(move)}"
            what = f"have {move.maintenance}" if move.maintenance else what
            what = {"power_off": "go off", "power_on": "wake"}.get(move.cause, what)
            return f"{name} should {what}, but that is deferred.", [f"{move.reason}."]
    for move in plan.repairs:
        if move.node == name and move.cause == "prepare":
            change = "set" if move.cutoff else "lifted"
            return f"{name} stays {here}, and its cutoff is {change}.", [f"{move.reason}."]
        if move.node == name and move.cause in ("power_off", "power_on"):
            summary = f"{name} is switched {move.cause.removeprefix('power_')}."
            return summary, [f"{move.reason}.", *_steps(move)]
        if move.node == name and move.cause in ("maintenance", "steps"):
            summary = f"{name} is out of service for its steps, and is then {here}."
            manner = [] if node.step else [_manner(move, state)]
            return summary, [f"{move.reason}.", *manner, *_steps(move)]
        if move.node == name:
            return f"{name} stays {here}, and is mended.", [f"{move.reason}."]
    if node.state in SIDELINED:
        # An unknown node with no group on record may be at work anywhere.
        fate = f"stays {here}" if node.group or node.state == "held" else "is not moved"
        return f"{name} is {'asleep' if node.asleep else node.state}, so it {fate}.", list(
            _aside(node, is_counted, state)
        )
    if not is_counted:
        fate = "retired" if state.fleet[name].retire else "removed"
        return f"{name} is {fate}.", ["It joins no group, and counts toward no share."]
    stays = "off" if node.state == "off" else here
    return f"{name} stays {stays}.", [*_power(node, state, plan), *_staying(number, state, plan)]


def _power(node: NodeState, state: State, plan: Plan) -> Iterator[str]:
    if node.state == "off":
        yield "reconcile switched it off, and switches it on when a group needs it."
    elif state.policy.power and node.state == "idle" and not node.group:
        due = next((each.at for each in plan.prepared if each.node == node.name), None)
        if why := why_on(node, due, state.policy.power, state):
            yield f"It stays on: {why}."


def _route(move: Move) -> str:
    return f"from {move.source or 'spare'} to {move.destination or 'spare'}"


def _steps(move: Move) -> list[str]:
    return [f"Once it is fenced and empty: {'; '.join(move.steps)}."] if move.steps else []


def _manner(move: Move, state: State) -> str:
    if not move.busy:
        return "No work runs on it, so it goes at once."
    if move.consolidates:
        return "Its services move to other members first, and it goes once they are ready there."
    if move.evict:
        return "Its running work is requeued."
    if state.policy.stops_work(move):
        return f"Its work is stopped at once: {move.source} has `stop_is_safe` and no `drain`."
    if move.stop_at:
        when = f"{move.stop_at.astimezone(UTC):%F %H:%M} UTC"
        return f"It drains until {when}. Work that is left then is requeued or stopped."
    if move.drains:
        return "It is drained first, and goes once its work has ended."
    return "It needs no drain: its work runs on."


def _aside(node: NodeState, is_counted: bool, state: State) -> Iterator[str]:
    if node.asleep:
        yield "It trips no guard, and the first run that finds it awake puts it right."
    elif node.reason:
        yield f"{node.reason}."
    if not is_counted:
        charged = ", but against max, budgets and licences" if node.group else ""
        yield f"It counts toward no share or target{charged}."
    elif node.absent_since:
        away = (state.snapshot.time - node.absent_since).total_seconds()
        grace = duration(ABSENCE_GRACE_S)
        yield f"It has been away for {duration(away)}, and keeps its place for {grace}."
    else:
        yield "It keeps its place while its group can't be read."


def _staying(number: int, state: State, plan: Plan) -> Iterator[str]:
    node, barred = state.nodes.counted[number], state.assignment.barred
    against = {
        at: why for at, why in node_rejections(state, number).items() if not has(barred[at], number)
    }
    if is_owned := has(union(state.nodes.owned.values()), number):
        against.pop(None, None)  # It is never spare, whatever its group needs.
    if node.cutoff:
        yield f"It takes only work that ends by {utc(node.cutoff.at)}."
    if group := node.group:
        yield headcount(group, plan)
        if group in state.sizings:
            yield state.record.scales[group]
        if plan.groups[group].target < plan.groups[group].current:
            yield f"Other nodes leave first, by {state.policy.placement.algorithm}."
            block, members = state.nodes.block_of(number), state.assignment.members[group]
            if size(block) > 1 and not block & state.nodes.all & ~members:
                yield f"Its block, {node.block}, stays all in {group}."
        if None in against:
            yield f"{group} can't do without it: {against[None]}."
    elif not has(union(state.nodes.eligible.values()), number):
        yield "No group's `nodes` and `regions` let it in."
    yield from _closed((at for at in against.items() if at[1] != against.get(None)), "can't join")
    pools = [pool for pool in state.policy.pools.values() if node.name in pool.nodes]
    is_on_offer = has(union(state.nodes.borrowable.values()), number)
    if not pools and not (is_on_offer and follows_demand(state.policy)):
        yield from [] if is_owned else ["It is in no pool, so only a min or a max can move it."]
    elif not pools or any(pool.follows_demand for pool in pools):
        yield from [UNDECIDED] if group in state.record.undecided else _demand(number, state)
    elif not group:
        yield "No split that it could fill has room for it."


def _does_without(number: int, state: State) -> Job | None:
    for rank in state.record.own_starts:
        job = state.jobs.queue[rank]
        allowed = state.nodes.eligible[job.group] & ~state.assignment.members[job.group]
        if has(allowed & state.shapes.fitting[state.shapes.by_rank[rank]], number):
            return job
    return None


def _demand(number: int, state: State) -> Iterator[str]:
    node, now, shapes = state.nodes.counted[number], state.snapshot.time, state.shapes
    if node.group and not has(state.assignment.unclaimed, number):
        headroom = " or its headroom" * (node.group in state.record.headroom)
        yield f"The work of {node.group}{headroom} counts on it."
    elif kept := [why for why, nodes in state.assignment.kept.items() if has(nodes, number)]:
        yield f"Demand leaves it: {kept[0]}."
        if node.lease and node.lease.until > now:
            left = duration((node.lease.until - now).total_seconds())
            yield f"It is leased to {node.lease.user or 'a user'} for another {left}."
        elif node.since:
            ago = duration(max(0, (now - node.since).total_seconds()))
            stay = duration(state.policy.guards.min_stay or 0)
            yield f"It arrived {ago} ago, and min_stay is {stay}."
    elif has(services(state).movable, number):
        yield "Its services would fit on other members, but no waiting job could get it."
    elif has(services(state).stay, number):
        return
    elif not is_busy(node) and (job := _does_without(number, state)):
        yield f"Job {job.id} could use it, but {job.group}'s own nodes should be free soon enough."
    elif not is_busy(node):
        yield "No waiting job could get it, and a node that nobody needs stays where it is."
    elif loads := [
        state.load(job.group, shapes.fitting[shape])
        for shape, job in shapes.examples.items()
        if job.group != node.group
        and shape not in state.record.unschedulable
        and has(shapes.fitting[shape] & state.nodes.eligible[job.group], number)
    ]:
        yield (
            f"It is busy. Demand drains only above {state.policy.placement.preempt_above:.0%} load "
            f"(the jobs that could use it see {max(loads):.0%}), and only for work with a better "
            "claim than its own."
        )
    else:
        yield "It is busy, and no job that waits in another group could use it."
