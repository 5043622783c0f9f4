from dataclasses import replace

import pytest

from reconciler.model.policy import Dated, Guards, Schedule
from reconciler.model.run import Run
from reconciler.model.snapshot import Bar, Stuck
from reconciler.model.specs import PluginRef
from tests.support.planning import (
    BACKOFF,
    NOW,
    PARTITIONS,
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    nodes,
    planned,
    pool,
    running,
    static,
    stuck,
)

DEADLINE = pool("deadline")


def plan_for(pools, states, groups=("a", "b"), jobs=(), guards=None, **fields):
    policy = make_policy(states, pools, groups, **{"guards": guards} if guards else {})
    return planned(policy, states, jobs, **fields)


@pytest.mark.parametrize(
    ("pools", "b"), [(static(b=5), {}), (static(a="rest"), {"min": 5}), (DEADLINE, {"min": 5})]
)
def test_a_split_or_a_min_that_cannot_be_met_is_stuck_and_no_note(pools, b):
    result = plan_for(pools, nodes(4, "b"), {"a": {}, "b": b})
    assert (list(stuck(result)), result.notes, Run(result).status) == (["b"], (), "stuck")


@pytest.mark.parametrize(
    ("pools", "b", "why"),
    [
        (static(a="100%"), {}, "gives b no nodes"),
        (static(a="100%", b="rest"), {}, "gives b no nodes"),
        (DEADLINE, {"max": 0}, "over its max of 0"),
        (DEADLINE, {"nodes": {"a1"}}, "no longer admits it"),
    ],
)
def test_a_held_member_that_its_group_should_not_have_is_stuck(pools, b, why):
    states = nodes(3, "a") + nodes(1, "b", "held", reason="bad DIMM")
    [(node, reason)] = stuck(plan_for(pools, states, {"a": {}, "b": b})).items()
    assert node == "b1" and why in reason and "bad DIMM" in reason


@pytest.mark.parametrize("pools", [static(a="90%", b="10%"), static(a=3, b="rest"), DEADLINE])
def test_a_colleagues_drain_that_the_shares_absorb_is_not_stuck(pools):
    assert Run(plan_for(pools, nodes(3, "a") + nodes(1, "b", "held"))).status == "converged"


def test_what_the_cluster_shows_to_be_stuck_is_not_said_twice():
    seen = (Stuck("b1", "another fleet has fenced it"),)
    assert plan_for(static(a="100%"), nodes(1, "b", "held"), stuck=seen).stuck == seen


@pytest.mark.parametrize(
    ("bar", "fields", "status"),
    [
        ("power saving", {}, "stuck"),
        (
            None,
            {"fleet": fleet_of(nodes(1, "a"), a1={"may_be_held": "a vault is locked"})},
            "stuck",
        ),
        (BACKOFF, {}, "waiting"),
        (None, {"only": ()}, "waiting"),
        (None, {"guards": Guards(per_hour=0, max_change=None)}, "waiting"),
    ],
)
def test_a_deferred_move_is_stuck_only_if_its_obstacle_lasts(bar, fields, status):
    states = nodes(
        1, "a", barred=(Bar("b", bar, at(300) if bar == BACKOFF else None),) if bar else ()
    )
    assert Run(plan_for(static(b=1), states, **fields)).status == status


def test_a_job_as_wide_as_the_fleet_is_stuck_behind_another_groups_min():
    states, groups = nodes(1, "a") + nodes(3, "b"), {"a": {"min": 1}, "b": {}}
    assert "can get 3" in stuck(plan_for(DEADLINE, states, groups, [job(7, "b", nodes=4)]))["7"]


@pytest.mark.parametrize("state", ["busy", "held", "unknown"])
def test_a_job_whose_nodes_are_busy_or_away_is_not_stuck(state):
    gpu = nodes(1, "a", state, gpus=1)
    assert not plan_for(DEADLINE, gpu + nodes(1), jobs=[*running(gpu), job(7, "b", gpus=1)]).stuck


