from dataclasses import replace

import pytest

from reconciler.model.policy import Guards, Placement, Region
from reconciler.model.snapshot import LicenseUse, Problem
from tests.support.planning import (
    applied,
    at,
    job,
    make_policy,
    moved,
    names,
    nodes,
    planned,
    pool,
    routes,
    running,
    targets,
)

ABC = ("a", "b", "c")
HALVES = {"d": pool("deadline", "50%"), "f": pool("fair_share", "50%")}
LATE = {"deadline": at(86_400)}


def deadline(states, jobs, groups=("a", "b"), snapshot=None, **fields):
    policy = make_policy(states, pool("deadline"), groups, **fields)
    return planned(policy, states, jobs, **snapshot or {})


def test_a_starved_group_takes_only_the_idle_nodes_that_its_jobs_need():
    result = deadline(nodes(6, "a"), [job(1, "b", count=5, cpus=4)])
    assert targets(result) == {"a": 3, "b": 3}
    assert result.groups["b"].waiting == 5
    assert result.moves[0].reason == "main: job 1 must start within 24 h"


def test_with_no_demand_every_node_stays():
    assert deadline(nodes(3, "a") + nodes(2), []).moves == ()


def test_blocked_jobs_pull_nothing():
    assert deadline(nodes(3, "a"), [job(1, "b", state="blocked", count=9)]).moves == ()


def test_jobs_are_served_by_latest_start_and_then_by_submission():
    spare = nodes(1)
    soon, long = job(1, "a", deadline=at(600)), job(2, "b", deadline=at(900), runtime_s=500)
    assert moved(deadline(spare, [soon, long])) == {"spare1": "b"}
    old = job(3, "b", deadline=at(600), submitted=at(-50))
    assert moved(deadline(spare, [soon, old])) == {"spare1": "b"}


def test_a_job_with_no_deadline_is_due_at_its_submission_plus_the_sla():
    jobs = [job(1, "a", submitted=at(-3000)), job(2, "b")]
    groups = {"a": {"sla_s": 7200}, "b": {"sla_s": 3600}}
    assert moved(deadline(nodes(1), jobs, groups)) == {"spare1": "b"}


def test_room_on_a_groups_own_nodes_is_used_first():
    own = nodes(1, "b", "busy")
    states = own + nodes(1, "b", prefix="idle") + nodes(4, "a")
    jobs = [*running(own, cpus=4), job(1, "b", count=4, cpus=4)]
    assert routes(deadline(states, jobs).moves) == {("a", "b"): 1}


@pytest.mark.parametrize(
    ("asks", "nodes_needed"),
    [
        ({"cpus": 1}, 1),
        ({"cpus": 1, "memory_mib": 16_000}, 4),
        ({"cpus": 1, "exclusive": True}, 8),
        ({"cpus": 1, "concurrent": 3}, 3),
    ],
)
def test_resources_decide_how_many_tasks_share_a_node(asks, nodes_needed):
    assert len(deadline(nodes(10), [job(1, "b", count=8, **asks)]).moves) == nodes_needed


def test_target_load_leaves_headroom_but_an_empty_node_takes_any_task():
    half = Placement(target_load=0.5)
    assert len(deadline(nodes(9), [job(1, "b", count=8, cpus=2)], placement=half).moves) == 4
    assert len(deadline(nodes(9), [job(1, "b", count=2)], placement=half).moves) == 2


def test_a_wide_job_gets_distinct_nodes_however_small_its_tasks():
    result = deadline(nodes(5, "a") + nodes(1, "b"), [job(1, "b", nodes=4, cpus=1)])
    assert targets(result) == {"a": 2, "b": 4}


@pytest.mark.parametrize(
    ("pools", "user", "overtaken", "taken"),
    [
        (pool("deadline"), "other", False, 0),
        (HALVES, "wide", False, 0),
        (HALVES, "other", False, 2),
        (HALVES, "other", True, 0),
    ],
)
def test_a_wide_job_keeps_its_gathered_nodes_but_for_other_users_fair_share(
    pools, user, overtaken, taken
):
    busy = nodes(4, "a", "busy")
    states = busy + nodes(4, "b")
    work = running(busy, user="third", submitted=at(-19_000 if overtaken else -21_000))
    jobs = [*work, job(1, "b", user="wide", nodes=5, submitted=at(-20_000))]
    jobs.append(job(2, "a", user=user, count=9))
    assert len(planned(make_policy(states, pools), states, jobs).moves) == taken


