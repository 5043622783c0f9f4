"""Demand gives a job the nodes that its scheduler would start it on."""

import pytest

from reconciler.model.snapshot import Resource
from tests.support.planning import (
    at,
    job,
    make_policy,
    moved,
    nodes,
    planned,
    pool,
    running,
    stuck,
)

on_demand = pytest.mark.parametrize("algorithm", ["deadline", "fair_share", "weighted"])


def plan_for(states, jobs, algorithm="deadline"):
    return planned(make_policy(states, pool(algorithm)), states, jobs)


def slices(count):
    return (Resource("nvidia.com/mig-1g.10gb", count),)


@on_demand
def test_resources_decide_which_nodes_fit_and_how_many_tasks_share_one(algorithm):
    states = nodes(3, "b") + nodes(3, prefix="mig", resources=slices(2))
    jobs = [job(1, "b", count=4, cpus=1, resources=slices(1))]
    assert moved(plan_for(states, jobs, algorithm)) == {"mig1": "b", "mig2": "b"}


def test_resources_that_running_work_has_are_no_room():
    own = nodes(1, "b", "busy", resources=slices(1))
    asks = {"cpus": 1, "resources": slices(1)}
    states = own + nodes(1, resources=slices(1))
    assert moved(plan_for(states, [*running(own, **asks), job(1, "b", **asks)])) == {"spare1": "b"}


@on_demand
def test_an_unschedulable_pod_has_no_room_on_members_in_service(algorithm):
    own = nodes(1, "b", "busy")
    jobs = [*running(own, cpus=1), job(1, "b", cpus=1, unschedulable=True)]
    assert moved(plan_for(own + nodes(2), jobs, algorithm)) == {"spare1": "b"}


@pytest.mark.parametrize(
    ("asks", "expected"),
    [
        ({"features": ("[p|q]",)}, {"q1", "q2", "q3"}),
        ({"features": ("q*2",)}, {"p1", "q1", "q2"}),
        ({"including": ("q3",)}, {"p1", "p2", "q3"}),
        ({"not_on": ("p1", "q1")}, {"p2", "q2", "q3"}),
    ],
)
def test_a_wide_job_gets_nodes_that_it_can_start_on_together(asks, expected):
    states = nodes(2, prefix="p", features=("p", "x")) + nodes(3, prefix="q", features=("q",))
    states = [*states, *nodes(5, "a", "busy", features=("x",))]
    assert moved(plan_for(states, [job(1, "b", nodes=3, **asks)])).keys() == expected


def test_a_job_that_no_one_alternative_has_enough_nodes_for_is_stuck():
    states = nodes(2, prefix="p", features=("p",)) + nodes(2, prefix="q", features=("q",))
    result = plan_for(states, [job(1, "b", nodes=3, features=("[p|q]",))])
    assert (result.moves, list(stuck(result))) == ((), ["1"])


@on_demand
def test_work_that_can_run_anywhere_leaves_a_node_to_work_that_needs_it(algorithm):
    states = nodes(1, prefix="n", gpus=2, features=("t4",)) + nodes(3, gpus=8, features=("a100",))
    jobs = [job(1, "a", gpus=1, deadline=at(0)), job(2, "b", gpus=1, features=("t4",))]
    assert moved(plan_for(states, jobs, algorithm)) == {"spare1": "a", "n1": "b"}


def test_a_pod_is_not_special_work_for_taking_one_of_a_nodes_pods():
    room = (Resource("pods", 110),)
    states = nodes(1, prefix="a", gpus=4, resources=room) + nodes(1, prefix="z", resources=room)
    pod = job(1, "b", resources=(Resource("pods", 1),))
    assert moved(plan_for(states, [pod])) == {"z1": "b"}
