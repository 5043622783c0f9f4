"""What the driver makes of real queues on the campus site."""

import pytest

from reconciler.model.snapshot import Resource
from tests.lab.base import sh, until
from tests.lab.servers.campus import NODES
from tests.support.slurm import observe, slurm_driver

CPU_NODES = tuple(NODES[:8])


def close(campus, nodes=NODES):
    """As our fence does, so that every job waits."""
    forever = ("Users=root", "Duration=infinite", "Flags=IGNORE_JOBS,OVERLAP")
    campus.reserve("closed", ",".join(nodes), *forever)


def queue(campus):
    seen = observe(slurm_driver(campus.env, NODES, ("batch", "gpu")))
    assert not seen.problems
    return seen.jobs


def demand(campus):
    return {job.id: job.count for job in queue(campus) if job.state == "pending"}


REQUESTS = {
    "": {"nodes": 1, "cpus": 1, "exclusive": False, "requeueable": False},
    "--exclusive": {"exclusive": True},
    "--exclusive=user": {"exclusive": False},
    "-n20": {"nodes": 3, "cpus": 7, "memory_mib": 700},
    "-n10 -c3": {"nodes": 5, "cpus": 6},
    "-n20 --mem=4000": {"nodes": 3, "memory_mib": 4000},
    "-n20 --mem-per-cpu=4000": {"nodes": 5, "cpus": 4, "memory_mib": 16000},
    "-n6 --ntasks-per-node=2": {"nodes": 3, "cpus": 2},
    "-N2-6": {"nodes": 2, "cpus": 1},
    "-N1-6 -n20": {"nodes": 3, "cpus": 7},
    "-x c[01-02]": {"not_on": ("c01", "c02")},
    "-N3 -w c01": {"nodes": 3, "including": ("c01",), "only_on": ()},
    "-N4 -C [ib1|ib2]": {"features": ("[ib1|ib2]",)},
    "-N3 -C [ib1*1&ib2*2]": {"features": ("ib1*1", "ib2*2")},
    "--prefer=genoa": {"features": ()},
    "-p gpu --gpus=6": {"nodes": 2, "gpus": 3, "cpus": 1},
    "-p gpu -n6 --gpus-per-task=a100:1": {"nodes": 2, "gpus": 3, "gpu_type": "a100"},
    "-p gpu --gpus=2 --cpus-per-gpu=3 --mem-per-gpu=1G": {"cpus": 6, "memory_mib": 2048},
    "-p gpu --gres=shard:1": {"gpus": 0, "resources": (Resource("shard", 1),)},
    "-p gpu --gres=shard:a100:2": {"resources": (Resource("shard:a100", 2),)},
    "-p short": {"group": "batch", "also_in": (), "only_on": CPU_NODES},
    "-p debug": {"group": "batch", "only_on": ("c01", "c02")},
}


def test_jobs_that_wait_behind_a_reservation_are_demand_for_what_they_ask(each_campus):
    close(each_campus)
    asked = {each_campus.submit(*request.split()): request for request in REQUESTS}
    for partition in ("scavenger", "bigmem"):
        each_campus.submit("-p", partition)
    until(lambda: "None" not in each_campus.job(",".join(asked), "Reason"))
    jobs = {asked[job.id]: job for job in queue(each_campus) if job.state == "pending"}
    assert {
        request: {key: getattr(job, key) for key in REQUESTS[request]}
        for request, job in jobs.items()
    } == REQUESTS


def test_a_held_job_of_an_unmanaged_partition_keeps_no_node_in_its_group(campus):
    campus.submit("-p", "debug", "-N2", "--hold")
    assert not queue(campus)


def test_a_running_job_keeps_what_it_would_ask_for_if_requeued(each_campus):
    again = each_campus.occupy("c01", "-N2", "-x", "c02", "-C", "ib1")
    once = each_campus.occupy("c05", "--no-requeue")
    jobs = {job.id: job for job in queue(each_campus)}
    assert (jobs[again].requeueable, jobs[once].requeueable) == (True, False)
    assert (jobs[again].including, jobs[again].not_on) == (("c01",), ("c02",))


