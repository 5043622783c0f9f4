import json
from dataclasses import replace

import pytest

from reconciler.model.policy import Guards, Placement, Region
from reconciler.model.snapshot import Bar, Snapshot
from reconciler.planner.explain import explain
from tests.support.planning import (
    BACKOFF,
    NOW,
    at,
    fleet_of,
    job,
    make_policy,
    names,
    nodes,
    pool,
    running,
    static,
)

DEADLINE = pool("deadline")
BUSY = nodes(2, "a", "busy")


def said(name, pools, states, jobs=(), groups=("a", "b"), **fields):
    policy = make_policy(states, pools, groups, **fields)
    _, [found] = explain(name, policy, fleet_of(states), Snapshot(NOW, tuple(states), tuple(jobs)))
    return " ".join((found.summary, *found.because))


@pytest.mark.parametrize(
    ("states", "others", "asks", "fields", "expected"),
    [
        (nodes(2, "a"), [], {}, {}, "gets its nodes. It must start within 24 h"),
        (nodes(1, "b"), [], {}, {}, "has room in b"),
        (nodes(2, "a"), [], {"count": 3}, {}, "gets 2 of its 3 slots"),
        (nodes(2, "a"), [], {"state": "blocked"}, {}, "more nodes would not bring"),
        (nodes(2, "a"), [], {"gpus": 1}, {}, "No usable node that may join b"),
        (nodes(2, "a"), [], {"nodes": 3}, {}, "only 2 that may join b fit"),
        (nodes(2, "a"), [job(2, "a", count=2, deadline=at(0))], {}, {}, "turn comes first: 2"),
        (nodes(2, "a", since=NOW), [], {}, {}, "within min_stay or a lease: 2"),
        (nodes(2, "a", barred=(Bar("b", "x"),)), [], {}, {}, "can't join b: x"),
        (
            nodes(2, "a", barred=(Bar("b", BACKOFF, at(300)),)),
            [],
            {},
            {},
            f"barred from b ({BACKOFF}): 2",
        ),
        (nodes(2, "a"), [], {}, {"groups": {"a": {"min": 2}, "b": {}}}, "a has a min of 2: 2"),
        (nodes(2, "a"), [], {"licenses": ("x",)}, {"licenses": {"x": 0}}, "x has no free seat"),
        (nodes(2, "a"), [], {}, {"guards": Guards(per_hour=0)}, "deferred: per_hour"),
        (BUSY + nodes(1, "a", prefix="new", since=NOW), running(BUSY), {}, {}, "at 67% load"),
        (BUSY, running(BUSY), {}, {}, "no other busy node yields"),
    ],
)
def test_every_job_is_told_why_it_waits(states, others, asks, fields, expected):
    assert expected in said("1", DEADLINE, states, [job(1, "b", **asks), *others], **fields)


@pytest.mark.parametrize(
    ("pools", "about_job", "about_group"),
    [
        (static(a=1, b="rest"), "No demand-driven pool serves b", "gives b the rest"),
        (DEADLINE, "it is first", "room for 1 of 1 job"),
        (pool("fair_share"), "ann scores 32,000", "Moving from a: 2 nodes"),
        (pool("weighted"), "a weight of 100 in 100", "granted 2 of the 2 nodes it wants"),
    ],
)
def test_each_algorithm_shows_its_numbers(pools, about_job, about_group):
    jobs = [job(1, "b", count=2, user="ann")]
    assert about_job in said("1", pools, nodes(3, "a"), jobs)
    assert about_group in said("b", pools, nodes(3, "a"), jobs)


