"""Real queues deciding where nodes go, through the real command over SSH."""

import pytest

from tests.lab.base import until
from tests.support.slurm import HOSTS, NODES, observe, partitions, slurm_driver


@pytest.fixture
def starved(site, each_slurm):
    """A cluster whose partition b has only n8, under a deadline policy that weighs no move."""
    site.inventory(HOSTS)
    site.policy(partitions(None, move_time="0s"))
    each_slurm.update("PartitionName=a", "Nodes=n[1-7]")
    each_slurm.update("PartitionName=b", "Nodes=n8")
    return each_slurm


def test_jobs_in_a_starved_partition_pull_idle_nodes_and_run(site, starved):
    array = starved.submit("-p", "b", "--array=1-3", "--exclusive")
    until(lambda: starved.job(array) == "PENDING,RUNNING")
    assert len(site.apply()["moves"]) == 2
    starved.wait_for(array, "RUNNING")
    assert not site.plan()["moves"]


def test_a_four_node_job_in_a_one_node_partition_gets_its_four(site, starved):
    # Slurm 24.11 refuses a job that is wider than its partition is at that moment.
    starved.update("PartitionName=b", "Nodes=n[5-8]")
    job = starved.submit("-p", "b", "-N4", "--hold")
    starved.update("PartitionName=b", "Nodes=n8")
    starved.run("scontrol", "release", job)
    until(lambda: starved.job(job, "Reason").startswith("Partition"))
    assert len(site.apply()["moves"]) == 3
    starved.wait_for(job, "RUNNING")


def test_held_and_dependent_jobs_pull_no_node(site, starved):
    running = starved.occupy("n8", "-p", "b", "--exclusive")
    starved.submit("-p", "b", "--exclusive", "--hold")
    starved.submit("-p", "b", "--exclusive", f"--dependency=afterok:{running}")
    assert not site.apply()["moves"]
    assert starved.members("b") == ["n8"]


def test_a_job_pulls_a_node_once_its_dependency_is_met(site, starved):
    starved.occupy("n8", "-p", "b", "--exclusive")
    first = starved.occupy("n1", "-p", "a")
    second = starved.submit("-p", "b", "--exclusive", f"--dependency=afterok:{first}")
    starved.finish(first)
    starved.wait_for(second, "(null)", "Dependency")
    until(lambda: site.apply()["moves"])
    starved.wait_for(second, "RUNNING")


def test_the_last_node_that_a_pending_job_fits_on_is_not_taken(site, each_slurm):
    slurm = each_slurm
    slurm.configure(node_settings="Features=plain")
    slurm.update("NodeName=n5", "AvailableFeatures=big", "ActiveFeatures=big")
    first = slurm.occupy("n[5-8]", "-p", "b", "-N4", "--exclusive", "--no-requeue")
    picky = slurm.submit("-p", "b", "-C", "big")
    site.inventory(HOSTS)
    site.policy(partitions({"a": 7, "b": 1}))
    site.apply()
    assert slurm.members("b") == ["n5"]
    slurm.finish(first)
    slurm.wait_for(picky, "RUNNING")


def test_a_running_job_keeps_the_nodes_that_it_would_need_if_requeued(site, slurm):
    job = slurm.submit("-p", "b", "-N3", "--exclusive")
    slurm.wait_for(job, "RUNNING")
    site.inventory(HOSTS)
    site.policy(partitions({"a": 7, "b": 1}))
    assert site.apply()["status"] == "waiting"
    assert len(slurm.members("b")) == 3
    slurm.finish(job)
    site.apply()
    assert len(slurm.members("b")) == 1


@pytest.mark.parametrize("requeue", [False, True])
def test_urgent_work_requeues_running_jobs_only_where_the_group_agrees(site, starved, requeue):
    policy = partitions(None, exclusive=True)
    policy["groups"]["a"] |= {"sla": "30d"} | ({"preempt": "requeue"} if requeue else {})
    policy["groups"]["b"] |= {"sla": "1m"}
    site.policy(policy)
    slow = starved.submit("-p", "a", "--array=1-7", "--exclusive", "-t", "600")
    starved.wait_for(slow, "RUNNING")
    starved.occupy("n8", "-p", "b", "--exclusive", "-t", "600")
    urgent = starved.submit("-p", "b", "--exclusive", "-t", "10")
    if requeue:
        site.apply("--wait", "2m")
        starved.wait_for(urgent, "RUNNING")
    else:
        assert site.apply()["status"] == "waiting"
    states = starved.run("squeue", "-h", "-r", "-t", "all", "-j", slow, "-o", "%T").split()
    assert (len(states), states.count("RUNNING"), states.count("PENDING")) == (
        7,
        7 - requeue,
        requeue,
    )


@pytest.mark.parametrize("wanted", ["--tmp=1G", "--sockets-per-node=2", "--cores-per-socket=4"])
def test_a_job_cannot_run_on_nodes_that_lack_its_disk_sockets_or_cores(slurm, wanted):
    big = "CPUs=8 Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 TmpDisk=2000 RealMemory=16000"
    slurm.configure(
        f"NodeName=big NodeAddr=127.0.0.1 Port=17099 {big}",
        partitions={"a": "n[1-4],big", "b": "n[5-8]"},
        node_settings="Sockets=1 CoresPerSocket=2 ThreadsPerCore=4",
    )
    slurm.submit("-p", "a", "--begin=now+200", wanted)
    (job,) = observe(slurm_driver(slurm.env, (*NODES, "big"))).jobs
    assert job.not_on == NODES
