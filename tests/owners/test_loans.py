"""What the planner lends, recalls and sends home."""

from dataclasses import replace

import pytest

from reconciler.model.policy import Guards, Loans
from reconciler.model.snapshot import Lease, Problem, Snapshot
from reconciler.planner.explain import explain
from reconciler.planner.guards.in_flight import next_wave
from tests.support.planning import (
    NOW,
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
    running,
    static,
    stuck,
)

OWNED = frozenset({"p1", "p2", "p3", "p4"})
DEMAND = pool("deadline")


def owned(*places, **fields):
    """p1 to p4. A place that ends in * is busy."""
    return [
        replace(node, group=place.rstrip("*") or None, state="busy" if "*" in place else "idle")
        for node, place in zip(nodes(4, prefix="p", **fields), places, strict=True)
    ]


def site(states, pools=DEMAND, owner=(), b=(), guards=None, **loans):
    if "max" in loans:
        loans["max"] = amount(loans["max"])
    groups = {"o": {"owns": OWNED, "loans": Loans(**loans), **dict(owner)}, "b": dict(b), "c": {}}
    policy = make_policy(states, pools, groups, **({"guards": guards} if guards else {}))
    for group in policy.groups.values():
        if not group.system:
            group.driver.hooks.stop_is_safe = False
    return policy


def causes(result):
    return {move.node: move.cause for move in result.moves}


AT_HOME = owned("o", "o", "o", "o")


@pytest.mark.parametrize("algorithm", ["deadline", "fair_share", "weighted"])
@pytest.mark.parametrize(("most", "lent"), [("100%", 4), ("70%", 2), (1, 1), (0, 0)])
def test_idle_nodes_are_lent_up_to_the_max(algorithm, most, lent):
    jobs = [job(1, "b", count=9), job(2, "c", count=9)]
    assert len(planned(site(AT_HOME, pool(algorithm), max=most), AT_HOME, jobs).moves) == lent


def test_a_lent_node_that_is_held_still_uses_up_the_max():
    states = [replace(AT_HOME[0], group="b", state="held"), *AT_HOME[1:]]
    assert len(planned(site(states, max=2), states, [job(1, "b", count=9)]).moves) == 1


def test_only_the_groups_named_may_borrow():
    jobs = [job(1, "c", count=9, deadline=at(0)), job(2, "b")]
    result = planned(site(AT_HOME, to=frozenset("b")), AT_HOME, jobs)
    assert list(moved(result).values()) == ["b"]


def test_a_node_is_lent_once_it_has_been_idle_for_long_enough():
    states = [replace(n, idle_since=at(-s)) for n, s in zip(AT_HOME, (0, 599, 600, 9), strict=True)]
    assert moved(planned(site(states, after_s=600), states, [job(1, "b", count=9)])) == {"p3": "b"}


def test_no_node_that_a_waiting_job_of_its_owner_fits_is_lent():
    states = [replace(node, gpus=4 * (node.name < "p3")) for node in owned("o*", "o", "o", "o")]
    jobs = [job(1, "o", nodes=2, gpus=1), job(2, "b", count=9, deadline=at(-9000))]
    assert moved(planned(site(states), states, jobs)) == {"p3": "b", "p4": "b"}


def test_unowned_nodes_go_first():
    states = AT_HOME + nodes(2, "c", gpus=4)
    assert moved(planned(site(states), states, [job(1, "b", count=2)])) == {"c1": "b", "c2": "b"}


def test_demand_never_drains_an_owned_node_at_home():
    states = owned("o*", "o*", "o*", "o*")
    jobs = [*running(states, deadline=at(9e6)), job(1, "b", count=4, deadline=at(-9000))]
    assert not planned(site(states), states, jobs).moves