def test_a_job_that_a_later_schedule_has_room_for_is_not_stuck():
    states = nodes(2, "a")
    day, night = (make_policy(states, DEADLINE, {"a": {}, "b": b}) for b in ({"max": 0}, {}))
    for opens, expected in ((3600, []), (-3600, ["7"])):
        window = Schedule("night", Dated(at(opens), at(opens + 60)), night.pools, night.groups)
        result = planned(replace(day, schedules=(window,)), states, [job(7, "b")])
        assert list(stuck(result)) == expected


@pytest.mark.parametrize(("other", "expected"), [("b", ["1", "2"]), ("render", [])])
def test_two_jobs_as_wide_as_the_fleet_are_stuck_only_between_partitions(other, expected):
    states, jobs = nodes(2, "a") + nodes(2, other), [job(1, "a", nodes=4), job(2, other, nodes=4)]
    result = plan_for(DEADLINE, states, PARTITIONS, jobs)
    assert (list(stuck(result)), bool(result.moves)) == (expected, not expected)


@pytest.mark.parametrize(
    ("state", "jobs", "found"), [("idle", 23, 1), ("idle", 0, 0), ("busy", 9, 0)]
)
def test_a_plugin_that_answers_nothing_beside_idle_nodes_and_waiting_jobs_is_stuck(
    state, jobs, found
):
    mine = pool("mine", decide=lambda _: {}, plugin=PluginRef("mine", None))
    result = plan_for(mine, nodes(3, "a", state), jobs=[job(n, "b") for n in range(jobs)])
    reason = "mine gives no group a node, with 23 jobs waiting and 3 idle nodes."
    assert result.stuck == (Stuck("main", reason),) * found


@pytest.mark.parametrize(("state", "frozen"), [("held", None), ("idle", "root: upgrade")])
def test_a_conflict_that_may_not_be_closed_is_stuck(state, frozen):
    states = nodes(1, "b", state, conflict="a can give it work")
    result = plan_for(static(b="100%"), states, frozen=frozen)
    assert "a can give it work" in stuck(result)["b1"] and not result.repairs


@pytest.mark.parametrize(("since", "found"), [(None, ["pod"]), (NOW, [])])
def test_a_pod_that_is_unschedulable_beside_an_idle_member_gets_no_more_nodes(since, found):
    states = nodes(1, "b", since=since) + nodes(2, "a")
    result = plan_for(DEADLINE, states, jobs=[job("pod", "b", unschedulable=True)])
    assert (list(stuck(result)), result.moves, result.notes) == (found, (), ())


@pytest.mark.parametrize("how", [{"conflict": "a can give it work"}, {"also_in": ("a",)}])
@pytest.mark.parametrize("split", [static(b="100%"), static(a="100%")])
@pytest.mark.parametrize(
    ("barred", "fields"),
    [
        ((), {"only": ()}),
        ((), {"guards": Guards(per_hour=0, max_change=None, max_unknown=None)}),
        ((), {"guards": Guards()}),
        ((Bar("a", "power saving"),), {}),
    ],
)
def test_a_conflict_is_closed_past_every_guard_even_if_its_move_waits(how, split, barred, fields):
    states = nodes(1, "b", "busy", barred=barred, **how) + nodes(3, state="unknown")
    result = plan_for(split, states, **fields)
    [closing] = (*result.moves, *result.repairs)
    assert (closing.node, closing.destination, closing.cause) == ("b1", "b", "conflict")


def test_a_whole_shift_that_opts_out_leaves_by_hand_and_past_max_change():
    states = nodes(4, "a", removed=True, reason="opted out")
    result = plan_for(static(a="100%"), states, guards=Guards())
    assert [(move.cause, move.reason) for move in result.moves] == [("manual", "opted out")] * 4


def test_a_removal_yields_to_a_hold():
    states = nodes(1, "a", removed=True)
    result = plan_for(static(a="100%"), states, fleet=fleet_of(states, a1={"hold": True}))
    assert (moved(result), list(stuck(result))) == ({}, ["a1"])
