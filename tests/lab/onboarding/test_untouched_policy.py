"""What `init` writes for a cluster with unlike nodes is safe to leave running, and to edit."""

import yaml

from reconciler.model.names import expand
from tests.lab.servers.campus import PARTITIONS

MANAGED = ("batch", "bigmem", "gpu", "physics", "chem")


def follow_the_queues(site):
    path = site.folder / "policies/main.yaml"
    policy = yaml.safe_load(path.read_text())
    pools = {"main": {"share": "100%", "algorithm": "deadline"}}
    path.write_text(yaml.safe_dump(policy | {"pools": pools}))


def test_it_moves_nothing_whatever_is_drained_reserved_or_released(site, campus):
    def assert_at_rest():
        done = site.apply()
        assert (done["moves"], done["status"]) == ([], "converged")

    campus.drain("c08", "bad DIMM")
    assert tuple(site.json("init", "--from-slurm", "head")["groups"]) == MANAGED
    campus.drain("g01,k[01-02]", "bad DIMM")
    assert_at_rest()
    campus.reserve("course", "c[01-07],g[03-05]")
    assert_at_rest()
    campus.run("scontrol", "delete", "ReservationName=course")
    campus.update("NodeName=c08,g01,k[01-02]", "State=RESUME")
    assert_at_rest()
    for name in MANAGED:
        assert set(campus.members(name)) == set(expand(PARTITIONS[name]))


def test_a_partition_whose_nodes_are_all_drained_takes_no_others(site, slurm):
    site.run("init", "--from-slurm", "head")
    slurm.drain("n[5-8]", "new switch")
    plan = site.plan()
    assert (plan["moves"], plan["status"]) == ([], "converged")


def test_following_the_queues_keeps_special_nodes_and_plain_work_apart(site, campus):
    site.run("init", "--from-slurm", "head")
    follow_the_queues(site)
    flood = campus.submit("-p", "batch", "--exclusive", "--array=1-30")
    assert site.plan()["moves"] == []
    campus.run("scancel", flood)
    for partition, user in {"gpu": "u1", "bigmem": "u1", "chem": "owner2"}.items():
        campus.submit("-p", partition, "--exclusive", "--array=1-9", user=user)
    assert site.plan()["moves"] == []


def test_following_the_queues_shares_plain_nodes_and_empties_no_partition(site, slurm):
    site.run("init", "--from-slurm", "head")
    follow_the_queues(site)
    slurm.submit("-p", "a", "--exclusive", "--array=1-30")
    site.apply()
    assert (len(slurm.members("a")), len(slurm.members("b"))) == (7, 1)


def test_of_partitions_on_the_same_nodes_the_one_with_the_work_is_managed(site, slurm):
    slurm.configure(partitions=dict.fromkeys(("debug", "parallel", "serial"), "n[1-8]"))
    slurm.update("PartitionName=debug", "MaxTime=60", "MaxNodes=2")
    slurm.update("PartitionName=serial", "MaxNodes=1")
    slurm.submit("-p", "debug")
    assert list(site.json("init", "--from-slurm", "head", "quiet")["groups"]) == ["parallel"]
    slurm.submit("-p", "serial", "--array=1-20")
    assert list(site.json("init", "--from-slurm", "head", "busy")["groups"]) == ["serial"]
