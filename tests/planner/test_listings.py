"""Slurm holds a job for good once its partition lists too few nodes for it."""

from dataclasses import replace
from itertools import combinations
from random import Random

import pytest

from reconciler.model.snapshot import NodeState, Resource
from tests.support.planning import (
    PARTITIONS,
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    nodes,
    planned,
    pool,
    static,
)

SHARD = (Resource("shard", 1),)
SPECIAL = nodes(2, "a", features=("big", "ib0"), gpus=1, resources=SHARD)
PLAIN = nodes(1, "a", "busy", "x", features=("ib1",)) + nodes(1, "a", "busy", "y")
ASKS = [
    {"features": ("big",)},
    {"gpus": 1},
    {"resources": SHARD},
    {"features": ("[ib0|ib1]",)},
    {"features": ("big*2",)},
    {"features": ("(big&ib0)|none",)},
    {"not_on": ("x1", "y1")},
    {"including": ("a1", "a2")},
    {"only_on": ("a1", "a2")},
    {"gpus": 1, "group": "b", "also_in": ("a",)},
]


def plan_for(pools, states, jobs, groups=PARTITIONS, **fields):
    return planned(make_policy(states, pools, groups), states, jobs, **fields)


@pytest.mark.parametrize("asks", ASKS)
@pytest.mark.parametrize(
    "state", [{}, {"state": "blocked"}, {"state": "running", "requeueable": True}]
)
def test_a_split_moves_another_node_or_else_waits_whatever_the_job_asks_for(asks, state):
    jobs = [replace(job(7, "a", nodes=2), **asks | state)]
    assert moved(plan_for(static(a=3, b=1), SPECIAL + PLAIN, jobs)) == {"y1": "b"}
    result = plan_for(static(b=4), SPECIAL + PLAIN, jobs)
    assert (moved(result).keys(), result.stuck) == ({"x1", "y1"}, ())
    assert ["job 7" in move.reason for move in result.deferred] == [True, True]


@pytest.mark.parametrize("asks", ASKS[:-1])
def test_demand_takes_only_what_the_job_can_do_without(asks):
    states = SPECIAL + [replace(node, state="idle") for node in PLAIN]
    jobs = [job(7, "a", nodes=2, **asks), job(8, "b", count=4, deadline=at(0))]
    assert moved(plan_for(pool("deadline"), states, jobs)).keys() == {"x1", "y1"}


def test_a_retirement_and_a_node_that_may_not_stay_wait_too():
    jobs, fleet = [job(7, "a", nodes=2, gpus=1)], fleet_of(SPECIAL, a1={"retire": True})
    groups = {"a": {"slurm": True, "nodes": {"a1"}}}
    result = plan_for(static(a="rest"), SPECIAL, jobs, groups, fleet=fleet)
    assert (result.moves, {move.node for move in result.deferred}) == ((), {"a1", "a2"})


def test_a_node_that_is_lent_or_removed_strands_nothing():
    states = [replace(SPECIAL[0], removed=True), SPECIAL[1], *PLAIN]
    result = plan_for(static(a=2, render=1), states, [job(7, "a", nodes=4)])
    assert moved(result) == {"a1": None, "a2": "render"}


def test_of_two_that_leave_the_needed_node_is_the_one_that_is_lent():
    states = SPECIAL[:1] + nodes(1, "a", prefix="z")
    result = plan_for(static(b=1, render=1), states, [job(7, "a", gpus=1)])
    assert moved(result) == {"a1": "render", "z1": "b"}


@pytest.mark.parametrize(
    "other", [{"state": "held"}, {"group": None, "state": "held", "listed_in": ("a",)}]
)
def test_a_held_node_that_is_listed_lets_another_go(other):
    states = [SPECIAL[0], replace(SPECIAL[1], **other)]
    assert moved(plan_for(static(b="100%"), states, [job(7, "a", gpus=1)])) == {"a1": "b"}


@pytest.mark.parametrize("onward", [static(b=1), static(b=0)])
def test_a_lent_node_goes_on_to_no_partition_and_not_to_spare_while_it_is_needed(onward):
    result = plan_for(onward, nodes(1, "render", listed_in=("a",)), [job(7, "a")])
    assert (result.moves, len(result.deferred)) == ((), 1)


def test_a_job_in_two_partitions_needs_only_one():
    jobs = [job(7, "a", also_in=("b",))]
    assert moved(plan_for(static(b=2), nodes(1, "a") + nodes(1, "b"), jobs)) == {"a1": "b"}


@pytest.mark.parametrize(
    ("split", "notes"),
    [
        (static(a=1, b=3), ["a will refuse jobs that span more than 1 node, or that ask for"]),
        (static(b=4), ["a will refuse every job"]),
        (static(a=1, render=3), []),
    ],
)
def test_a_note_says_which_jobs_a_smaller_partition_will_refuse(split, notes):
    result = plan_for(split, SPECIAL + PLAIN, [], refuses_wide=("a", "b"))
    assert all(part in note for part, note in zip(notes, result.notes, strict=True))


def can_run(task, states):
    def suits(chosen):
        has = [set(node.features) for node in chosen]
        return {
            (): True,
            ("p",): all("p" in each for each in has),
            ("[p|q]",): bool(set.intersection(*has)),
            ("p*2",): sum("p" in each for each in has) >= 2,
        }[task.features]

    return any(map(suits, combinations(states, task.nodes)))


def test_no_plan_strands_a_job_on_random_sites():
    for seed in range(300):
        dice, states = Random(seed), []
        for number in range(7):
            group, features = (
                dice.choice([*PARTITIONS]),
                tuple(dice.sample("pq", dice.randint(0, 2))),
            )
            listed = (dice.choice("ab"),) if group == "render" else ()
            state = dice.choice(("idle", "idle", "busy"))
            states.append(
                NodeState(f"n{number}", state, group, 8, features=features, listed_in=listed)
            )
        forms = [(), (), ("p",), ("[p|q]",), ("p*2",)]
        jobs = [
            job(
                n,
                dice.choice([*PARTITIONS]),
                nodes=dice.randint(1, 3),
                features=dice.choice(forms),
                deadline=at(99 * n),
            )
            for n in range(5)
        ]
        split = static(**{group: dice.randint(0, 2) for group in PARTITIONS})
        pools = dice.choice([split, pool("deadline"), pool("weighted"), pool("fair_share")])
        going = moved(plan_for(pools, states, jobs))
        for task in (task for task in jobs if task.group != "render"):
            before = [node for node in states if task.group in (node.group, *node.listed_in)]
            after = [n for n in before if going.get(n.name, "render") in (task.group, "render")]
            assert can_run(task, after) or not can_run(task, before), seed
