from dataclasses import replace

import pytest

from reconciler.model.errors import FailedError
from reconciler.model.policy import Region
from reconciler.model.snapshot import LicenseUse
from reconciler.model.specs import PluginRef
from tests.support.planning import (
    NOW,
    job,
    make_policy,
    names,
    nodes,
    planned,
    pool,
    running,
    targets,
)


def task(group, count, **fields):
    return job(group, group, count=count, **{"concurrent": 1} | fields)


def weighted(jobs, states=None, budget=100, cost=1, pre_job="conservative", seats=5, elsewhere=2):
    states = states or nodes(100)
    regions = {"eu": Region("eu", names(states), budget, {"a": cost})}
    main = pool("weighted", options={"pre_job": pre_job})
    policy = make_policy(states, main, regions=regions, licenses={"nuke": seats})
    result = planned(policy, states, jobs, licenses=(LicenseUse("nuke", elsewhere),))
    return tuple(targets(result).values())


@pytest.mark.parametrize(
    ("jobs", "setting", "expected"),
    [
        ([task("a", 10, concurrent=4)], {}, (3, 0)),
        ([task("a", 10)], {"budget": 10, "cost": 3}, (3, 0)),
        ([task("a", 100, priority=75), task("b", 100, priority=25)], {"budget": 12}, (9, 3)),
        ([task("a", 10, licenses=("nuke",))], {}, (3, 0)),
        ([task("a", 10, licenses=("Nuke",))], {}, (3, 0)),
        ([task("a", 10, pre_job="pending")], {}, (1, 0)),
        ([task("a", 10, pre_job="pending")], {"pre_job": "normal"}, (11, 0)),
        ([task("a", 10, pre_job="pending")], {"pre_job": "ignore"}, (10, 0)),
        ([task("a", 10, pre_job="running")], {}, (1, 0)),
        ([task("a", 2, priority=90), task("b", 20, priority=10)], {}, (2, 20)),
        (
            [task("a", 10, priority=90, licenses=("nuke",)), task("b", 10, priority=10)],
            {"elsewhere": 5},
            (0, 10),
        ),
        ([task("a", 0, post_job="pending"), task("b", 3, post_job="pending")], {}, (1, 3)),
        ([task("a", 10, concurrent=None, cpus=2)], {}, (3, 0)),
    ],
)
def test_wants_weights_budgets_and_licences_give_the_documented_counts(jobs, setting, expected):
    assert weighted(jobs, **setting) == expected


def test_running_and_queued_tasks_count_together():
    busy = nodes(1, "a", "busy")
    jobs = [
        task("a", 3, concurrent=4, state="running", runs_on=("a1",)),
        task("a", 5, concurrent=4),
    ]
    assert weighted(jobs, busy + nodes(9)) == (2, 0)


def test_work_of_a_group_that_the_policy_lacks_has_no_weight():
    stray = task("old", 3, concurrent=None, state="running")
    assert weighted([stray, task("a", 2)]) == (2, 0)


def test_idle_nodes_that_fill_a_budget_make_way():
    jobs = [task("a", 100, priority=75), task("b", 100, priority=25)]
    assert weighted(jobs, nodes(12, "b") + nodes(20), budget=12) == (9, 3)


@pytest.mark.parametrize(("bystanders", "expected"), [(0, (9, 3)), (2, (14, 0))])
def test_busy_nodes_follow_the_weights_only_at_high_load(bystanders, expected):
    busy = nodes(12, "a", "busy")
    jobs = [*running(busy, priority=75), task("a", 88, priority=75), task("b", 100, priority=25)]
    idle = nodes(bystanders, "a", prefix="new", since=NOW)
    assert weighted(jobs, busy + idle, budget=12 + bystanders) == expected


def test_pools_over_two_sets_of_nodes_serve_a_job_once():
    cpu, gpu = nodes(3, prefix="cpu"), nodes(9, prefix="gpu")
    pools = {"c": pool("weighted", nodes=names(cpu)), "g": pool("weighted", nodes=names(gpu))}
    assert targets(planned(make_policy(cpu + gpu, pools), cpu + gpu, [task("a", 4)]))["a"] == 4


