import json
from cProfile import Profile
from datetime import timedelta

import pytest

from reconciler.model.errors import InputError
from reconciler.model.fleet import Node
from reconciler.model.plan import Move
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job
from reconciler.model.specs import DriverSpec
from reconciler.simulation.services import immovable
from tests.support.simulation import START, cluster_of, driver_of, fleet_of, service, slurm


def busy_node(group, folder=None):
    fleet = fleet_of(group)
    groups = (
        slurm("batch", fleet),
        slurm("debug", fleet),
        slurm("urgent", fleet, exclusive=True),
        service("render", fleet),
        service("desks", fleet, stop_is_safe=True),
    )
    cluster = cluster_of(fleet, *groups, folder=folder)
    if not cluster.world.jobs():
        cluster.submit(Job("1", group, "pending", runtime_s=600))
    return cluster


def step(cluster, action, group):
    move = Move("n1", group, group, "manual", "")
    return getattr(driver_of(cluster, group), action)([move])["n1"]


def harm(cluster):
    return [each.kind for each in cluster.world.harm]


def test_a_move_made_in_order_does_no_harm():
    cluster = busy_node("batch")
    step(cluster, "drain", "batch")
    cluster.advance(600)
    assert step(cluster, "remove", "batch").drained
    assert step(cluster, "add", "render").open
    assert (cluster.members("render"), cluster.members("batch"), harm(cluster)) == (["n1"], [], [])


def test_work_runs_on_when_its_node_changes_partition():
    cluster = busy_node("batch")
    seen = step(cluster, "add", "debug")
    assert (seen.groups, seen.busy, harm(cluster)) == (("debug",), True, [])


def test_stopping_a_service_that_was_not_drained_kills_its_job():
    cluster = busy_node("render")
    step(cluster, "remove", "render")
    assert (harm(cluster), cluster.world.jobs()) == (["job killed"], [])


def test_a_service_that_is_safe_to_stop_requeues_its_job():
    cluster = busy_node("desks")
    step(cluster, "remove", "desks")
    assert (harm(cluster), [job.state for job in cluster.world.jobs()]) == ([], ["pending"])


def test_joining_an_exclusive_group_while_busy_kills_the_job():
    cluster = busy_node("batch")
    step(cluster, "add", "urgent")
    assert harm(cluster) == ["job killed"]


def test_evicting_work_whose_group_did_not_agree_kills_it():
    cluster = busy_node("batch")
    step(cluster, "drain", "batch")
    step(cluster, "evict", "batch")
    assert harm(cluster) == ["job killed"]


def test_adding_a_node_before_its_old_work_has_ended_is_two_systems():
    cluster = busy_node("batch")
    step(cluster, "drain", "batch")
    step(cluster, "add", "render")
    assert harm(cluster) == ["two systems"]


def test_putting_a_held_node_to_work_elsewhere_lifts_an_outside_drain():
    cluster = busy_node("batch")
    cluster.hold("n1", "bad DIMM")
    cluster.advance(600)
    step(cluster, "add", "render")
    assert harm(cluster) == ["outside drain lifted"]


def test_an_unreachable_node_is_absent_to_slurm_and_unknown_to_a_service():
    cluster = busy_node("batch")
    cluster.set_reachable("n1", False)
    assert step(cluster, "drain", "batch").absent
    assert step(cluster, "add", "render").unknown
    assert cluster.world.seat("n1", "batch").in_service


def test_a_failing_step_changes_nothing_and_an_unanswered_one_does():
    cluster = busy_node("batch")
    cluster.faults.failing.add(("add", "n1"))
    cluster.faults.unanswered.add(("drain", "n1"))
    assert step(cluster, "add", "debug").error
    assert step(cluster, "drain", "batch").unknown
    seat = cluster.world.seat("n1", "batch")
    assert (seat.group, seat.drained) == ("batch", True)


def test_only_saving_writes_and_the_next_run_goes_on_from_there(tmp_path):
    first = busy_node("batch", tmp_path)
    step(first, "drain", "batch")
    first.submit(Job("2", "batch", "pending", runtime_s=5))
    assert not list(tmp_path.iterdir())
    first.save()
    second = busy_node("batch", tmp_path)
    assert second.world.jobs() == first.world.jobs()
    assert second.world.seat("n1", "batch").drained


def test_the_clock_follows_the_wall_clock_between_runs(tmp_path):
    busy_node("batch", tmp_path).save()
    (path,) = tmp_path.iterdir()
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved | {"wall_clock": saved["wall_clock"] - 3600}))
    fleet = fleet_of("batch")
    later = cluster_of(fleet, slurm("batch", fleet), folder=tmp_path)
    assert later.time >= START + timedelta(hours=1)
    assert later.world.jobs() == []


def test_no_two_runs_share_a_moment_so_their_history_is_in_order(tmp_path):
    first = busy_node("batch", tmp_path)
    first.save()
    assert busy_node("batch", tmp_path).time > first.time


def test_every_mistake_in_the_first_state_is_named():
    wrong = {"simulated_group": "bacth", "simulated_busy": "1h", "simulated_queue": "batch lots"}
    fleet = {"n1": Node("n1", vars=wrong)}
    with pytest.raises(InputError) as raised:
        cluster_of(fleet, slurm("batch", fleet))
    assert [each.source for each in raised.value.mistakes] == [f"{name} of n1" for name in wrong]
    assert 'Did you mean "batch"?' in str(raised.value)


def drained_with_services(*replicas):
    """Nodes that each run so many of four replicas. The first is drained."""
    fleet = {
        f"n{n}": Node(
            f"n{n}", cpus=4, vars={"simulated_group": "a", "simulated_services": f"{k}/4"}
        )
        for n, k in enumerate(replicas, 1)
    }
    cluster = cluster_of(fleet, Group("a", Consolidating(), frozenset(fleet)))
    step(cluster, "drain", "a")
    return cluster


class Consolidating(DriverSpec):
    consolidates = True


@pytest.mark.parametrize(
    ("replicas", "why"),
    [((3, 3, 2), ""), ((3, 3, 3, 4), "job a-n1-3 has no room on the nodes that stay")],
)
def test_services_move_only_if_all_have_room_together(replicas, why):
    seen = step(drained_with_services(*replicas), "evict", "a")
    assert (seen.immovable, seen.busy) == (why, bool(why))


def test_looking_for_a_services_room_tries_no_more_nodes_in_a_larger_group():
    def calls(nodes):
        cluster = drained_with_services(*[1] * nodes)
        with Profile() as profile:
            immovable(cluster.world, cluster.world.seat("n1", "a"))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(300) < 2 * calls(3)
