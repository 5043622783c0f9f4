"""Real queues on the campus site deciding where nodes go, through the real command over SSH."""

import pytest

from tests.lab.base import until
from tests.lab.servers.campus import HOSTS


def declare(site, nodes, groups, split=None):
    """With no split it follows the queues."""
    pool = {"algorithm": "static", "split": split} if split else {"algorithm": "deadline"}
    partition = {"driver": "slurm", "controller": "head", "move_time": "0s"}
    site.inventory(HOSTS)
    site.policy(
        {
            "version": 1,
            "nodes": nodes,
            "groups": {
                name: settings if "driver" in settings else partition | settings
                for name, settings in groups.items()
            },
            "pools": {"main": {"share": "100%", **pool}},
            "guards": {"in_flight": "100%", "max_change": "100%", "min_stay": "0s"},
        }
    )


def farm(site):
    """A group that borrows nodes, with a file for each member."""
    member = f"{site.folder}/member.{{{{ node.name }}}}"
    commands = {"check": "test -e", "add": "touch", "remove": "rm"}
    hooks = {key: f"{command} {member}" for key, command in commands.items()}
    return {"driver": "command", "host": "head", "stop_is_safe": True, **hooks}


def test_six_small_jobs_pull_one_node(site, each_campus):
    each_campus.update("PartitionName=chem", "Nodes=k01")
    each_campus.update("PartitionName=short", "Nodes=")
    each_campus.occupy("k01", "-p", "chem", "-c8", "-t", "2-0", user="owner2")
    array = each_campus.submit("-p", "chem", "--array=1-6", user="owner2")
    declare(site, "cpu:k01", {"batch": {}, "chem": {}})
    assert len(site.apply()["moves"]) == 1
    each_campus.wait_for(array, "RUNNING")


def test_a_job_waits_for_its_own_node_unless_a_move_is_much_quicker(site, campus):
    campus.update("PartitionName=chem", "Nodes=k01")
    campus.update("PartitionName=short", "Nodes=")
    campus.occupy("k01", "-p", "chem", "-c8", "-t", "10", user="owner2")
    job = campus.submit("-p", "chem", user="owner2")
    declare(site, "cpu:k01", {"batch": {}, "chem": {"move_time": "15m"}})
    assert not site.apply()["moves"]
    assert "waits for chem's own nodes" in site.run("explain", job).stdout
    declare(site, "cpu:k01", {"batch": {}, "chem": {"move_time": "5s"}})
    assert len(site.apply()["moves"]) == 1
    campus.wait_for(job, "RUNNING")
    [measured] = site.json("snapshot")["move_times"]
    assert measured["group"] == "chem" and measured["seconds"] < 120


def test_jobs_of_a_time_tier_bring_lent_nodes_back_and_scavengers_do_not(site, each_campus):
    groups = {"batch": {}, "farm": farm(site)}
    declare(site, "cpu", groups, {"batch": 2, "farm": 6})
    site.apply()
    declare(site, "cpu", groups)
    scavengers = each_campus.submit("-p", "scavenger", "-C", "ib2|ib1", "--array=1-19", "-c8")
    until(lambda: each_campus.job(scavengers) == "PENDING,RUNNING")
    assert not site.plan()["moves"]
    each_campus.run("scancel", scavengers)
    each_campus.submit("-p", "short", "--array=1-19", "-c8")
    site.apply()
    until(lambda: len(each_campus.run("squeue", "-hr", "-t", "R").splitlines()) == 8)


def test_one_job_is_requeued_for_a_user_whose_qos_lets_one_job_start(site, each_campus):
    campus = each_campus
    whole = ("--gres=gpu:4", "-t", "600")
    slow = campus.submit("-p", "physics", "--array=1-4", *whole, user="owner1")
    others = campus.submit("-p", "gpu", "--array=1-2", *whole, user="u2")
    campus.wait_for(f"{slow},{others}", "RUNNING")
    urgent = [campus.submit("-p", "gpu", "--qos=capped", "--gres=gpu:4") for _ in range(3)]
    groups = {"gpu": {"sla": "1m"}, "physics": {"sla": "30d", "preempt": "requeue"}}
    declare(site, "a100:physics_nodes", groups)
    site.apply("--wait", "2m")
    campus.wait_for(urgent[0], "RUNNING")
    restarts = campus.run("squeue", "-hr", "-j", slow, "-O", "RestartCnt:").split()
    assert sorted(restarts) == ["0", "0", "0", "1"]
    assert not site.plan()["moves"]


@pytest.mark.parametrize(
    ("wanted", "needed", "others"),
    [
        ("-N2 -C icelake", "c01 c02", "c05"),
        ("-N2 --gres=gpu:1", "g01 g02", "c01"),
        ("--gpus=a100:6", "g01 g02", "g03"),
        ("--gres=shard:1", "g01", "g03"),
        ("-N4 -C [ib1|ib2]", "c01 c02 c03 c04", "c05"),
        ("-N3 -C ib1*2", "c01 c02", "c05 c06"),
        ("-N2 -x c03", "c01 c02", "c03"),
        ("-N2 -w c01", "c01", "c02 c03"),
        ("-N2 --contiguous", "c01 c02", "c05"),
        ("-n12 -C ib1", "c01 c02", "c05"),
    ],
)
def test_a_split_leaves_a_waiting_job_the_nodes_that_it_needs(site, campus, wanted, needed, others):
    members = f"{needed} {others}".split()
    campus.update("PartitionName=gpu", f"Nodes={','.join(members)}")
    job = campus.submit("-p", "gpu", "--begin=now+290", *wanted.split())
    # The other nodes are busy, so that those it needs would be the cheapest to move.
    busy = [campus.submit("-p", "gpu", "-w", node, "--no-requeue") for node in others.split()]
    campus.wait_for(",".join(busy), "RUNNING")
    declare(site, members, {"gpu": {}, "chem": {}}, {"gpu": "rest", "chem": 1})
    site.apply()
    assert set(needed.split()) <= set(campus.members("gpu"))
    for each in busy:
        campus.release(each)
    until(lambda: not campus.run("squeue", "-h", "-t", "R,CG"))
    site.apply()
    assert len(campus.members("gpu")) == len(members) - 1
    campus.update(f"JobId={job}", "StartTime=now")
    campus.wait_for(job, "RUNNING")


def test_a_fault_that_the_health_check_finds_during_our_drain_holds_the_node(site, campus):
    job = campus.occupy("c01")
    groups = {"batch": {}, "farm": farm(site) | {"nodes": "c01"}}
    declare(site, "cpu", groups, {"batch": "rest", "farm": 1})
    assert site.apply()["status"] == "waiting"
    campus.sicken("c01")
    campus.finish(job)
    for lent in (1, 0):
        declare(site, "cpu", groups, {"batch": "rest", "farm": lent})
        assert [node["name"] for node in site.apply(code=None)["held"]] == ["c01"]
        assert campus.reason("c01").startswith("NHC:")
        assert not (site.folder / "member.c01").exists()