@pytest.mark.parametrize(
    ("pools", "changes", "expected"),
    [
        (
            static(b="100%"),
            {"state": "busy"},
            "moves from a to b. main: b gets 100%. Its work is stopped at once",
        ),
        (static(a="100%"), {}, "a can't do without it: main: a gets 100%"),
        (DEADLINE, {}, "a node that nobody needs stays"),
        (DEADLINE, {"since": at(-10)}, "It arrived 10 s ago"),
        (DEADLINE, {"state": "held", "reason": "bad DIMM"}, "is held, so it stays in a. bad DIMM"),
        (DEADLINE, {"state": "unknown", "absent_since": at(-180)}, "away for 3 min"),
    ],
)
def test_a_node_is_told_why_it_is_where_it_is(pools, changes, expected):
    assert expected in said("a1", pools, [replace(nodes(1, "a")[0], **changes)])


def budget(states, most, **others):
    regions = [Region("eu", names(states), most)]
    regions += [Region(name, names(each)) for name, each in others.items()]
    return {"regions": {region.name: region for region in regions}}


def test_a_job_is_not_promised_room_on_nodes_whose_moves_are_deferred():
    fields = {"groups": {"a": {}, "b": {"min": 1}}, "guards": Guards(per_hour=0)}
    text = said("1", DEADLINE, nodes(4, "a"), [job(1, "b")], **fields)
    assert "waits for deferred moves" in text and "per_hour" in text


def test_a_deferred_move_changes_no_account_of_the_targets():
    text = said(
        "b", static(b="100%"), nodes(2), groups={"b": {"min": 1}}, guards=Guards(per_hour=0)
    )
    assert "its target is 2" in text and "at a limit" not in text


def test_two_jobs_are_not_promised_the_same_room():
    states = nodes(1, "b", "busy")
    jobs = [*running(states, cpus=4), job(1, "b", cpus=4, deadline=at(0)), job(2, "b", cpus=4)]
    calm = Placement(preempt_above=1)
    for name, expected in (("1", "has room in b"), ("2", "Job 2 waits"), ("b", "room for 1 of 2")):
        assert expected in said(name, DEADLINE, states, jobs, placement=calm)


def test_a_job_that_needs_held_nodes_is_not_written_off():
    states = nodes(1, "a") + nodes(2, "b", "held")
    text = said("1", DEADLINE, states, [job(1, "b", nodes=3)])
    assert "never" not in text and "2 held or unknown nodes: b[1-2]" in text


def test_a_weighted_job_is_told_of_the_licence_or_the_budget_that_stops_it():
    states, weighted = nodes(3), pool("weighted")
    jobs = [job(1, "b", count=3, licenses=("x",))]
    assert "x has no free seat" in said("1", weighted, states, jobs, licenses={"x": 0})
    assert "eu has a budget of 1" in said("1", weighted, states, jobs, **budget(states, 1))


def test_a_group_is_at_no_limit_that_it_has_not_reached():
    eu, us = nodes(2, "a"), nodes(2)
    groups = {"a": {}, "b": {"max": 2, "regions": ("us",)}}
    assert "limit" not in said("b", DEADLINE, eu + us, groups=groups, **budget(eu, 2, us=us))


def test_a_budget_is_named_where_it_shrinks_a_pool_or_keeps_a_node_spare():
    states = nodes(2, "a") + nodes(2)
    assert "budgets afford 2" in said("a", DEADLINE, states, **budget(states, 2))
    text = said("spare1", static(a="100%"), states, **budget(states, 2))
    assert "can't join a or b: region eu has a budget of 2" in text


def test_a_busy_node_is_told_the_load_that_the_plan_goes_by():
    states = BUSY + nodes(2)
    text = said("a1", DEADLINE, states, [*running(BUSY), job(1, "b")], **budget(states, 2))
    assert "see 100%" in text


def test_each_busy_node_is_kept_from_a_job_for_its_own_reason():
    new = nodes(1, "c", "busy", since=NOW)
    jobs = [*running(BUSY + new), job(1, "b", deadline=at(0))]
    text = said("1", DEADLINE, BUSY + new, jobs, {"a": {"min": 2}, "b": {}, "c": {}})
    assert "(a has a min of 2): 2" in text and "(within min_stay or a lease): 1" in text


