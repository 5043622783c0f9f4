import subprocess
import sys
from dataclasses import replace

import pytest

from reconciler.model.policy import Bound, Placement, Region
from reconciler.model.snapshot import Bar, Stuck
from tests.support.planning import (
    at,
    fleet_of,
    job,
    make_policy,
    moved,
    names,
    nodes,
    planned,
    routes,
    running,
    static,
    targets,
)
from tests.support.site import ROOT

ABC = ("a", "b", "c")
HALVES = static(a="50%", b="50%")


def split(pools, states, groups=("a", "b"), jobs=(), fleet=None, **fields):
    return planned(make_policy(states, pools, groups, **fields), states, jobs, fleet)


@pytest.mark.parametrize(
    ("pool", "expected", "spare"),
    [
        (static(a="34%", b="33%", c="33%"), (4, 3, 3), 0),
        (static(a=2, b="50%", c="rest"), (2, 5, 3), 0),
        (static(a="26%", b="26%"), (3, 2, 0), 5),
        (static("50%", a="40%", b="rest"), (2, 3, 0), 5),
        (static(4, a="50%", c="50%"), (2, 0, 2), 6),
    ],
)
def test_shares_and_splits_round_by_largest_remainder(pool, expected, spare):
    result = split(pool, nodes(10), ABC)
    assert (tuple(targets(result).values()), result.spare) == (expected, spare)


@pytest.mark.parametrize(
    "pools", [HALVES, {"x": static("50%", a="100%"), "y": static("50%", b="100%")}]
)
@pytest.mark.parametrize("larger", ["a", "b"])
def test_a_tie_goes_to_whatever_needs_the_fewest_moves(pools, larger):
    assert split(pools, nodes(2, "a") + nodes(2, "b") + nodes(1, larger, prefix="odd")).moves == ()


def test_pools_over_different_nodes_are_split_apart():
    cpu, gpu = nodes(4, "a"), nodes(2, "a", prefix="gpu")
    pools = {"cpu": HALVES | {"nodes": names(cpu)}, "gpu": static(b="100%") | {"nodes": names(gpu)}}
    outside = nodes(1, "a", prefix="outside")
    assert moved(split(pools, cpu + gpu + outside)).keys() == {"a1", "a2", "gpu1", "gpu2"}


@pytest.mark.parametrize(
    ("pool", "bounds", "expected"),
    [
        (static(a="10%", b="45%", c="45%"), {"min": 4}, (4, 3, 3)),
        (static(a="60%", b="40%"), {"max": 2}, (2, 4, 0)),
        (static(a="60%", b="rest"), {"max": 2}, (2, 8, 0)),
        (static(b="100%"), {"min": 1}, (1, 9, 0)),
    ],
)
def test_min_and_max_win_over_the_split(pool, bounds, expected):
    result = split(pool, nodes(10), {"a": bounds, "b": {}, "c": {}})
    assert tuple(targets(result).values()) == expected


def test_a_bound_on_a_pattern_is_met_by_a_swap():
    gpu = nodes(2, "b", prefix="gpu")
    groups = {"a": {"bounds": (Bound("gpu", names(gpu), min=1),)}, "b": {}}
    result = split(HALVES, nodes(2, "a") + gpu, groups)
    assert moved(result) == {"a1": "b", "gpu1": "a"}
    assert "a has a min of 1 in gpu" in [move.reason for move in result.moves]


@pytest.mark.parametrize(("share", "reason"), [(4, "main: b gets 4"), (1, "b has a min of 2")])
def test_moves_are_put_down_to_a_min_only_if_it_asks_for_them_all(share, reason):
    result = split(static(a="rest", b=share), nodes(10, "a"), {"a": {}, "b": {"min": 2}})
    [given] = {move.reason for move in result.moves}
    assert given.startswith(reason)


def test_a_chain_of_moves_through_overlapping_groups_is_found():
    groups = {"a": {}, "b": {"nodes": {"a1", "b1"}}, "c": {"nodes": {"b1"}}}
    result = split(static(a=1, b=1, c=1), nodes(2, "a") + nodes(1, "b"), groups)
    assert moved(result) == {"a1": "b", "b1": "c"}


def test_a_target_out_of_reach_is_approached_and_explained():
    result = split(HALVES, nodes(10, "a"), {"a": {}, "b": {"nodes": {"a1", "a2"}}})
    assert targets(result) == {"a": 5, "b": 2}
    assert result.stuck == (Stuck("b", "main: b should get 5 nodes, but only 2 may join it."),)
    assert result.notes == ()