def test_only_one_wide_job_at_a_time_gathers_nodes():
    busy = nodes(4, "c", "busy")
    states = busy + nodes(2, "a") + nodes(1)
    jobs = [*running(busy), job(1, "a", nodes=5), job(2, "b", nodes=4)]
    assert moved(planned(make_policy(states, HALVES, ABC), states, jobs)) == {"spare1": "a"}


@pytest.mark.parametrize(("due", "own_work_s", "lent"), [(500, 0, 2), (500, 900, 0), (-1, 0, 0)])
def test_a_wide_job_counts_on_its_groups_busy_nodes_while_that_keeps_it_on_time(
    due, own_work_s, lent
):
    busy = nodes(3, "b", "busy")
    wide = job(1, "b", nodes=4, deadline=at(due))
    jobs = [*running(busy, runtime_s=own_work_s), wide, job(2, "a", count=9)]
    assert len(deadline(busy + nodes(3, "b", prefix="idle"), jobs).moves) == lent


@pytest.mark.parametrize(("narrow_due", "lent"), [(599, 2), (601, 0)])
def test_an_overdue_wide_job_idles_no_more_nodes_than_it_must_in_a_backlog(narrow_due, lent):
    busy = nodes(3, "b", "busy")
    wide = job(1, "b", nodes=4, deadline=at(-600))
    jobs = [*running(busy), wide, job(2, "a", count=9, deadline=at(narrow_due))]
    assert len(deadline(busy + nodes(3, "b", prefix="idle"), jobs).moves) == lent


@pytest.mark.parametrize(("least", "destinations"), [(0, {"b"}), (1, set())])
def test_a_second_wide_job_takes_nothing_when_a_min_would_leave_it_short(least, destinations):
    busy = nodes(6, "a", "busy")
    states = busy + nodes(3, "c")
    jobs = [*running(busy), job(1, "a", nodes=5, deadline=at(600)), job(2, "b", nodes=3)]
    policy = make_policy(states, HALVES, {"a": {}, "b": {}, "c": {"min": least}})
    result = planned(policy, states, jobs)
    assert {to for to in moved(result).values() if to != "a"} == destinations


@pytest.mark.parametrize(("arrived", "taken"), [(-10, 0), (-600, 1)])
def test_nodes_that_have_just_completed_a_wide_job_protect_its_others(arrived, taken):
    states = nodes(2, "b") + nodes(2, "b", prefix="new", since=at(arrived))
    jobs = [job(1, "b", nodes=4), job(2, "a", deadline=at(600))]
    assert len(deadline(states, jobs).moves) == taken


@pytest.mark.parametrize(
    ("waited", "running_due", "drained"), [(0, 7000, 0), (0, 7200, 2), (36_000, 3660, 2)]
)
def test_a_wide_job_with_time_to_spare_drains_only_far_less_urgent_work(
    waited, running_due, drained
):
    busy = nodes(4, "a", "busy")
    wide = job(1, "b", nodes=2, submitted=at(-waited), deadline=at(3600))
    assert len(deadline(busy, [*running(busy, deadline=at(running_due)), wide]).moves) == drained


@pytest.mark.parametrize(("slurm", "sizes"), [(False, {"a": 4, "b": 0}), (True, {"a": 2, "b": 2})])
def test_of_two_jobs_as_wide_as_the_fleet_one_starts_unless_slurm_would_hold_the_other(
    slurm, sizes
):
    states = nodes(2, "a") + nodes(2, "b")
    policy = make_policy(states, pool("deadline"), {"a": {"slurm": slurm}, "b": {"slurm": slurm}})
    jobs = [job(1, "a", nodes=4), job(2, "b", nodes=4)]
    assert targets(planned(policy, states, jobs)) == sizes


@pytest.mark.parametrize("state", ["idle", "busy"])
def test_a_job_that_another_groups_min_keeps_from_starting_takes_no_node(state):
    states = nodes(1, "a") + nodes(19, "b", state)
    policy = make_policy(states, pool("deadline"), {"a": {}, "b": {"min": 1}})
    assert planned(policy, states, [job(1, "a", nodes=20, deadline=at(-60))]).moves == ()


