"""Demand weighs the time that a move takes. Unless a test says otherwise, that is 15 minutes."""

from dataclasses import replace

import pytest

from reconciler.model.snapshot import MoveTime, Snapshot
from reconciler.planner.explain import explain
from tests.support.planning import (
    NOW,
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    nodes,
    planned,
    pool,
    running,
)

MOVE_S = 900
BUSY = nodes(1, "a", "busy")


def policy_of(states, algorithm="deadline", move_s=MOVE_S, **of_a):
    return make_policy(states, pool(algorithm), {"a": {"move_s": move_s, **of_a}, "b": {}})


def ending_in(seconds, states=BUSY, **fields):
    return running(states, started=at(-36_000), runtime_s=36_000 + seconds, **fields)


def waiting(id=1, group="a", **fields):
    return job(id, group, **{"submitted": NOW} | fields)


@pytest.mark.parametrize("algorithm", ["deadline", "fair_share"])
@pytest.mark.parametrize(
    ("left_s", "idle_in", "moves"),
    [(600, "b", 0), (600, None, 0), (1500, "b", 0), (1500, None, 1), (3000, "b", 1)],
)
def test_a_node_moves_only_if_the_job_gains_more_than_the_move_costs(
    algorithm, left_s, idle_in, moves
):
    states = BUSY + nodes(1, idle_in)
    result = planned(policy_of(states, algorithm), states, [*ending_in(left_s), waiting()])
    assert (len(result.moves), result.stuck) == (moves, ())


def test_a_node_that_frees_soon_excuses_only_the_jobs_that_it_would_start():
    states = BUSY + nodes(4, "b")
    jobs = [*ending_in(600), waiting(count=3, runtime_s=360_000)]
    assert len(planned(policy_of(states), states, jobs).moves) == 2


def test_a_stated_time_beats_a_measured_one_and_that_beats_the_default():
    states, measured = BUSY + nodes(1, "b"), (MoveTime("a", MOVE_S),)

    def moves(move_s, **snapshot):
        policy = policy_of(states, move_s=move_s)
        return len(planned(policy, states, [*ending_in(600), waiting()], **snapshot).moves)

    assert (moves(None), moves(None, move_times=measured)) == (1, 0)
    assert moves(0, move_times=measured) == 1


@pytest.mark.parametrize(
    ("fields", "moves"),
    [
        ({}, 0),
        ({"submitted": at(-MOVE_S)}, 1),
        ({"deadline": at(1700)}, 1),
        ({"submitted": None}, 1),
    ],
)
def test_hope_that_work_ends_before_its_limit_lasts_only_while_the_job_has_time(fields, moves):
    states = BUSY + nodes(1, "b")
    jobs = [*running(BUSY, started=at(-60), runtime_s=7200), waiting(**fields)]
    assert len(planned(policy_of(states), states, jobs).moves) == moves


def test_no_job_waits_for_a_service_or_for_a_node_that_it_does_not_fit():
    states = BUSY + nodes(1, "b", memory_mib=64_000)
    policy = policy_of(states)
    assert planned(policy, states, [*ending_in(60, service=True), waiting()]).moves
    assert planned(policy, states, [*ending_in(60), waiting(memory_mib=50_000)]).moves


@pytest.mark.parametrize(("idle", "sla_s", "moves"), [(2, 86_400, 0), (3, 86_400, 3), (2, 3000, 2)])
def test_a_wide_job_with_time_gets_nodes_only_if_it_can_then_start(idle, sla_s, moves):
    busy = nodes(2, "b", "busy")
    states = busy + nodes(idle)
    jobs = [*ending_in(50_000, busy, submitted=at(-86_000)), waiting(nodes=3)]
    assert len(planned(policy_of(states, sla_s=sla_s), states, jobs).moves) == moves


def test_explain_says_what_the_job_waits_for():
    states = BUSY + nodes(1, "b")
    snapshot = Snapshot(NOW, tuple(states), (*ending_in(400), waiting()))
    _, [answer] = explain("1", policy_of(states), fleet_of(states), snapshot)
    assert answer.summary == "Job 1 waits for a's own nodes."
    assert "make room within 8 min. A move takes 15 min" in answer.because[-1]
    for name, words in (("b1", "Job 1 could use it, but"), ("a", "for 1 once running work ends")):
        _, [answer] = explain(name, policy_of(states), fleet_of(states), snapshot)
        assert words in " ".join(answer.because)


def test_a_wide_job_that_has_waited_long_gets_the_one_node_that_it_lacks():
    states = BUSY + nodes(15, "a", prefix="idle") + nodes(24, "b")
    jobs = [*ending_in(3000), waiting(nodes=16, submitted=at(-36_000))]
    assert len(planned(policy_of(states, move_s=120), states, jobs).moves) == 1


def test_work_with_no_known_start_is_not_counted_on_to_end():
    states = BUSY + nodes(1, "b")
    assert planned(policy_of(states), states, [*running(BUSY, runtime_s=600), waiting()]).moves


@pytest.mark.parametrize(("large_waited_s", "winner"), [(3600, "a"), (60_000, "b")])
def test_in_a_crowd_small_jobs_pass_a_large_one_that_is_not_far_more_urgent(large_waited_s, winner):
    busy = nodes(19, "c", "busy")
    states = busy + nodes(1)
    jobs = [*ending_in(50_000, busy, submitted=at(-80_000)), waiting(count=8, cpus=1)]
    jobs.append(waiting(2, "b", submitted=at(-large_waited_s)))
    policy = make_policy(states, pool("deadline"), ("a", "b", "c"))
    assert moved(planned(policy, states, jobs)) == {"spare1": winner}


@pytest.mark.parametrize(
    ("tenants", "sla_s", "drains"), [(1, 50_000, 1), (2, 50_000, 0), (2, 600, 1)]
)
def test_a_shared_node_is_drained_only_for_far_more_urgent_work(tenants, sla_s, drains):
    states = nodes(1, "b", "busy")
    [work] = running(states, submitted=NOW, cpus=8 // tenants)
    jobs = [*(replace(work, id=f"on-{n}") for n in range(tenants)), waiting()]
    policy = policy_of(states, sla_s=sla_s)
    b = policy.groups["b"]
    patient = replace(b, driver=replace(b.driver, hooks=type(b.driver.hooks)(drain="pause")))
    policy = replace(policy, groups=policy.groups | {"b": patient})
    assert len(planned(policy, states, jobs).moves) == drains
