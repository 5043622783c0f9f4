"""Work that never ends, and the nodes that `consolidate` frees."""

from dataclasses import replace
from random import Random

import pytest

from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.model.policy import Dated, Loans, Maintenance, Schedule
from tests.support.planning import (
    amount,
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    names,
    nodes,
    planned,
    pool,
    static,
    stuck,
)

DEADLINE = pool("deadline")


def site(states, pools=DEADLINE, consolidate=True, train=None, **infer):
    policy = make_policy(states, pools, {"infer": infer, "train": {"slurm": True} | (train or {})})
    driver = KubernetesSpec(("kube",), "pool", "infer", consolidate=consolidate)
    groups = dict(policy.groups, infer=replace(policy.groups["infer"], driver=driver))
    return replace(policy, groups=groups)


def serving(*counts, **fields):
    """Nodes infer1 and on, each with so many replicas of the four that would fill it."""
    states = nodes(len(counts), "infer", "busy")
    fields = {"cpus": 2, "service": True, "submitted": at(-(10**7))} | fields
    replicas = [
        job(f"{node.name}-{number}", "infer", state="running", runs_on=(node.name,), **fields)
        for node, count in zip(states, counts, strict=True)
        for number in range(count)
    ]
    return [
        n if count else replace(n, state="idle") for n, count in zip(states, counts, strict=True)
    ], replicas


def test_a_wide_job_gets_the_idle_nodes_and_then_the_emptiest_that_serves():
    states, replicas = serving(2, 1, 3)
    states += nodes(5, "train")
    for algorithm in ("deadline", "fair_share"):
        plan = planned(site(states, pool(algorithm)), states, [*replicas, job(1, "train", nodes=6)])
        assert moved(plan) == {"infer2": "train"} and not plan.stuck
        assert plan.moves[0].consolidates and plan.moves[0].drains and not plan.moves[0].evict


def test_nothing_is_consolidated_while_an_idle_node_would_do_or_nobody_waits():
    states, replicas = serving(1, 1, 0)
    policy = site(states, idle_timeout_s=0)
    assert moved(planned(policy, states, [*replicas, job(1, "train")])) == {"infer3": "train"}
    assert moved(planned(policy, states, replicas)) == {"infer3": None}