def test_a_group_with_just_enough_eligible_nodes_costs_no_other_its_rounding():
    groups = {"a": {}, "b": {"nodes": {"spare1", "spare2", "spare3"}}, "c": {}}
    result = split(static(a="10%", b="55%", c="20%"), nodes(6), groups)
    assert targets(result) == {"a": 1, "b": 3, "c": 1}


def test_a_budget_binds_a_split():
    states = nodes(10)
    regions = {"eu": Region("eu", names(states), 6, {"a": 2})}
    result = split(static(a="100%"), states, regions=regions)
    assert targets(result)["a"] == 3
    assert "budget of 6" in result.stuck[0].reason


def test_a_split_prefers_the_groups_first_region():
    eu, us = nodes(3, prefix="eu"), nodes(3, prefix="us")
    regions = {"eu": Region("eu", names(eu)), "us": Region("us", names(us))}
    result = split(static(a=4), eu + us, {"a": {"regions": ("us", "eu")}}, regions=regions)
    assert result.groups["a"].regions == {"eu": 1, "us": 3}


def test_the_solver_is_not_even_imported_where_nothing_overlaps():
    script = (
        "import sys; from tests.support.planning import *; states = nodes(9, 'a');"
        "groups = {'a': {}, 'b': {'nodes': {'a7', 'a8', 'a9'}}};"
        "assert planned(make_policy(states, static(a=7, b=2), groups), states).moves;"
        "assert 'highspy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_idle_nodes_leave_first_and_then_those_that_are_free_soonest():
    busy = nodes(3, "a", "busy")
    jobs = [
        running([node], runtime_s=limit, started=at(-100))[0]
        for node, limit in zip(busy, (0, 900, 200), strict=True)
    ]
    assert moved(split(HALVES, busy + nodes(1, "a", prefix="idle"), jobs=jobs)).keys() == {
        "idle1",
        "a3",
    }


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [("first_fit", {"a1", "a2"}), ("last_fit", {"a11", "a12"}), ("round_next_fit", {"a12", "a1"})],
)
def test_the_fits_choose_nodes_in_the_natural_order_of_their_names(algorithm, expected):
    states = nodes(12, "a")
    policy = make_policy(states, static(a="rest", b=2), placement=Placement(algorithm))
    result = planned(policy, states, cursor="a11")
    assert moved(result).keys() == expected
    assert result.cursor == ("a1" if algorithm == "round_next_fit" else None)


def test_random_placement_follows_its_seed():
    def chosen(seed):
        placement = Placement("random", seed=seed)
        return moved(split(HALVES, nodes(20, "a"), placement=placement)).keys()

    assert chosen(1) == chosen(1) != chosen(2)


def test_held_and_unknown_nodes_count_toward_no_share_but_against_max():
    states = nodes(4, "a") + nodes(2, "b", "held") + nodes(1, "b", "unknown", prefix="lost")
    result = split(HALVES, states, {"a": {}, "b": {"max": 4}})
    assert (result.groups["b"].current, targets(result)) == (0, {"a": 2, "b": 1})
    assert [node.name for node in result.sidelined] == ["b1", "b2", "lost1"]


@pytest.mark.parametrize(("away", "moves"), [(599, 0), (600, 1)])
def test_a_member_that_reboots_keeps_its_place_for_ten_minutes(away, moves):
    states = nodes(2, "a") + nodes(2, "b", "unknown", absent_since=at(-away))
    assert len(split(HALVES, states).moves) == moves


def test_the_inventory_holds_retires_and_has_the_last_word_on_hardware():
    states = nodes(4, "a") + nodes(1, "a", "held", prefix="broken") + nodes(1, prefix="gone")
    said = {"a1": {"hold": True}, "a2": {"gpus": 4}, "broken1": {"retire": True}}
    fleet = fleet_of(states + nodes(1, prefix="new"), **said, gone1={"retire": True})
    result = split(static(a=2, b="rest"), states, fleet=fleet)
    assert moved(result) == {"broken1": None, "a3": "b"}
    assert [(node.name, node.state) for node in result.sidelined] == [
        ("a1", "held"),
        ("new1", "unknown"),
    ]


def test_a_member_that_may_no_longer_be_there_leaves():
    [move] = split(static(a="100%"), nodes(2, "a"), {"a": {"nodes": {"a1"}}}).moves
    assert (move.node, move.destination, move.cause) == ("a2", None, "bound")


