"""Nodes go between Slurm and Kubernetes through the real command."""

import pytest

from tests.lab.base import until
from tests.support.services import static_policy


@pytest.fixture
def shared(site, slurm, kubernetes):
    """All eight nodes are in partition a. Pods may borrow them while they need them."""
    slurm.update("PartitionName=a", "Nodes=n[1-8]")
    site.inventory("head\nkube\n[compute]\nn[1:8]\n")

    def write(pool=None, **pods):
        batch = {"driver": "slurm", "controller": "head", "partition": "a", "move_time": "0s"}
        site.policy(
            {
                "version": 1,
                "nodes": "compute",
                "groups": {"batch": batch, "pods": kubernetes.group("pods", **pods)},
                "pools": {"main": {"share": "100%"} | (pool or {"algorithm": "deadline"})},
                "guards": {"min_stay": 0},
            }
        )

    write()
    return write


def moved(run):
    return [(move["node"], move["from"], move["to"]) for move in run["moves"]]


def overfill(slurm):
    """Eight tasks for Slurm's seven nodes."""
    job = slurm.submit("-p", "a", "--exclusive", "--array=1-8")
    until(lambda: slurm.run("squeue", "-hr", "-o", "%T").count("RUNNING") == 7)
    return job


def test_a_node_goes_to_a_waiting_pod_and_returns_once_it_is_empty(site, slurm, kubernetes, shared):
    kubernetes.kubectl("cordon", "n1")
    kubernetes.submit("train", "pods", cpu="6")

    [(node, source, destination)] = moved(site.apply())
    assert (source, destination) == ("batch", "pods") and node != "n1"
    assert until(lambda: kubernetes.node_of("train")) == node
    assert list(slurm.fences()) == [node]
    assert moved(site.apply()) == []

    job = overfill(slurm)
    site.apply()
    assert node in slurm.fences() and not kubernetes.evicted("train")

    kubernetes.finish("train")
    assert moved(site.apply()) == [(node, "pods", "batch")]
    slurm.wait_for(job, "RUNNING")
    assert kubernetes.fenced(node) and kubernetes.members("pods") == []
    assert kubernetes.cordoned("n1")


def test_a_cordon_on_a_node_that_we_have_lent_is_never_lifted(site, kubernetes, shared):
    site.apply()
    shared({"algorithm": "static", "split": {"batch": "rest", "pods": 1}})
    [(node, _, _)] = moved(site.plan())
    kubernetes.kubectl("cordon", node)
    run = site.apply()
    assert [(one["name"], one["reason"]) for one in run["held"]] == [(node, "cordoned by kubectl")]
    assert kubernetes.cordoned(node)


def test_a_node_that_works_for_slurm_is_closed_to_pods(site, slurm, kubernetes, shared):
    assert moved(site.apply()) == []
    assert kubernetes.fenced("n2") and slurm.state("n2") == "IDLE"


def test_requeue_evicts_and_the_node_leaves_once_the_pod_has_gone(site, slurm, kubernetes, shared):
    shared({"algorithm": "static", "split": {"batch": "rest", "pods": 1}}, preempt="requeue")
    [(node, _, _)] = moved(site.apply())
    kubernetes.occupy(node, "train", cpu="8")
    shared(preempt="requeue", sla="7d")
    overfill(slurm)
    assert site.apply()["status"] == "waiting"
    assert kubernetes.evicted("train") and node in slurm.fences()

    kubernetes.kubectl("delete", "pod", "train", "--force")
    assert site.apply()["status"] == "converged" and not slurm.fences()


def test_one_cluster_that_is_reached_in_two_ways_is_an_error(site, kubernetes):
    kubernetes.join("a", "n1")
    site.inventory("kube\n[compute]\nn1\n")
    groups = {"a": kubernetes.group("a"), "b": kubernetes.group("b", context="lab")}
    state = {"host": "kube", "path": str(site.folder / "state")}
    site.policy(static_policy(groups, {"a": "rest"}, state=state))
    assert "a and b are in one cluster" in site.run("--yes", code=1).stdout
    assert kubernetes.members("a") == ["n1"]
