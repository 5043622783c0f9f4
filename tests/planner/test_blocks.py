"""Whole blocks stay whole, and a multi-node job gets the fewest, as a brute-force search has it."""

import os
import random
from collections import Counter
from dataclasses import replace
from itertools import combinations

import pytest

from reconciler.model.policy import Bound, Loans, Placement
from reconciler.model.snapshot import NodeState, Snapshot
from reconciler.planner.explain import explain
from tests.support.planning import (
    NOW,
    applied,
    fleet_of,
    job,
    make_policy,
    moved,
    names,
    planned,
    pool,
    running,
    static,
    stuck,
)

SEEDS = range(int(os.environ.get("RECONCILE_BLOCK_CASES", "120")))
GROUPS = ("a", "b", "c")


def site(**blocks):
    """A letter a node: its group, in upper case if it is busy. `-` is spare, and `_` is `/`."""
    return [
        NodeState(
            f"{block}n{at}",
            "busy" if letter.isupper() else "idle",
            letter.lower().strip("-") or None,
            cpus=8,
            memory_mib=32_000,
            block=block.replace("_", "/"),
        )
        for block, letters in blocks.items()
        for at, letter in enumerate(letters, 1)
    ]


def demand(states, *jobs, algorithm="deadline", groups=GROUPS, **fields):
    policy = make_policy(states, pool(algorithm), groups, **fields)
    return planned(policy, states, [*jobs, *running([n for n in states if n.state == "busy"])])


def at_least(states, **least):
    everyone = names(states)
    return {g: {"bounds": (Bound("all", everyone, least.get(g, 0), None),)} for g in GROUPS}


def random_site(rng, letters):
    blocks = {}
    for number in range(rng.randint(3, 5)):
        width, usual = rng.randint(2, 4), rng.choice(letters).lower()
        mixed = "".join(rng.choice(letters) for _ in range(width))
        blocks[f"s{rng.randrange(2)}_l{number}"] = mixed if rng.random() < 0.5 else usual * width
    return site(**blocks)


def broken(states, leaving):
    """How many blocks lose a node that were idle throughout, and all in one group."""
    touched = {node.block for node in leaving}
    kinds = [{(node.group, node.state) for node in states if node.block == b} for b in touched]
    return sum(len(kind) == 1 and min(kind)[1] == "idle" for kind in kinds)


def within(states, leaving, least):
    left = Counter(node.group for node in states) - Counter(node.group for node in leaving)
    return all(left[node.group] >= least.get(node.group, 0) for node in leaving)


def leavers(states, result):
    return [node for node in states if node.name in moved(result)]


@pytest.mark.parametrize("cause", ["split", "loan", "deadline", "fair_share", "weighted"])
def test_the_nodes_that_leave_break_as_few_blocks_as_any_choice_could(cause):
    choices_mattered = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        states = random_site(rng, "aaaAC" if cause in ("split", "loan") else "aaAccC")
        idle = [node for node in states if node.state == "idle"]
        idle = [node for node in idle if node.group == "a" or cause not in ("split", "loan")]
        if not idle:
            continue
        count, least = rng.randint(1, min(6, len(idle))), {}
        if cause == "split":
            kept = sum(node.group == "c" for node in states)
            result = planned(make_policy(states, static(a="rest", b=count, c=kept), GROUPS), states)
        elif cause == "loan":
            owners = {g: {"owns": names(n for n in states if n.group == g)} for g in GROUPS}
            owners["a"]["loans"] = Loans(after_s=0)
            owners["c"]["loans"] = Loans(to=frozenset())
            owners["c"]["nodes"] = owners["c"]["owns"]
            owners["b"]["nodes"] = owners["a"]["owns"]
            result = demand(states, job(1, "b", count=count), groups=owners)
        else:
            least = {"a": rng.randint(0, sum(node.group == "a" for node in states))}
            groups = at_least(states, **least)
            result = demand(states, job(1, "b", count=count), algorithm=cause, groups=groups)
        taken = leavers(states, result)
        options = (some for some in combinations(idle, len(taken)) if within(states, some, least))
        costs = [broken(states, some) for some in options]
        if set(taken) <= set(idle):
            assert broken(states, taken) == min(costs), seed
            assert len(taken) == count or least, seed
            choices_mattered += min(costs) < max(costs)
    assert choices_mattered > len(SEEDS) / 3


