"""What must hold of every static plan, checked against trying every assignment."""

from dataclasses import replace
from itertools import product
from math import ceil, floor

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from reconciler.model.policy import PLACEMENTS, Bound, Guards, Placement, Region
from reconciler.model.snapshot import NodeState
from tests.support.planning import (
    amount,
    applied,
    make_policy,
    moved,
    planned,
    static,
    targets,
)

GROUPS = ("a", "b", "c")
quick = settings(
    max_examples=150, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
)


@st.composite
def fleets(draw, states=("idle", "busy")):
    size = draw(st.integers(1, 6))
    places, conditions = st.sampled_from([None, *GROUPS]), st.sampled_from(states)
    return [NodeState(f"n{n}", draw(conditions), draw(places)) for n in range(size)]


def subsets(states):
    everyone = [node.name for node in states]
    return st.just(frozenset(everyone)) | st.frozensets(st.sampled_from(everyone))


@st.composite
def percentages(draw):
    cuts = sorted(draw(st.lists(st.sampled_from(range(0, 101, 5)), min_size=3, max_size=3)))
    parts = [high - low for low, high in zip([0, *cuts], cuts, strict=False)]
    return draw(st.sampled_from([parts, [50, 50, 0], [25, 25, 50]]))


@st.composite
def sites(draw):
    states = draw(fleets(("idle", "idle", "busy", "held", "unknown")))
    groups = {}
    for name in GROUPS:
        low = draw(st.integers(0, 1))
        groups[name] = {
            "nodes": draw(subsets(states)),
            "min": low,
            "max": draw(st.none() | st.integers(low, 4)),
        }
        if draw(st.integers(0, 3)) == 0:
            low = draw(st.integers(0, 1))
            groups[name]["bounds"] = (Bound("some", draw(subsets(states)), low, low + 1),)
    split = {name: f"{part}%" for name, part in zip(GROUPS, draw(percentages()), strict=True)}
    regions = {}
    if draw(st.integers(0, 3)) == 0:
        regions["eu"] = Region("eu", draw(subsets(states)), draw(st.integers(0, 5)), {"a": 2})
    placement = Placement(draw(st.sampled_from(PLACEMENTS)))
    policy = make_policy(states, static(**split), groups, regions=regions, placement=placement)
    return states, policy


def assignments(states, policy):
    """Every place for every node that may move."""
    usable = [node for node in states if node.state in ("idle", "busy")]
    choices = [[None, *(g for g in GROUPS if n.name in policy.groups[g].nodes)] for n in usable]
    for places in product(*choices):
        yield {node.name: place for node, place in zip(usable, places, strict=True)}


def within_bounds(places, states, policy, *, lows):
    held = {node.name: node.group for node in states if node.name not in places}

    def count(where, group, among):
        return sum(place == group and name in among for name, place in where.items())

    for name, group in policy.groups.items():
        for bound in (Bound("all", {*places, *held}, group.min, group.max), *group.bounds):
            has, aside = count(places, name, bound.nodes), count(held, name, bound.nodes)
            if lows and has < bound.min:
                return False
            if has and bound.max is not None and has + aside > bound.max:
                return False
    for region in policy.regions.values():
        spent, aside = (
            sum(region.cost.get(g, 1) * count(where, g, region.nodes) for g in GROUPS)
            for where in (places, held)
        )
        if spent and spent + aside > region.budget:
            return False
    return True


def final_places(states, result):
    return {n.name: n.group for n in applied(states, result) if n.state in ("idle", "busy")}


@quick
@given(st.data())
def test_the_moves_are_the_fewest_possible_and_then_the_fewest_busy(data):
    states = data.draw(fleets())
    parts = data.draw(percentages())
    groups = {name: {"nodes": data.draw(subsets(states))} for name in GROUPS}
    split = {name: f"{part}%" for name, part in zip(GROUPS, parts, strict=True)}
    policy = make_policy(states, static(**split), groups)
    exact = [amount(f"{part}%").of(len(states)) for part in (*parts, 100 - sum(parts))]

    def is_largest_remainder(places):
        counts = [list(places.values()).count(group) for group in (*GROUPS, None)]
        pairs = list(zip(counts, exact, strict=True))
        up = [share % 1 for count, share in pairs if count > share]
        down = [share % 1 for count, share in pairs if count < share]
        whole = all(floor(share) <= count <= ceil(share) for count, share in pairs)
        return whole and min(up, default=1) >= max(down, default=0)

    def price(places):
        movers = [node for node in states if places[node.name] != node.group]
        return len(movers), sum(node.state == "busy" for node in movers)

    solutions = list(filter(is_largest_remainder, assignments(states, policy)))
    result = planned(policy, states)
    if solutions:
        assert final_places(states, result) in solutions
        assert price(final_places(states, result)) == min(map(price, solutions))
    else:
        reached = targets(result)
        assert result.stuck or all(reached[g] >= floor(exact[n]) for n, g in enumerate(GROUPS))


@quick
@given(sites())
def test_bounds_are_kept_whenever_they_can_be_and_sidelined_nodes_never_move(site):
    states, policy = site
    result = planned(policy, states)
    places = final_places(states, result)
    assert moved(result).keys() <= places.keys()
    assert all(name in policy.groups[group].nodes for name, group in places.items() if group)
    assert within_bounds(places, states, policy, lows=False)
    if not within_bounds(places, states, policy, lows=True):
        options = assignments(states, policy)
        assert not any(within_bounds(each, states, policy, lows=True) for each in options)
        assert result.stuck


@quick
@given(sites())
def test_the_plan_after_an_apply_is_empty(site):
    states, policy = site
    first = planned(policy, states)
    second = planned(policy, applied(states, first))
    assert (second.moves, second.repairs, second.deferred) == ((), (), ())
    assert targets(second) == targets(first)


@quick
@given(sites(), st.randoms(use_true_random=False))
def test_the_order_of_the_input_does_not_matter(site, random):
    states, policy = site
    shuffled = random.sample(states, len(states))
    reordered = replace(policy, groups=dict(reversed(policy.groups.items())))
    assert planned(reordered, shuffled) == planned(policy, states)


@quick
@given(sites(), st.integers(0, 3), st.data())
def test_guards_are_kept_and_a_deferred_link_breaks_no_bound(site, per_hour, data):
    states, policy = site
    only = data.draw(subsets(states))
    guards = Guards(max_unknown=None, per_hour=per_hour)
    result = planned(replace(policy, guards=guards), states, only=only)
    assert len(result.moves) <= per_hour
    assert moved(result).keys() <= only
    assert sum(move.source is not None for move in result.moves) <= len(states) / 2
    before = {n.name: n.group for n in states if n.state in ("idle", "busy")}
    welcome = all(name in policy.groups[group].nodes for name, group in before.items() if group)
    if welcome and within_bounds(before, states, policy, lows=True):
        assert within_bounds(final_places(states, result), states, policy, lows=True)
