"""Demand-driven plans from files, through the real command."""

import json

import pytest

NOW, SOON = "2027-01-04T10:00:00Z", "2027-01-04T10:10:00Z"
DEADLINE = {"main": {"share": "100%", "algorithm": "deadline"}}
MIXED = {
    "deadline": {"share": "70%", "algorithm": "deadline"},
    "fair_share": {"share": "30%", "algorithm": "fair_share"},
}


def offline(site, pools, busy, jobs, group="a", **rules):
    """A hundred nodes in one group, of which the first `busy` run a job that is due tomorrow."""
    names = [f"n{number:03}" for number in range(100)]
    worker = {"driver": "systemd", "unit": "w.service", "stop_is_safe": True}
    groups = {
        name: worker | {"unit": f"{name}.service", "demand": {"file": "q.json"}} for name in "ab"
    }
    site.write("q.json", "[]")
    site.inventory("[compute]\nn[000:099] reconcile_cpus=1\n")
    site.policy({"version": 1, "nodes": "compute", "groups": groups, "pools": pools} | rules)
    nodes = [
        {"name": name, "group": group, "state": "busy" if at < busy else "idle"}
        for at, name in enumerate(names)
    ]
    work = [
        {"id": name, "group": group, "user": "hog", "state": "running", "runs_on": [name]}
        for name in names[:busy]
    ]
    queue = [{"id": str(at), "state": "pending"} | job for at, job in enumerate(jobs)]
    snapshot = {"version": 1, "time": NOW, "nodes": nodes, "jobs": work + queue}
    site.write("now.json", json.dumps(snapshot))
    return site.plan("--snapshot", "now.json")


@pytest.mark.parametrize("busy", [0, 100])
@pytest.mark.parametrize(("pools", "expected"), [(MIXED, 30), (DEADLINE, 0)])
def test_only_fair_share_gets_a_second_user_past_10000_urgent_jobs(site, busy, pools, expected):
    flood = [{"group": "a", "user": "hog", "deadline": SOON}] * 10_000
    plan = offline(site, pools, busy, [*flood, {"group": "b", "user": "light", "count": 50}])
    assert plan["groups"]["b"]["target"] == expected


@pytest.mark.parametrize(("busy", "drained"), [(89, 0), (95, 15)])
def test_busy_nodes_are_drained_only_at_high_load_and_only_as_needed(site, busy, drained):
    plan = offline(site, DEADLINE, busy, [{"group": "b", "count": 20, "deadline": SOON}])
    assert sum(move["busy"] for move in plan["moves"]) == drained
    assert len(plan["moves"]) == 100 - busy + drained


def test_weights_divide_a_regions_budget(site):
    jobs = [
        {"group": group, "count": 100, "concurrent": 1, "priority": priority}
        for group, priority in (("a", 75), ("b", 25))
    ]
    pools = {"main": {"share": "100%", "algorithm": "weighted"}}
    regions = {"eu": {"nodes": "compute", "budget": 12}}
    plan = offline(site, pools, 0, jobs, group=None, regions=regions)
    assert [plan["groups"][group]["target"] for group in "ab"] == [9, 3]