def test_a_job_that_could_never_run_pulls_nothing_and_is_stuck():
    result = deadline(nodes(3, "a"), [job(7, "b", nodes=4), job(8, "b", gpus=1)])
    assert result.moves == ()
    assert ([each.subject for each in result.stuck], result.notes) == (["7", "8"], ())


def test_a_job_in_two_groups_counts_once():
    assert deadline(nodes(1, "a") + nodes(2), [job(1, "b", also_in=("a",))]).moves == ()


def test_demand_takes_spare_nodes_and_then_those_that_nobody_waits_for():
    states = nodes(2, "a") + nodes(1, "c") + nodes(1)
    jobs = [job(1, "b", count=2, deadline=at(0)), job(2, "a")]
    assert moved(deadline(states, jobs, ABC)) == {"spare1": "b", "c1": "b"}


def test_a_group_never_gives_up_a_node_only_to_get_another():
    states = nodes(3, "a") + nodes(3, "c")
    jobs = [job(1, "b", count=2, deadline=at(0)), job(2, "a", count=3), job(3, "c", **LATE)]
    assert routes(deadline(states, jobs, ABC).moves) == {("c", "b"): 2}


@pytest.mark.parametrize(("busy", "drained"), [(17, 0), (18, 0), (19, 2), (20, 3)])
def test_busy_nodes_are_drained_only_above_90_percent_and_only_as_needed(busy, drained):
    working = nodes(busy, "a", "busy")
    idle = min(20 - busy, 1)
    states = working + nodes(idle) + nodes(20 - busy - idle, "c", since=at(0))
    jobs = [*running(working, **LATE), job(1, "b", count=3, deadline=at(600))]
    assert sum(move.busy for move in deadline(states, jobs, ABC).moves) == drained


def test_load_is_measured_over_the_nodes_that_the_job_could_use():
    gpu = nodes(2, "a", "busy", prefix="gpu", gpus=4)
    jobs = [*running(gpu, **LATE), job(1, "b", gpus=1, deadline=at(0))]
    assert moved(deadline(gpu + nodes(20, "a"), jobs)) == {"gpu1": "b"}


@pytest.mark.parametrize(("earlier", "drains"), [(59, 0), (60, 1)])
def test_running_work_gives_way_only_to_work_due_a_minute_earlier(earlier, drains):
    states = nodes(2, "a", "busy")
    jobs = [*running(states, deadline=at(1000)), job(1, "b", deadline=at(1000 - earlier))]
    assert len(deadline(states, jobs).moves) == drains


def test_the_latest_deadline_is_drained_first_and_requeued_only_by_choice():
    states = nodes(3, "a", "busy")
    work = [
        running([node], deadline=at(due))[0]
        for node, due in zip(states, (7e3, 9e3, 8e3), strict=True)
    ]
    jobs = [*work, job(1, "b", deadline=at(0))]
    [gentle] = deadline(states, jobs).moves
    assert (gentle.node, gentle.drains, gentle.evict) == ("a2", True, False)
    assert deadline(states, jobs, {"a": {"requeue": True}, "b": {}}).moves[0].evict


def test_a_later_job_drains_no_node_that_an_earlier_one_waits_for():
    states = nodes(4, "a", "busy")
    jobs = [*running(states, **LATE), job(1, "a", count=3, deadline=at(0))]
    assert len(deadline(states, [*jobs, job(2, "b", count=4, deadline=at(100))]).moves) == 1


def test_a_draining_node_is_supply_and_its_drain_ends_with_the_need():
    states = nodes(4, "a", "busy")
    work = running(states, **LATE)
    states[3] = replace(states[3], state="draining", to="b")
    [move] = deadline(states, [*work, job(1, "b", deadline=at(0))]).moves
    assert (move.node, move.started) == ("a4", True)
    result = deadline(states, work)
    assert (result.moves, [move.cause for move in result.repairs]) == ((), ["cancel"])


def test_a_node_handed_over_while_busy_is_supply_but_not_free_room():
    old, handed = nodes(20, "a", "busy"), nodes(1, "b", "busy")
    work = [*running(old, **LATE), replace(running(handed, cpus=1, **LATE)[0], group="a")]
    jobs = [*work, job(1, "b", cpus=1, deadline=at(0))]
    assert deadline(old + handed, jobs).moves == ()
    assert moved(deadline(old + handed + nodes(1), jobs)) == {"spare1": "b"}