def test_a_partition_that_gives_whole_nodes_makes_its_jobs_exclusive(each_campus):
    whole = "PartitionName=batch OverSubscribe=EXCLUSIVE "
    each_campus.configure(edit=lambda text: text.replace("PartitionName=batch ", whole))
    close(each_campus)
    each_campus.submit()
    assert [job.exclusive for job in queue(each_campus)] == [True]


@pytest.mark.parametrize(
    ("limit", "request_", "allowed"),
    [
        ("qos normal MaxJobsPU=2", "", (2, 2)),
        ("qos normal MaxTRESPA=cpu=16", "--exclusive", (2, 0)),
        ("qos normal GrpTRES=node=1", "-c2", (3, 1)),
        ("qos normal MaxTRESPerJob=cpu=2", "-c4", (0, 0)),
        ("account public GrpTRES=cpu=9", "-c2", (3, 1)),
        ("account root GrpJobs=1", "", (1, 0)),
        ("account public GrpTRESRunMins=cpu=60", "-t 30", (2, 0)),
        ("user u1 MaxJobs=1", "", (1, 3)),
    ],
)
def test_only_as_many_tasks_are_demand_as_slurm_then_starts(campus, limit, request_, allowed):
    campus.limit(*limit.split())
    close(campus)
    arrays = [campus.submit("--array=1-3", *request_.split(), user=user) for user in ("u1", "u2")]
    wanted = demand(campus)
    # Fair share decides which user goes first.
    assert sorted(wanted.get(array, 0) for array in arrays) == sorted(allowed)
    campus.run("scontrol", "delete", "ReservationName=closed")
    until(lambda: len(campus.run("squeue", "-hr", "-t", "R").splitlines()) == sum(allowed))
    assert not demand(campus)


def test_a_qos_overrides_an_association_and_a_partitions_qos_overrides_both(each_campus):
    campus = each_campus
    campus.limit("user", "u1", "MaxJobs=1")
    campus.limit("qos", "normal", "MaxJobsPU=3")
    campus.limit("qos", "capped", "MaxJobsPU=2")
    close(campus)
    first = campus.submit("--array=1-9")
    assert demand(campus) == {first: 3}
    campus.run("scancel", first)
    campus.update("PartitionName=batch", "QoS=capped")
    second = campus.submit("--array=1-9")
    assert demand(campus) == {second: 2}
    (rest,) = (job for job in queue(campus) if job.state == "blocked")
    assert (rest.count, rest.reason) == (7, "Limited by MaxJobsPU=2 of QOS capped")


def test_jobs_beyond_the_free_licences_are_no_demand(each_campus):
    each_campus.configure("Licenses=ansys:5")
    each_campus.occupy("c01", "-L", "ansys")
    close(each_campus)
    array = each_campus.submit("--array=1-9", "-L", "ansys:2")
    assert demand(each_campus) == {array: 2}


def test_a_heterogeneous_job_is_demand_only_if_each_component_may_start(each_campus):
    close(each_campus)
    components = ("-N2", ":", "-p", "gpu", "--qos=capped", "--gres=gpu:4")
    allowed = int(each_campus.submit(*components))
    each_campus.submit(*components)
    waiting = {int(job.id): job.group for job in queue(each_campus) if job.state == "pending"}
    assert waiting == {allowed: "batch", allowed + 1: "gpu"}


def test_a_job_that_slurm_has_held_for_its_constraints_is_blocked(each_campus):
    close(each_campus, ["c05", "c06", "c07", "c08"])
    job = each_campus.submit("-C", "genoa")
    each_campus.update("PartitionName=batch", "Nodes=c[01-04]")
    each_campus.wait_for(job, "BadConstraints", "Reason")
    assert [(job.state, job.reason) for job in queue(each_campus)] == [
        ("blocked", "BadConstraints")
    ]


def test_the_jobs_of_a_federations_other_clusters_are_not_ours(campus):
    with campus.federated() as sibling:
        close(campus, NODES[1:])
        ours = campus.submit("--clusters=campus", "-N2")
        theirs = ("--parsable", "--clusters=sibling", "-o", "/dev/null", "--wrap", "true")
        sh("sbatch", *theirs, env=sibling)
        until(lambda: len(campus.run("squeue", "-h").splitlines()) == 2)
        assert [job.id for job in queue(campus)] == [ours.partition(";")[0]]
        assert not observe(slurm_driver(campus.env, NODES, ["batch"])).nodes["c01"].held
