"""What must hold of every plan under demand, whatever the pools."""

from dataclasses import replace

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from reconciler.model.policy import PLACEMENTS, Guards, Placement, Region
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.planner.explain import explain
from tests.support.planning import (
    NOW,
    applied,
    at,
    fleet_of,
    job,
    make_policy,
    names,
    planned,
    pool,
    static,
)

GROUPS = ("a", "b", "c")
POOLS = [
    pool("deadline"),
    pool("fair_share"),
    pool("weighted"),
    {"d": pool("deadline", "70%"), "f": pool("fair_share", "30%")},
    {"d": pool("deadline", "50%", groups=("a", "b"), lend=False), "w": pool("weighted", "rest")},
    {"s": static("30%", a="50%", c="50%"), "f": pool("fair_share", "70%", groups=("a", "b"))},
]
quick = settings(
    max_examples=150, deadline=None, derandomize=True, database=None, phases=[Phase.generate]
)


def random_site(random):
    def some_job(number, group, **fields):
        return job(
            number,
            group,
            user=random.choice("xyz"),
            cpus=random.choice((2, 8)),
            deadline=at(random.choice((-100, 0, 900, 9000))),
            **fields,
        )

    states, jobs = [], []
    busy = random.choice((0, 3, 30))
    for number in range(random.randint(1, 10)):
        group = random.choice((None, *GROUPS))
        [state] = random.choices(("idle", "held", "busy", "draining"), (3, 0.5, busy, 0.5))
        node = NodeState(
            f"n{number}", state if group else "idle", group, 8, gpus=random.choice((0, 0, 1))
        )
        if node.state == "draining":
            node = replace(node, to=random.choice((None, *GROUPS)), empty=random.random() < 0.5)
        if node.state == "busy":
            jobs.append(some_job(f"r{number}", group, state="running", runs_on=(node.name,)))
        states.append(replace(node, since=random.choice((None, None, None, NOW))))
    for number in range(random.randint(0, 6)):
        size = {"count": random.choice((1, 1, 5)), "nodes": random.choice((1, 1, 1, 3))}
        jobs.append(
            some_job(number, random.choice(GROUPS), gpus=random.choice((0, 0, 0, 1)), **size)
        )
    groups = {
        name: {
            "nodes": {node.name for node in states if node.group == name or random.random() < 0.8},
            "min": random.choice((0, 0, 1)),
            "max": random.choice((None, None, 3)),
            "slurm": random.random() < 0.5,
        }
        for name in GROUPS
    }
    budget = Region("eu", names(states[::2]), random.choice((None, 4)), {"a": 2})
    placement = Placement(random.choice(("least_disruption", *PLACEMENTS)))
    policy = make_policy(
        states, random.choice(POOLS), groups, placement=placement, regions={"eu": budget}
    )
    return states, jobs, policy


sites = st.randoms(use_true_random=True).map(random_site)


@quick
@given(sites, st.randoms(use_true_random=True))
def test_the_order_of_the_input_does_not_matter(site, random):
    states, jobs, policy = site
    other = replace(
        policy,
        groups=dict(reversed(policy.groups.items())),
        pools={
            name: replace(p, groups=p.groups[::-1]) for name, p in reversed(policy.pools.items())
        },
    )
    shuffled = random.sample(states, len(states)), random.sample(jobs, len(jobs))
    assert planned(other, *shuffled) == planned(policy, states, jobs)


@quick
@given(sites)
def test_demand_breaks_no_bound_that_would_hold_without_it(site):
    states, jobs, policy = site
    result, calm = planned(policy, states, jobs), planned(policy, states)
    before = {node.name: node for node in states}
    for move in result.moves:
        node = before[move.node]
        assert node.state != "held"
        assert move.destination is None or move.node in policy.groups[move.destination].nodes
    for name, group in policy.groups.items():
        target = result.groups[name].target
        assert target >= min(group.min, calm.groups[name].target)
        assert group.max is None or target <= group.max
    region = policy.regions["eu"]
    spent = sum(
        region.cost.get(name, 1) * each.regions["eu"] for name, each in result.groups.items()
    )
    assert region.budget is None or spent <= region.budget


@quick
@given(sites)
def test_steady_demand_comes_to_rest(site):
    states, jobs, policy = site
    policy = replace(policy, guards=Guards(max_change=None, min_stay=None))
    for _ in range(8):
        result = planned(policy, states, jobs)
        gone = {move.node for move in (*result.moves, *result.repairs)}
        jobs = [each for each in jobs if gone.isdisjoint(each.runs_on)]
        states = [replace(node, lease=None) for node in applied(states, result)]
    assert result.moves == ()


@quick
@given(sites)
def test_everything_can_be_explained(site):
    states, jobs, policy = site
    snapshot = Snapshot(NOW, tuple(states), tuple(jobs))
    waiting = [each.id for each in jobs if each.state == "pending"]
    for name in (*waiting[:3], "n0", "a"):
        _, [found] = explain(name, policy, fleet_of(states), snapshot)
        assert found.because