def test_demand_leaves_a_node_that_has_just_arrived():
    states = nodes(1, "a", since=at(-99)) + nodes(1, "a", prefix="old", since=at(-100))
    result = deadline(states, [job(1, "b", count=2)], guards=Guards(min_stay=100))
    assert moved(result) == {"old1": "b"}


def test_demand_is_exempt_from_max_change():
    result = deadline(nodes(4, "a"), [job(1, "b", count=4)], guards=Guards())
    assert (len(result.moves), result.refusals) == (4, ())


def test_demand_is_no_cover_for_an_edit_that_empties_a_group():
    groups = {"a": {"max": 0}, "b": {}}
    result = deadline(nodes(4, "a"), [job(1, "b", count=4)], groups, guards=Guards())
    assert [refusal.guard for refusal in result.refusals] == ["max_change"]


def test_min_and_max_win_over_demand():
    jobs = [job(1, "b", count=9)]
    assert targets(deadline(nodes(6, "a"), jobs, {"a": {"min": 2}, "b": {}})) == {"a": 2, "b": 4}
    states = nodes(6, "a") + nodes(1, "b", "held")
    assert targets(deadline(states, jobs, {"a": {}, "b": {"max": 3}})) == {"a": 4, "b": 2}


def test_a_group_at_its_min_swaps_the_node_that_another_needs():
    states = nodes(1, "a", gpus=1) + nodes(1)
    result = deadline(states, [job(1, "b", gpus=1)], {"a": {"min": 1}, "b": {}})
    assert moved(result) == {"a1": "b", "spare1": "a"}


def test_a_group_at_its_max_swaps_an_idle_node_for_one_that_fits():
    states = nodes(1, "b") + nodes(1, gpus=1)
    result = deadline(states, [job(1, "b", gpus=1)], {"a": {}, "b": {"max": 1}})
    assert moved(result) == {"b1": None, "spare1": "b"}


def test_demand_never_takes_the_last_node_that_a_waiting_job_fits_on():
    states = nodes(2, "a", prefix="fast", features=("avx512",)) + nodes(1, "a")
    jobs = [job(1, "b", count=9, deadline=at(0)), job(2, "a", features=("avx512|sve",))]
    result = deadline(states, jobs, placement=Placement("first_fit"))
    assert moved(result) == {"a1": "b", "fast1": "b"}


def test_scarce_nodes_go_last_and_first_to_the_work_that_needs_them():
    states = nodes(2, prefix="accel", gpus=4, gpu_types=("a100",)) + nodes(2, "c")
    assert moved(deadline(states, [job(1, "a", count=2)], ABC)) == {"c1": "a", "c2": "a"}
    jobs = [job(1, "a", count=9, deadline=at(0)), job(2, "b", gpus=4, gpu_type="a100")]
    assert targets(deadline(states, jobs, ABC)) == {"a": 3, "b": 1, "c": 0}


def test_idle_timeout_makes_unneeded_nodes_spare_down_to_min():
    states = nodes(4, "a", idle_since=at(-600)) + nodes(1, "a", prefix="new", idle_since=at(-599))
    groups = {"a": {"idle_timeout_s": 600}, "b": {}}
    assert routes(deadline(states, [job(1, "a")], groups).moves) == {("a", None): 3}
    groups["a"]["min"] = 3
    assert targets(deadline(states, [], groups))["a"] == 3


def test_regions_are_filled_in_order_of_preference_within_their_budgets():
    eu, us = nodes(5, prefix="eu"), nodes(5, prefix="us")
    regions = {"eu": Region("eu", names(eu)), "us": Region("us", names(us), 5, {"b": 2})}
    groups = {"a": {}, "b": {"regions": ("us", "eu")}}
    result = deadline(eu + us, [job(1, "b", count=3)], groups, regions=regions)
    assert result.groups["b"].regions == {"eu": 1, "us": 2}
    result = deadline(eu + us, [job(1, "b", count=3, regions=("us",))], groups, regions=regions)
    assert result.groups["b"].regions == {"eu": 0, "us": 2}