@pytest.mark.parametrize("algorithm", ["deadline", "fair_share"])
def test_a_multi_node_job_spans_as_few_blocks_as_any_choice_could(algorithm):
    choices_mattered = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        states = random_site(rng, "aaAbcc-")
        idle = [node for node in states if node.state == "idle"]
        width = sum(node.group == "b" for node in idle) + rng.randint(1, 4)
        least = {g: rng.randint(0, sum(node.group == g for node in states)) // 2 for g in "ac"}
        spans = [
            len({node.block for node in some})
            for some in combinations(idle, width)
            if within(states, [node for node in some if node.group != "b"], least)
        ]
        if not spans:
            continue
        wide, groups = job(1, "b", nodes=width), at_least(states, **least)
        result = demand(states, wide, algorithm=algorithm, groups=groups)
        after = [n for n in applied(states, result) if n.group == "b" and n.state == "idle"]
        best = min(len({node.block for node in some}) for some in combinations(after, width))
        assert best == min(spans), seed
        assert len(result.moves) <= width
        choices_mattered += min(spans) < max(spans)
    assert choices_mattered > len(SEEDS) / 3


@pytest.mark.parametrize("algorithm", ["deadline", "fair_share", "weighted"])
def test_a_steady_queue_comes_to_rest_and_the_order_of_the_snapshot_changes_nothing(algorithm):
    for seed in SEEDS[::3]:
        rng = random.Random(seed)
        states = random_site(rng, "aaAbBc-")
        jobs = [
            job(n, rng.choice(GROUPS), nodes=rng.randint(1, 4), one_block=rng.random() < 0.5)
            for n in range(rng.randint(1, 4))
        ]
        shuffled = rng.sample(states, len(states)), *reversed(jobs)
        assert demand(*shuffled, algorithm=algorithm) == demand(states, *jobs, algorithm=algorithm)
        for _ in range(5):
            result = demand(states, *jobs, algorithm=algorithm)
            states = [replace(node, since=None) for node in applied(states, result)]
        assert not result.moves, seed


def test_a_stray_node_goes_before_one_of_a_partly_busy_block_and_that_before_an_idle_island():
    states = site(island="aaaa", used="aA", split="aC")
    assert list(moved(demand(states, job(1, "b")))) == ["splitn1"]
    result = demand(states, job(1, "b", count=2))
    assert set(moved(result)) == {"splitn1", "usedn1"}
    assert result.notes == ("Block used will no longer be all in one group.",)


def test_the_smallest_block_that_will_do_is_the_one_to_break():
    states = site(large="aaaaaa", small="aaa", tiny="aa")
    result = demand(states, job(1, "b", count=3))
    assert {node.block for node in leavers(states, result)} == {"small"}
    assert not result.notes


def test_no_block_is_worth_a_gpu_node_or_a_drain():
    states = site(cpu="aaaa", gpu="aC", busy="AC")
    states = [replace(node, gpus=4) if node.block == "gpu" else node for node in states]
    split = planned(make_policy(states, static(a="rest", b=1, c=2), GROUPS), states)
    assert list(moved(split)) == list(moved(demand(states, job(1, "b")))) == ["cpun1"]


def test_a_split_gives_each_group_blocks_of_its_own():
    states = site(x="aaa", y="aaa", z="aaa")
    states = [replace(node, name=node.name[::-1]) for node in states]
    after = applied(states, planned(make_policy(states, static(a=3, b=3, c=3), GROUPS), states))
    assert len({(node.block, node.group) for node in after}) == 3


def test_idle_timeout_leaves_a_group_its_whole_block():
    states = site(island="aaa", split="aaC")
    groups = at_least(states, a=3)
    groups["a"]["idle_timeout_s"] = 0
    assert set(moved(demand(states, groups=groups))) == {"splitn1", "splitn2"}


def test_first_fit_keeps_its_own_order():
    states = site(island="aaa", split="aC")
    assert list(moved(demand(states, job(1, "b"), placement=Placement("first_fit")))) == [
        "islandn1"
    ]


def test_of_equally_few_blocks_a_job_gets_those_under_one_switch():
    states = site(s1_l1="aaa", s2_l2="aa", s2_l3="aa", s3_l4="aa")
    result = demand(states, job(1, "b", nodes=4))
    assert {node.block for node in leavers(states, result)} == {"s2/l2", "s2/l3"}


def test_nodes_with_no_block_count_as_a_block_each():
    states = [*site(x="aa", y="aa"), *(replace(n, block="") for n in site(lost="aaaaa"))]
    result = demand(states, job(1, "b", nodes=5))
    assert Counter(node.block for node in leavers(states, result)) == {"x": 2, "y": 2, "": 1}


def test_no_node_moves_for_a_job_that_its_own_scattered_nodes_can_start():
    assert not demand(site(x="bA", y="bA", z="aa"), job(1, "b", nodes=2)).moves


def test_a_job_for_one_block_gets_one_although_its_group_has_enough_scattered_nodes():
    states = site(x="bbA", y="bba", z="aaa")
    assert moved(demand(states, job(1, "b", nodes=3, one_block=True))) == {"yn3": "b"}


def test_each_job_for_one_block_gets_a_block_of_its_own():
    states = site(x="aaA", y="aaa", z="aaa")
    result = demand(states, *(job(n, "b", nodes=3, one_block=True) for n in (1, 2)))
    assert Counter(node.block for node in leavers(states, result)) == {"y": 3, "z": 3}


def test_a_narrow_job_for_one_block_leaves_the_larger_block_to_a_wider_one():
    jobs = [job(width, "b", nodes=width, one_block=True) for width in (2, 3)]
    assert not demand(site(x="bbb", y="bba"), *jobs).moves


def test_small_jobs_for_one_block_share_its_nodes():
    jobs = [job(n, "b", nodes=2, cpus=2, one_block=True) for n in range(4)]
    assert len(demand(site(x="aa", y="aa"), *jobs).moves) == 2


def test_a_job_for_one_block_collects_nodes_in_that_block_only_and_then_starts():
    states, wide = site(x="aaA", y="aAA", z="aa"), job(1, "b", nodes=3, one_block=True)
    result = demand(states, wide)
    assert set(moved(result)) == {"xn1", "xn2"}
    states = [replace(n, state="idle") if n.name == "xn3" else n for n in applied(states, result)]
    assert set(moved(demand(states, wide))) == {"xn3"}


def test_busy_nodes_are_drained_for_it_in_one_block():
    states = site(x="AA", y="AAA", z="AA")
    states = [replace(node, name=node.name[::-1]) for node in states]
    urgent = job(1, "b", nodes=3, one_block=True, deadline=NOW)
    assert {node.block for node in leavers(states, demand(states, urgent))} == {"y"}


def test_an_owners_job_for_one_block_recalls_a_block_although_enough_of_its_nodes_are_home():
    states = site(x="aaB", y="aBB")
    groups = {"a": {"owns": names(states)}, "b": {}}
    result = demand(states, job(1, "a", nodes=3, one_block=True), groups=groups)
    assert [(move.node, move.cause) for move in result.moves] == [("xn3", "recall")]


def test_a_job_that_no_block_can_hold_is_stuck():
    result = demand(site(x="aa", y="aa"), job(1, "b", nodes=3, one_block=True))
    assert not result.moves
    assert "3 nodes in one block" in stuck(result)["1"]


def test_a_partition_goes_on_listing_the_one_block_that_a_waiting_job_fits():
    states = site(x="aaa", y="aaC")
    groups = {name: {"slurm": True} for name in GROUPS}
    policy = make_policy(states, static(a=2, b=3, c=1), groups)
    result = planned(policy, states, [job(1, "a", nodes=3, one_block=True, state="blocked")])
    assert set(moved(result)) == {"yn1", "yn2"}


def test_alternatives_in_brackets_mean_one_of_them_in_its_fewest_blocks():
    states = site(w="aaA", x="aA", y="aaa", z="a")
    states = [replace(n, features=("ib1" if n.block == "w" else "ib2",)) for n in states]
    result = demand(states, job(1, "b", nodes=3, features=("[ib1|ib2]",)))
    assert {node.block for node in leavers(states, result)} == {"y"}


def test_explain_names_the_blocks():
    states = site(island="aaaa", split="aaC")
    policy = make_policy(states, pool("deadline"), GROUPS)
    snapshot = Snapshot(NOW, tuple(states), (job(1, "b", nodes=2),))
    of_job, of_node = (
        explain(x, policy, fleet_of(states), snapshot)[1][0] for x in ("1", "islandn1")
    )
    assert "It counts on nodes in 1 block: split." in of_job.because
    assert "Its block, island, stays all in a." in of_node.because
    assert of_node.facts["block"] == "island"
