from dataclasses import replace

import pytest

from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.model.errors import InputError
from reconciler.model.fleet import Node
from reconciler.simulation.traces.records import Record, Trace
from reconciler.simulation.workload import Selection, workload
from tests.support.simulation import fleet_of, policy_of, slurm

FLEET = fleet_of(None, None, None, None, cpus=4)
ONE = Record("1", 1000, 60, 1, partition="a")


def made(*changes, fleet=FLEET, names=(), **selection):
    other = replace(slurm("b", fleet), driver=SlurmSpec(("head",), "long"))
    trace = Trace("trace", [replace(ONE, **change) for change in changes], names=dict(names))
    return workload(
        trace, policy_of(fleet, slurm("a", fleet), other), fleet, Selection(**selection)
    )


def jobs(*changes, **settings):
    return [arrival.job for arrival in made(*changes, **settings).arrivals]


def test_a_job_spans_as_many_nodes_as_its_processors_need():
    found = jobs(*({"processors": count} for count in (1, 4, 5, 16)))
    assert [(job.nodes, job.cpus) for job in found] == [(1, 1), (1, 4), (2, 3), (4, 4)]


def test_memory_constrains_only_where_the_nodes_memory_is_known():
    assert jobs({"memory_mib": 1e9})[0].memory_mib == 0
    known = {name: Node(name, cpus=4, memory_mib=1000) for name in FLEET}
    (job,) = jobs({"processors": 2, "memory_mib": 1800, "nodes": 2}, fleet=known)
    assert (job.nodes, job.memory_mib) == (2, 900)


def test_a_partition_is_a_groups_own_or_its_name_or_mapped():
    labels = ({"partition": label} for label in ("long", "A", "7", "odd"))
    found = jobs(*labels, names={("partition", "7"): "b"}, mapping={"odd": "a"})
    assert [job.group for job in found] == ["b", "a", "b", "a"]


def test_users_are_dealt_over_the_groups_in_the_order_of_their_ids():
    found = jobs(*({"user": user} for user in ("10", "2", "9", "2")), group_by="user")
    assert [job.group for job in found] == ["a", "a", "b", "a"]


def test_load_two_halves_the_time_between_arrivals():
    arrivals = made({"submitted": 1600}, {}, load=2).arrivals
    assert [arrival.time for arrival in arrivals] == [1000, 1300]
    assert len({arrival.job.id for arrival in arrivals}) == 2


def test_every_job_that_is_left_out_is_counted_with_its_reason():
    changes = {}, {"partition": "x"}, {"processors": 17}, {"gpus": 1}, {"processors": 9}
    assert made(*changes, widest=2).skipped == {
        'whose partition "x" is no group (see --map and --scavenger)': 1,
        "too large for the nodes that may join a": 2,
        "wider than 2 nodes": 1,
    }


def test_a_trace_that_maps_to_no_group_says_what_to_try():
    with pytest.raises(InputError, match=r"1 whose partition is unknown.*--group-by"):
        made({"partition": ""})