def test_licences_count_running_held_and_outside_seats():
    busy = nodes(1, "b", "busy")
    states = busy + nodes(1, "b", "held", prefix="down") + nodes(9)
    jobs = [*running(busy, licenses=("nuke",)), job(1, "b", count=9, licenses=("nuke",))]
    uses = {"licenses": (LicenseUse("nuke", 2),)}
    assert len(deadline(states, jobs, snapshot=uses, licenses={"nuke": 6}).moves) == 2


def test_an_unread_queue_is_not_an_empty_one():
    states = nodes(3, "a") + nodes(1, "a", "draining", prefix="leaving", to="b")
    unread = {"problems": (Problem("timed out", unread_demand=("a",)),)}
    result = deadline(states, [job(1, "b", count=3)], snapshot=unread)
    assert (result.moves, result.repairs) == ((), ())
    assert [move.node for move in result.deferred] == ["leaving1"]


def test_the_plan_after_an_apply_is_empty_even_without_min_stay():
    states = nodes(5, "a") + nodes(2)
    jobs = [job(1, "b", count=3), job(2, "c", nodes=2), job(3, "a", count=9, **LATE)]
    after = applied(states, deadline(states, jobs, ABC))
    assert deadline(after, jobs, ABC, guards=Guards(min_stay=None)).moves == ()


@pytest.mark.parametrize(("width", "drained"), [(4, 4), (5, 0)])
def test_a_wide_job_drains_all_that_it_lacks_or_nothing(width, drained):
    """Part of it would go to a job that can start, and be drained again."""
    later, earlier = nodes(4, "b", "busy"), nodes(6, "c", "busy")
    jobs = [*running(later, **LATE), *running(earlier, deadline=at(-600))]
    wide = job(1, "a", nodes=width, deadline=at(-60))
    assert len(deadline(later + earlier, [*jobs, wide], ABC).moves) == drained


@pytest.mark.parametrize(("keeps", "waiting"), [({"min": 1}, []), ({}, [job(2, "b", **LATE)])])
@pytest.mark.parametrize("slurm", [False, True])
def test_a_wide_job_drains_nothing_when_another_group_keeps_its_last_node(keeps, waiting, slurm):
    later, earlier = nodes(4, "b", "busy"), nodes(6, "c", "busy")
    jobs = [*running(later, **LATE), *running(earlier, deadline=at(-600)), *waiting]
    wide = job(1, "a", nodes=4, deadline=at(-60))
    kind = {"slurm": slurm, "min": 0}
    groups = {"a": kind, "b": kind | keeps, "c": kind}
    assert deadline(later + earlier, [*jobs, wide], groups).moves == ()


@pytest.mark.parametrize(("due", "requeued"), [(0, True), (9000, False)])
def test_a_job_that_counts_on_a_drain_requeues_only_less_urgent_work(due, requeued):
    states = nodes(1, "a", "draining", to="b")
    jobs = [*running(states, deadline=at(600)), job(1, "b", deadline=at(due))]
    [move] = deadline(states, jobs, {"a": {"requeue": True}, "b": {}}).moves
    assert move.evict == requeued


def test_asking_for_more_time_wins_no_nodes():
    owner = nodes(2, "a", "busy")
    jobs = [*running(owner, submitted=at(-60)), job(1, "b", count=2, runtime_s=2 * 86_400)]
    assert deadline(owner, jobs, {"a": {"sla_s": 60}, "b": {}}).moves == ()
    jobs = [job(1, "a", submitted=at(-1)), job(2, "b", runtime_s=3600)]
    assert moved(deadline(nodes(1), jobs)) == {"spare1": "a"}


def test_work_is_requeued_only_where_that_frees_the_node_and_those_nodes_go_first():
    states = nodes(1, "a", "busy", awaited="job 9 of u7") + nodes(1, "a", "busy", "z")
    groups = {"a": {"requeue": True}, "b": {}}

    def moves(count):
        jobs = [*running(states, **LATE), job(1, "b", count=count, deadline=at(0))]
        return deadline(states, jobs, groups).moves

    assert [(move.node, move.evict) for move in moves(1)] == [("z1", True)]
    assert [(move.node, move.evict) for move in moves(2)] == [("a1", False), ("z1", True)]
    assert "job 9 of u7" in moves(2)[0].reason