def test_idle_nodes_that_an_owner_keeps_dont_hide_a_full_fleet():
    busy = nodes(2, "c", "busy")
    states, jobs = AT_HOME + busy, [*running(busy, deadline=at(9e6)), job(1, "b", deadline=at(0))]
    assert [
        move.source for move in planned(site(states, max=1, after_s=0), states, jobs).moves
    ] == ["o"]
    recent = [replace(node, idle_since=NOW) for node in AT_HOME] + busy
    assert [move.source for move in planned(site(recent), recent, jobs).moves] == ["c"]


def test_a_recall_goes_ahead_of_every_other_rule():
    states = owned("b*", "b*", "b*", "b*", since=NOW, lease=Lease("u", at(9000))) + nodes(
        9, "c", cpus=1
    )
    guards = Guards(in_flight=amount(1), per_hour=0)
    policy = site(states, b={"min": 4, "nodes": OWNED}, guards=guards)
    jobs = [
        *running(states[:4], deadline=at(-9e4)),
        job(1, "b", deadline=at(-9e4)),
        job(2, "o", nodes=4),
    ]
    result = planned(policy, states, jobs)
    assert causes(result) == dict.fromkeys(OWNED, "recall")
    assert len(next_wave(result.moves, 5, 1)) == 4
    assert not result.stuck


def test_only_as_many_are_recalled_as_the_work_needs_and_the_soonest_free_first():
    states = owned("b*", "b*", "b*", "b*")
    lengths = {"p1": 900, "p2": 100, "p3": 5000, "p4": 300}
    jobs = [replace(one, runtime_s=lengths[one.runs_on[0]]) for one in running(states)]
    result = planned(site(states), states, [*jobs, job(1, "o", cpus=2, count=7)])
    assert moved(result) == {"p2": "o", "p4": "o"}


def test_work_that_has_an_idle_node_at_home_recalls_none():
    states = owned("o", "b*", "b*", "b*")
    assert not planned(site(states), states, [job(1, "o")]).moves


def test_room_at_home_counts_only_until_the_scheduler_has_had_time_to_use_it():
    states = owned("o*", "b*", "b*", "b*")
    half = running(states[:1], cpus=4)
    assert not planned(site(states), states, [*half, job(1, "o", cpus=4, submitted=at(-5))]).moves
    late = planned(site(states), states, [*half, job(1, "o", cpus=4, submitted=at(-300))])
    assert len(late.moves) == 1


def test_a_job_that_could_not_start_anyway_recalls_nothing():
    states = [replace(AT_HOME[0], state="held"), *owned("b*", "b*", "b*", "b*")[1:]]
    assert not planned(site(states), states, [job(1, "o", nodes=4)]).moves


def test_a_node_that_is_back_with_a_borrowers_job_on_it_counts_as_recalled():
    states = owned("o*", "b*", "b*", "b*")
    guest = job(9, "b", state="running", runs_on=("p1",))
    assert not planned(site(states), states, [guest, job(1, "o")]).moves


def test_a_lent_node_that_runs_its_owners_job_comes_home_unfenced_and_another_is_recalled():
    states = owned("b*", "b*", "o*", "o*")
    policy = site(states, owner={"slurm": True}, b={"slurm": True, "drain_timeout_s": 60})
    own = job(9, "o", state="running", runs_on=("p1",))
    result = planned(policy, states, [own, job(1, "o")])
    assert {move.node: move.drains for move in result.moves} == {"p1": False, "p2": True}


@pytest.mark.parametrize("pools", [pool("deadline", groups=("b",)), static(b="100%")])
def test_an_owner_with_no_pool_recalls(pools):
    states = owned("b*", "b*", "b*", "b*")
    assert list(causes(planned(site(states, pools), states, [job(1, "o")])).values()) == ["recall"]


@pytest.mark.parametrize("lend", [True, False])
def test_a_borrower_in_another_pool_gets_owned_nodes_after_its_own(lend):
    others = nodes(2, "c")
    states = AT_HOME + others
    pools = {
        "theirs": pool("deadline", nodes=OWNED, groups=("o",), lend=lend),
        "general": pool("deadline", nodes=names(others), groups=("b", "c")),
    }
    result = planned(site(states, pools), states, [job(1, "b", count=3)])
    assert sorted(move.source for move in result.moves) == ["c", "c", "o"][: 2 + lend]


