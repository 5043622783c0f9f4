"""A fleet that release 0.1 left in the middle of its work. That release comes from git."""

import sys
from dataclasses import replace

import pytest

from tests.lab.base import scratch, sh, until
from tests.support.site import ROOT

RELEASED = "518d1f3"


@pytest.fixture(scope="module")
def released():
    folder = scratch("released")
    sh("git", "-C", ROOT, "archive", "-o", folder / "source.tar", RELEASED, "reconciler")
    sh("tar", "-C", folder, "-xf", folder / "source.tar")
    command = folder / "reconcile"
    command.write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec {sys.executable} -m reconciler "$@"\n')
    command.chmod(0o755)
    return command


class Fleet:
    """Slurm's partition a lends nodes to a systemd worker and to Kubernetes."""

    def __init__(self, site, slurm, machines, kubernetes, released):
        self.site, self.slurm, self.machines, self.kubernetes = site, slurm, machines, kubernetes
        self.old = replace(site, command=released)
        site.inventory(
            "head\nkube\n[hybrid]\nn[1:4] ansible_become=true\n[compute]\nn[1:8]\n"
            "[all:vars]\nansible_connection=ssh\n"
        )
        slurm.update("PartitionName=a", "Nodes=n[1-8]")
        slurm.update("PartitionName=b", "Nodes=")

    def declare(self, **homes):
        paused = "test -e /var/lib/workers/render/paused"
        groups = {
            "a": {"driver": "slurm", "controller": "head", "min": 0},
            "render": self.machines.group(nodes="hybrid", drained=paused),
            "pods": self.kubernetes.group("pods"),
        }
        whole = {"share": "100%", "algorithm": "static"}
        pools = {g: whole | {"nodes": nodes, "split": {g: "rest"}} for g, nodes in homes.items()}
        guards = {"in_flight": "100%", "max_change": "100%"}
        policy = {"nodes": "compute", "groups": groups, "pools": pools, "guards": guards}
        self.site.policy({"version": 1} | policy)


@pytest.fixture
def fleet(site, slurm, systemd, kubernetes, released):
    return Fleet(site, slurm, systemd, kubernetes, released)


def test_a_fleet_of_release_0_1_is_taken_over_with_no_node_opened_on_the_way(fleet):
    site, old, slurm, kubernetes = fleet.site, fleet.old, fleet.slurm, fleet.kubernetes
    fleet.declare(render="n1,n2,n3", pods="n5,n6", a="n4,n7,n8")
    old.apply()
    old.run("node", "remove", "n8", "--yes")
    job = slurm.occupy("n4")
    kubernetes.occupy("n6", "train")
    fleet.machines["n3"].flag("render", "job").touch()
    fleet.declare(render="n1,n2,n4", pods="n5", a="n3,n6,n7,n8")
    assert old.apply()["status"] == "waiting"
    slurm.drain("n2", "bad DIMM")
    assert slurm.reason("n1") == "reconcile: moving to render" and kubernetes.cordoned("n6")

    # These start the moment that one of the nodes is open to the wrong system.
    closed = ["n1", "n2", "n3", "n4", "n5", "n6"]
    jobs = [slurm.submit("-p", "all", "-w", node) for node in closed]
    pods = {f"pod-{node}": node for node in ["n1", "n2", "n3", "n4", "n6", "n7", "n8"]}
    for pod, node in pods.items():
        kubernetes.submit(pod, nodeSelector={"kubernetes.io/hostname": node})

    site.apply()
    assert slurm.fences() == {
        **dict.fromkeys(["n1", "n2", "n3"], "at-render"),
        "n4": "to-render",
        **dict.fromkeys(["n5", "n6"], "at-pods"),
        "n8": "at-spare",
    }
    assert slurm.run("sinfo", "-hR", "-o", "%N %E").strip() == "n2 bad DIMM"
    assert all(map(kubernetes.fenced, pods.values()))
    assert not any(map(kubernetes.cordoned, pods.values()))
    slurm.update("NodeName=n2", "State=RESUME")
    # A job that comes later has started, so the scheduler has looked at the others.
    slurm.finish(slurm.occupy("n7"))
    assert {slurm.job(each) for each in jobs} == {"PENDING"}
    assert not any(map(kubernetes.node_of, pods))

    slurm.finish(job)
    kubernetes.finish("train")
    fleet.machines["n3"].flag("render", "job").unlink()
    site.apply("--wait", "2m")
    assert fleet.machines.members() == ["n1", "n2", "n4"]
    assert kubernetes.members("pods") == ["n5"]
    until(lambda: [slurm.job(jobs[i]) for i in (2, 5)] == ["RUNNING"] * 2)
    assert [node["name"] for node in site.json("--check")["held"]] == ["n8"]


def test_the_journal_snapshots_and_saved_plans_of_release_0_1_open_whole(fleet):
    site, old = fleet.site, fleet.old
    fleet.declare(render="n1", a="compute:!n1")
    old.apply()
    (run,) = old.json("history")["runs"]
    (now,) = site.json("history")["runs"]
    assert contains(now, run)

    site.write("then.json", site.run("history", "--run", "last", "--snapshot").stdout)
    assert contains(site.json("--snapshot", "then.json"), old.json("--snapshot", "then.json"))

    fleet.declare(render="n2", a="compute:!n2")
    old.run("--dry-run", "--out", "plan.json")
    site.apply("--plan", "plan.json")
    assert fleet.machines.members() == ["n2"]
    assert fleet.slurm.fences() == {"n2": "at-render"} and "DRAIN" not in fleet.slurm.state("n1")


def contains(new, old):
    """Whether a document has all that an older one has."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == old