def test_an_unknown_node_is_not_called_spare():
    assert "spare." not in said("spare1", DEADLINE, nodes(1, state="unknown"))


@pytest.fixture
def offline(site):
    site.inventory("head\n[compute]\nn[1:4]\n")
    site.policy("""
        version: 1
        nodes: compute
        groups:
          a: {driver: slurm, controller: head}
          b: {driver: slurm, controller: head}
        pools:
          main: {share: 100%, algorithm: deadline}
        schedules:
          - name: night
            when: {days: mon-fri, from: "19:00", to: "07:00", timezone: UTC}
            groups: {b: {max: 2}}
        """)
    states = [{"name": f"n{n}", "group": "a", "state": "idle"} for n in range(1, 5)]
    jobs = [{"id": "7_[1-9]", "group": "b", "state": "pending", "count": 9, "user": "@all\x1b[2J|"}]
    site.write(
        "now.json",
        json.dumps({"version": 1, "time": NOW.isoformat(), "nodes": states, "jobs": jobs}),
    )
    return site


def test_the_command_explains_a_snapshot_at_any_moment(offline):
    [day] = offline.json("explain", "b", "--snapshot", "now.json")["explanations"]
    night = offline.json("explain", "b", "--snapshot", "now.json", "--at", "2027-01-04T20:00Z")
    assert (day["facts"]["target"], day["facts"]["waiting_tasks"]) == (3, 9)
    assert (night["schedule"], night["explanations"][0]["facts"]["target"]) == ("night", 2)


@pytest.mark.parametrize(("format", "harmful"), [("text", "\x1b"), ("markdown", "@all")])
def test_a_users_name_stays_text(offline, format, harmful):
    shown = offline.run("explain", "7", "--snapshot", "now.json", "--format", format).stdout
    assert "gets 3 of its 9 slots" in shown
    assert harmful not in shown


def test_an_unknown_name_is_bad_usage(offline):
    assert (
        'Did you mean "n' in offline.run("explain", "n11", "--snapshot", "now.json", code=2).stderr
    )


@pytest.mark.parametrize(("other_width", "named"), [(4, True), (3, False)])
def test_two_slurm_jobs_that_each_need_every_node_are_told_of_each_other(other_width, named):
    groups = {"a": {"slurm": True}, "b": {"slurm": True}}
    jobs = [job(1, "a", nodes=4), job(2, "b", nodes=other_width)]
    text = said("1", DEADLINE, nodes(2, "a") + nodes(2, "b"), jobs, groups)
    assert ("is stuck" if named else "It spans 4 nodes and can get 3") in text
    assert ("It and job 2 of b each keep a node that the other needs" in text) == named


def test_weighted_claims_no_node_that_another_groups_min_keeps():
    groups = {"a": {"min": 2}, "b": {}}
    text = said("b", pool("weighted"), nodes(3, "a"), [job(1, "b", count=5)], groups)
    assert "granted 1 of the 5 nodes" in text


def test_a_shortfall_is_not_blamed_on_the_budget_of_a_region_that_the_group_never_uses():
    eu, us = nodes(2, "a"), nodes(1)
    groups = {"a": {}, "b": {"min": 2, "regions": ("us",)}}
    text = said("b", DEADLINE, eu + us, groups=groups, **budget(eu, 2, us=us))
    assert "1 short: only 1 usable" in text


def test_a_node_that_frees_a_budget_for_a_min_is_told_so():
    groups = {"a": {}, "b": {"min": 1, "nodes": ["spare1"]}}
    states = nodes(1, "a") + nodes(1)
    text = said("a1", DEADLINE, states, groups=groups, **budget(states, 1))
    assert "makes room for another node: region eu has a budget of 1" in text


def test_a_node_whose_work_is_awaited_is_said_to_be_drained():
    groups = {"a": {"slurm": True}, "b": {}}
    assert "It is drained first" in said("a1", static(b="100%"), BUSY, groups=groups)