def test_an_unneeded_node_goes_home_and_never_to_spare():
    states = owned("b", "b*", "", "o")
    policy = site(states, owner={"idle_timeout_s": 0}, b={"idle_timeout_s": 0})
    result = planned(policy, states)
    assert (moved(result), set(causes(result).values())) == ({"p1": "o", "p3": "o"}, {"home"})


def test_an_idle_unowned_node_stands_in_for_one_that_a_borrowers_min_keeps():
    states = owned("b", "o", "o", "o")
    assert not planned(site(states, b={"min": 1}), states).moves
    states += nodes(1, "c")
    assert moved(planned(site(states, b={"min": 1}), states)) == {"p1": "o", "c1": "b"}


def test_a_node_that_its_borrowers_job_counts_on_stays():
    states = owned("b", "b", "o*", "o*")
    assert len(planned(site(states), states, [job(1, "b")]).moves) == 1


def test_nothing_is_lent_or_unrecalled_while_the_owners_queue_cant_be_read():
    states = owned("o", "o", "b*", "b*")
    states[3] = replace(states[3], state="draining", to="o")
    problems = (Problem("no answer", unread_demand=("o",)),)
    result = planned(site(states, static(b="100%")), states, problems=problems)
    assert causes(result) == {"p4": "recall"}


def test_a_slurm_borrower_gets_no_node_for_a_job_that_would_outlast_the_recall():
    policy = site(AT_HOME, b={"slurm": True}, recall_s=3600)
    jobs = [job(1, "b", runtime_s=3601), job(2, "b", runtime_s=3600), job(3, "b")]
    result = planned(policy, AT_HOME, jobs)
    assert ["job 2" in move.reason for move in result.moves] == [True]
    assert stuck(result).keys() == {"1", "3"}
    assert "longer than their owner's recall" in stuck(result)["1"]


def test_recall_is_a_timeout_for_every_borrower_but_slurm():
    states = owned("b*", "c*", "o*", "o*")
    states[1] = replace(states[1], state="draining", to="o", draining_since=at(-100))
    policy = site(states, b={"slurm": True}, recall_s=3600)
    result = planned(policy, states, [*running(states[:1], runtime_s=9000), job(1, "o", nodes=4)])
    assert {move.node: move.stop_at for move in result.moves} == {"p1": None, "p2": at(3500)}
    assert any("may keep p1 for longer than the recall" in note for note in result.notes)


def test_a_split_takes_unowned_nodes_first_and_owned_ones_within_the_max():
    states = AT_HOME + nodes(4, "o", "busy")
    result = planned(site(states, static(b=5, o="rest")), states)
    assert len(moved(result).keys() & OWNED) == 1
    result = planned(site(states, static(b="rest", o=0), max=2), states)
    assert (len(result.moves), len(moved(result).keys() & OWNED), result.stuck) == (6, 2, ())


def test_undoing_a_split_brings_the_same_nodes_back():
    states = owned("o", "o", "b*", "b*") + nodes(4, "b")
    assert moved(planned(site(states, static(o=4, b=4)), states)) == {"p3": "o", "p4": "o"}


def test_what_a_split_leaves_over_stays_with_its_owner():
    states = AT_HOME + nodes(4)
    result = planned(site(states, static(b=2, o=1)), states)
    assert not moved(result).keys() & OWNED


def test_a_split_waits_while_the_owner_has_work_for_the_nodes():
    result = planned(site(AT_HOME, static(b=2, o=2)), AT_HOME, [job(1, "o", nodes=4)])
    assert (result.moves, result.stuck) == ((), ())
    assert [move.reason for move in result.deferred] == [
        "its owner, o, has work waiting for it"
    ] * 2