def test_a_barred_node_is_avoided_or_else_deferred_with_the_reason():
    barred = nodes(3, "a", prefix="barred", barred=(Bar("b", "power saving"),))
    result = split(HALVES, barred + nodes(1, "a", "busy"))
    assert moved(result) == {"a1": "b"}
    assert [move.reason for move in result.deferred] == ["power saving"]


@pytest.mark.parametrize(
    ("pool", "moves", "repairs"),
    [
        (static(a=2, b=1), [("b", True)], []),
        (static(a=2, c=1), [("c", True)], []),
        (static(a=3), [], ["cancel"]),
    ],
)
def test_a_drain_is_continued_redirected_or_cancelled(pool, moves, repairs):
    result = split(pool, nodes(2, "a") + nodes(1, "a", "draining", prefix="z", to="b"), ABC)
    assert [(move.destination, move.started) for move in result.moves] == moves
    assert [move.cause for move in result.repairs] == repairs


def test_conflicts_stale_files_and_loose_memberships_are_mended():
    a1, a2, a3 = nodes(3, "a", "busy")
    states = [
        replace(a1, also_in=("b",)),
        replace(a2, stale=("/etc/w",)),
        replace(a3, unsettled="off"),
    ]
    result = split(static(a="100%"), states)
    assert [(m.source, m.destination, m.cause) for m in result.moves] == [("b", "a", "conflict")]
    assert [(m.cause, m.drains) for m in result.repairs] == [("files", True), ("settle", False)]


def test_only_a_move_that_takes_a_node_out_of_service_drains():
    states = nodes(2, "a", "busy") + nodes(1)
    groups = {"a": {"slurm": True}, "b": {"slurm": True}, "c": {}}
    policy = make_policy(
        states, static(a=1, b=1, c=1), groups | {"b": {"slurm": True, "nodes": {"a1"}}}
    )
    assert [move.drains for move in planned(policy, states).moves] == [False, False]
    assert [move.drains for move in planned(policy, states, exclusive=("b",)).moves] == [
        True,
        False,
    ]


def test_the_last_node_that_a_slurm_job_fits_on_is_never_taken():
    states = nodes(1, "a", prefix="big", cpus=64) + nodes(3, "a", "busy")
    groups, jobs = {"a": {"slurm": True}, "b": {"slurm": True}}, [job(17, "a", cpus=64)]
    assert "big1" not in moved(split(static(a=1, b="rest"), states, groups, jobs))
    result = split(static(b="100%"), states, groups, jobs)
    assert routes(result.moves) == {("a", "b"): 3}
    assert [move.reason for move in result.deferred] == ["job 17 fits on no other node of a"]


@pytest.mark.parametrize(
    ("barred", "jobs"), [((Bar("b", "health failed"),), []), ((), [job(17, "a")])]
)
def test_a_drained_node_whose_move_is_deferred_goes_back_to_work(barred, jobs):
    states = nodes(1, "a", "draining", to="b", empty=True, barred=barred)
    result = split(static(b="100%"), states, {"a": {"slurm": True}, "b": {"slurm": True}}, jobs)
    assert (result.moves, len(result.deferred)) == ((), 1)
    assert [(move.destination, move.cause) for move in result.repairs] == [("a", "cancel")]


def test_a_failed_restart_or_retirement_is_not_tried_again_while_it_is_barred():
    states = nodes(1, "a", stale=("/etc/w",), barred=(Bar("a", "it crashed"),))
    states += nodes(1, "a", prefix="old", barred=(Bar(None, "it hung"),))
    result = split(static(a="100%"), states, fleet=fleet_of(states, old1={"retire": True}))
    assert (result.moves, result.repairs) == ((), ())
    assert {move.reason for move in result.deferred} == {"it crashed", "it hung"}


def test_a_retirement_that_was_cut_short_is_finished():
    states = nodes(1, unsettled="it is spare, but still drained")
    [repair] = split(HALVES, states, fleet=fleet_of(states, spare1={"retire": True})).repairs
    assert (repair.destination, repair.cause) == (None, "settle")


def test_jobs_of_a_group_that_the_policy_lacks_get_a_note():
    assert '"old"' in split(HALVES, nodes(2), jobs=[job(1, "old")]).notes[0]


def test_an_empty_fleet_has_an_empty_plan():
    assert split(HALVES, nodes(2, "a", "held")).moves == ()