def test_it_ends_on_the_fewest_nodes_that_hold_the_replicas():
    for seed in range(30):
        counts = [Random(seed * 9 + node).randint(1, 4) for node in range(8)]
        states, replicas = serving(*counts)
        plan = planned(site(states), states, [*replicas, job(1, "train", count=8)])
        assert plan.groups["infer"].target == -(-sum(counts) // 4), counts


def test_with_no_room_nothing_moves_no_node_idles_for_the_job_and_the_plan_says_why():
    states, replicas = serving(3, 3)
    states += nodes(2)
    plan = planned(site(states), states, [*replicas, job(1, "train", nodes=3)])
    assert not plan.moves and not plan.stuck
    assert "no room on the nodes that stay" in plan.notes[0] and "infer2" in plan.notes[0]


def test_without_the_key_nothing_is_fenced_and_a_job_that_needs_the_node_is_stuck():
    states, replicas = serving(1, 1, submitted=at(0))
    states += nodes(2, "train")
    wide = job(1, "train", nodes=3, submitted=at(-(10**6)))
    plan = planned(site(states, consolidate=False), states, [*replicas, wide])
    assert not plan.moves and "infer lacks `consolidate: true`" in stuck(plan)["1"]


def test_a_split_takes_a_node_that_can_be_freed_and_is_stuck_on_one_that_cannot():
    states, replicas = serving(3, 1, 3)
    split = static(infer=1, train="rest")
    plan = planned(site(states, split), states, replicas)
    assert moved(plan) == {"infer2": "train"}
    assert len(plan.deferred) == 1 and "no room" in stuck(plan)[plan.deferred[0].node]
    for keys in ({}, {"requeue": True}):
        plan = planned(site(states, split, consolidate=False, **keys), states, replicas)
        assert not plan.moves and len(plan.stuck) == 2
    timed = site(states, split, consolidate=False, drain_timeout_s=60)
    assert len(planned(timed, states, replicas).moves) == 2


def test_a_drain_is_cancelled_once_its_services_cannot_move():
    states, replicas = serving(1, 1)
    states[0] = replace(states[0], state="draining", to="train")
    work = [*replicas, job(1, "train")]
    assert moved(planned(site(states), states, work)) == {"infer1": "train"}
    states = [replace(node, immovable="pod x doesn't start") for node in states]
    plan = planned(site(states), states, work)
    assert not plan.moves and [move.cause for move in plan.repairs] == ["cancel"]
    assert "pod x doesn't start" in stuck(plan)["1"]


def test_the_one_node_that_a_job_fits_is_freed_though_it_is_the_fullest():
    states, replicas = serving(3, 1, 0)
    states[0] = replace(states[0], features=("ib",))
    plan = planned(site(states), states, [*replicas, job(1, "train", features=("ib",))])
    assert moved(plan) == {"infer1": "train"}


def test_a_service_with_particular_needs_keeps_the_node_that_it_would_move_to():
    states, replicas = serving(1, 1, 2)
    replicas[0] = replace(replicas[0], restarts_on="infer2")
    replicas[1] = replace(replicas[1], restarts_on="infer1")
    plan = planned(site(states), states, [*replicas, job(1, "train", count=3)])
    assert {"infer1", "infer2"} - moved(plan).keys()


def test_what_daemons_take_does_not_move_with_the_first_replica():
    states, replicas = serving(1, 3, cpus=1.75)
    for first in (0, 1):
        replicas[first] = replace(replicas[first], cpus=2.75, overhead_cpus=1)
    assert moved(planned(site(states), states, [*replicas, job(1, "train")])) == {"infer1": "train"}


def test_requeue_alone_still_stops_a_young_service_and_with_consolidate_does_not():
    states, replicas = serving(4, submitted=at(0))
    work = [*replicas, job(1, "train", submitted=at(-3600))]
    [move] = planned(site(states, consolidate=False, requeue=True), states, work).moves
    assert move.evict
    assert not planned(site(states, requeue=True), states, work).moves


def test_an_owner_keeps_its_serving_nodes_and_recalls_a_borrowers_only_with_a_time_limit():
    states, replicas = serving(1, 1)
    work, both = [*replicas, job(1, "train")], frozenset(("infer1", "infer2"))
    assert not planned(site(states, owns=both), states, work).moves
    for recall_s, moves in ((None, 0), (60, 1)):
        train = {"owns": both, "loans": Loans(recall_s=recall_s)}
        plan = planned(site(states, consolidate=False, train=train), states, work)
        assert len(plan.moves) == moves and bool(plan.stuck) != moves


def test_a_retirement_that_nothing_would_empty_is_stuck():
    states, replicas = serving(1, 0)
    fleet = fleet_of(states, infer1={"retire": True})
    plan = planned(site(states, consolidate=False, requeue=True), states, replicas, fleet)
    assert "infer1-0 never ends" in stuck(plan)["infer1"]
    plan = planned(site(states), states, [*replicas, job(1, "train")], fleet)
    assert moved(plan) == {"infer1": None} and not plan.stuck


@pytest.mark.parametrize(("consolidate", "drained"), [(True, {"infer2": "train"}), (False, {})])
def test_a_schedule_drains_a_serving_node_ahead_only_if_its_pods_may_move(consolidate, drained):
    states, replicas = serving(2, 1)
    policy = site(states, consolidate=consolidate)
    groups = site(states, consolidate=consolidate, train={"min": 1}).groups
    soon = Schedule("class", Dated(at(600), at(7200)), policy.pools, groups, prepare_s=3600)
    result = planned(replace(policy, schedules=(soon,)), states, replicas)
    assert moved(result) == drained
    assert all(move.due == at(600) for move in result.moves)
    assert consolidate or "can't be got ready" in result.notes[0]


def test_maintenance_takes_only_a_node_whose_services_can_move():
    states, replicas = serving(3, 1)
    patch = (Maintenance("patch", names(states), (), None, amount("100%")),)
    plan = planned(replace(site(states), maintenance=patch), states, replicas)
    assert [move.node for move in plan.repairs] == ["infer2"] and not plan.stuck
    states[1], replicas = replace(states[1], state="idle", maintained=("patch",)), replicas[:3]
    plan = planned(replace(site(states), maintenance=patch), states, replicas)
    assert [move.node for move in plan.repairs] == ["infer1"]
    plan = planned(replace(site(states, consolidate=False), maintenance=patch), states, replicas)
    assert not plan.repairs and "never end" in stuck(plan)["infer1"]