def test_a_slight_lead_moves_nothing_and_a_clear_one_does():
    states = nodes(6, "a") + nodes(5, "b")
    assert weighted([task("a", 100), task("b", 105)], states) == (6, 5)
    assert weighted([task("a", 100), task("b", 115)], states) == (5, 6)


def test_weight_that_no_node_can_serve_costs_others_nothing():
    states = nodes(2, prefix="gpu", gpus=1) + nodes(10)
    assert weighted([task("a", 100, gpus=1, priority=99), task("b", 100)], states) == (2, 10)


def plugin(decide, states=None, jobs=(), groups=("a", "b"), **fields):
    states = states or nodes(10)
    mine = pool("mine", decide=decide, plugin=PluginRef("mine", None))
    return planned(make_policy(states, mine, groups, **fields), states, jobs)


def test_a_plugin_sees_its_pool_and_its_answer_is_followed():
    views = []
    states = nodes(2, "a") + nodes(1, "a", "held", prefix="down") + nodes(8)
    result = plugin(lambda view: views.append(view) or {"b": 3}, states, [task("b", 1)])
    assert targets(result) == {"a": 2, "b": 3}
    [view] = views
    assert (view.size, view.groups["a"].current, len(view.jobs)) == (10, 2, 1)
    assert view.regions["default"].budget == 10


def test_a_plugins_answer_is_bound_like_any_other():
    groups = {"a": {"max": 2}, "b": {}}
    assert targets(plugin(lambda _: {"a": 10**9, "b": 3}, groups=groups)) == {"a": 2, "b": 3}
    assert targets(plugin(lambda _: {"a": 40, "b": 10})) == {"a": 8, "b": 2}
    licensed = [replace(task("a", 9), licenses=("nuke",))]
    assert targets(plugin(lambda _: {"a": 9}, jobs=licensed, licenses={"nuke": 4}))["a"] == 4


def test_a_plugin_may_answer_by_region():
    eu, us = nodes(5, prefix="eu"), nodes(5, prefix="us")
    regions = {"eu": Region("eu", names(eu), 1), "us": Region("us", names(us))}
    result = plugin(lambda _: {"a": {"eu": 2, "us": 3}}, eu + us, regions=regions)
    assert result.groups["a"].regions == {"eu": 1, "us": 3}


def crash(view):
    raise FailedError("ZeroDivisionError in line 3")


def test_a_plugin_that_fails_is_an_error_and_nothing_moves():
    states = nodes(4, "b") + nodes(4)
    result = plugin(crash, states, groups={"a": {}, "b": {"idle_timeout_s": 1}})
    assert result.moves == ()
    assert "ZeroDivisionError" in result.problems[0].message


@pytest.mark.parametrize("queued", [0, 1])
def test_running_pods_want_no_node_beside_the_one_that_they_share(queued):
    pods = [job(f"pod{n}", "a", state="running", cpus=1, runs_on=("a1",)) for n in range(8)]
    jobs = [*pods, *[job("new", "a")] * queued, job(1, "b", count=3, priority=1)]
    assert weighted(jobs, nodes(1, "a", "busy") + nodes(3, "b")) == (1 + queued, 3 - queued)


def test_a_plugins_answer_drains_busy_nodes_though_no_job_waits():
    result = plugin(lambda _: {"a": 5, "b": 5}, nodes(10, "a", "busy"))
    assert targets(result) == {"a": 5, "b": 5}
    assert [(move.destination, move.drains) for move in result.moves] == [("b", True)] * 5


@pytest.mark.parametrize("size", [5, 20], ids=["fleet has room", "fleet is crowded"])
def test_a_plugins_answer_drains_only_in_the_regions_whose_load_is_high(size):
    eu, us = nodes(size, "a", "busy", "eu"), nodes(8, "a", "busy", "us") + nodes(2, "a", since=NOW)
    regions = {"eu": Region("eu", names(eu)), "us": Region("us", names(us))}
    answer = {"b": {"eu": 3, "us": 5}}
    result = plugin(lambda _: answer, eu + us, [task("b", 1)], regions=regions)
    assert result.groups["b"].regions == {"eu": 3, "us": 0}
    assert [move.node in names(eu) for move in result.moves] == [True] * 3