def test_no_min_of_a_borrower_breaks_the_max():
    result = planned(site(AT_HOME, b={"min": 3}, max=1), AT_HOME)
    assert len(result.moves) == 1
    assert "o lends at most 1 node" in stuck(result)["b"]


def test_loans_end_when_the_terms_no_longer_allow_them():
    states = owned("b*", "c*", "c*", "o")
    result = planned(site(states, to=frozenset("c"), max=1), states)
    assert (moved(result)["p1"], list(moved(result).values())) == ("o", ["o", "o"])


def test_explain_tells_of_owners_loans_and_recalls():
    states = owned("b*", "b*", "o*", "o*")
    policy = site(states, max="50%", recall_s=7200)
    snapshot = Snapshot(NOW, tuple(states), (job(1, "o"),))

    def told(name):
        [found] = explain(name, policy, fleet_of(states), snapshot)[1]
        return " ".join((found.summary, *found.because))

    assert "o owns it, and has lent it to b. o lends up to 2 nodes to b or c" in told("p1")
    assert "Work that is left then is requeued or stopped" in told("p1")
    assert "Demand leaves it: at work for its owner, o" in told("p3")
    assert "After this plan o lends b p2" in told("b")
    assert told("1") == "Job 1 recalls nodes that o has lent. Recalled for it: p1."


def told(name, policy, states, jobs=()):
    [found] = explain(name, policy, fleet_of(states), Snapshot(NOW, tuple(states), tuple(jobs)))[1]
    return " ".join((found.summary, *found.because))


def one_held(*places):
    first, *others = owned("b", *places)
    return [replace(first, state="held", reason="bad DIMM"), *others]


@pytest.mark.parametrize("pools", [DEMAND, static(o="rest", b=1)])
@pytest.mark.parametrize(
    ("places", "asks", "is_stuck"),
    [
        (("o*", "o*", "o*"), {}, True),
        (("o*", "o*", "o*"), {"submitted": at(-3000)}, False),
        (("o*", "o*", "o*"), {"gpus": 1}, False),
        (("o", "o*", "o*"), {}, False),
        (("b*", "o*", "o*"), {"cpus": 4}, False),
        (("b*", "o*", "o*"), {}, True),
        (("o", "o", "o"), {"nodes": 4}, True),
    ],
)
def test_a_held_loan_is_stuck_once_the_owner_has_waited_for_it_past_the_recall(
    pools, places, asks, is_stuck
):
    states = one_held(*places)
    jobs = [job(n, "o", **{"submitted": at(-4000)} | asks) for n in range(1 + ("b*" in places))]
    reason = stuck(planned(site(states, pools, recall_s=3600), states, jobs)).get("p1", "")
    assert ("longer than the recall of 60 min: it is held (bad DIMM)" in reason) == is_stuck


def test_explain_names_the_held_loans_that_a_job_would_recall():
    states = one_held("o*", "o*", "o*")
    said = told("1", site(states), states, [job(1, "o")])
    assert "It can't recall p1: lent, and held (bad DIMM)." in said


def test_explain_says_that_a_borrower_admits_none_of_the_owned_nodes():
    policy = site(AT_HOME, b={"nodes": ()}, to=frozenset("b"))
    said = told("p1", policy, AT_HOME, [job(1, "b")])
    assert "o lends nothing: the `nodes` of b admit none of its own." in said
    assert "at most" not in said


def test_explain_names_no_place_that_an_owned_node_could_never_go_to():
    states = owned("b*", "o*", "o*", "o*")
    policy = site(states, b={"nodes": ["p1"]})
    assert "can't do without" not in told("p1", policy, states)
    assert "It can't go to c now" in told("p2", policy, states, [job(1, "o")])


def test_an_owned_node_in_no_pool_is_explained_as_one_that_demand_may_borrow():
    states = [*AT_HOME, *nodes(1, "b")]
    policy = site(states, pool("deadline", nodes=frozenset({"b1"})))
    assert "No waiting job could get it" in told("p1", policy, states)
