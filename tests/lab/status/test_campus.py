"""Seeing and undoing, on real Slurm as a university sets it up."""

from tests.lab.servers.campus import HOSTS
from tests.support.watching import watching
from tests.support.webhook import NOTIFY


def declare(site, split, **more):
    groups = {
        name: {"driver": "slurm", "controller": "head", "min": 0, "exclusive": True}
        for name in ("batch", "chem")
    }
    pools = {"main": {"share": "100%", "algorithm": "static", "split": split}}
    site.inventory(HOSTS)
    site.policy({"version": 1, "nodes": "cpu:chem_nodes", "groups": groups, "pools": pools, **more})


def partitions(campus):
    return sorted(campus.run("sinfo", "-haN", "-o", "%N %R").splitlines())


def test_undo_of_a_bad_split_leaves_every_node_where_it_was_and_kills_nothing(campus, site):
    before, reservations = partitions(campus), campus.reservations().keys()
    jobs = {
        node: campus.occupy(node, "-t", "90", "--no-requeue")
        for node in ("c01", "c02", "c03", "c04", "c05")
    }
    declare(site, {"batch": 3, "chem": "rest"}, guards={"in_flight": 2})
    applied = site.apply()
    outcomes = {move["node"]: move["outcome"] for move in applied["moves"]}
    first, second = (node for node, each in outcomes.items() if each["state"] == "waiting")
    assert f"job {jobs[first]} of u1 ends by" in outcomes[first]["detail"]

    said = site.run("history", "--run", "last").stdout
    assert "scontrol update PartitionName=chem Nodes+=c06,c07" in said, said
    assert len(said.splitlines()) < 70 and "awk" not in said
    assert "awk" in site.run("history", "--run", "last", "-v").stdout

    # A second run finishes one more move, and the chemists put one of their new nodes to use.
    campus.finish(jobs.pop(first))
    site.apply()
    jobs["c08"] = campus.occupy("c08", "-p", "chem", user="owner2")
    undone = site.json("undo", "--yes")
    assert undone["status"] == "waiting" and "would redo this" in undone["notes"][-1]
    assert {campus.job(job) for job in jobs.values()} == {"RUNNING"}
    campus.finish(jobs.pop("c08"))
    assert site.json("undo", "--yes", "--wait", "2m")["status"] == "converged"

    assert partitions(campus) == before and campus.reservations().keys() == reservations
    states = {(campus.job(job), campus.job(job, "RestartCnt")) for job in jobs.values()}
    assert second in jobs and states == {("RUNNING", "0")}


def test_a_drained_node_of_an_emptied_partition_is_named_once_and_so_is_its_clearing(campus, site):
    campus.update("NodeName=k01", "State=DRAIN", "Reason=<!channel> bad DIMM")
    declare(site, {"batch": "rest", "chem": 0}, notify=NOTIFY)
    with watching(site, "2s") as loop:
        loop.sees("k01", clear=lambda: campus.update("NodeName=k01", "State=RESUME"))
        assert 'title="k01: ' in loop.get("/")
    assert "&lt;!channel&gt; bad DIMM" in loop.webhook.texts[0]
    assert site.json("report")["groups"]["chem"]["states"]["held"] > 0
