"""Two node pools, through the real command."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.base import until
from tests.support.kubernetes import LABEL

MIG = "nvidia.com/mig-1g.10gb"


@pytest.fixture
def pools(site, kubernetes):
    """Group a may have its work requeued, and b's work is more urgent."""

    def write(*hosts, **a):
        site.inventory("\n".join(["kube", "[compute]", *hosts]))
        groups = {
            "a": kubernetes.group("a", preempt="requeue", sla="7d", min=0) | a,
            "b": kubernetes.group("b", min=0),
        }
        site.policy(
            {
                "version": 1,
                "nodes": "compute",
                "groups": groups,
                "pools": {"main": {"share": "100%", "algorithm": "deadline"}},
                "guards": {"min_stay": 0, "max_change": "100%", "in_flight": "100%"},
                "state": {"host": "kube", "path": str(site.folder / "state")},
            }
        )

    return write


def arrivals(run):
    return [(move["node"], move["to"]) for move in run["moves"]]


@pytest.mark.parametrize("need", ["slice", "device", "place under the pod limit"])
def test_a_pod_gets_a_node_for_whatever_it_lacks(site, kubernetes, pools, need):
    kubernetes.register("m1", **{MIG: "7"})
    kubernetes.register("full", **{"pods" if "limit" in need else MIG: "1"})
    kubernetes.join("b", "full")
    kubernetes.join("a", "m1")
    asks = {"limits": {MIG: "1"}} if need == "slice" else {}
    kubernetes.occupy("full", "first", **asks)
    if "limit" in need:
        pools("full", "m1")
    else:
        kubernetes.register("bare")
        kubernetes.join("a", "bare")
        pools("full", "bare", "m1")
    if need == "device":
        kubernetes.offer_device("m1", "gpu")
        asks = kubernetes.claim("one", "gpu")
    kubernetes.submit("waiting", "b", **asks)
    assert arrivals(site.apply()) == [("m1", "b")]
    assert until(lambda: kubernetes.node_of("waiting")) == "m1"


def test_a_gpu_pod_gets_the_node_whose_gpus_only_the_inventory_shows(site, kubernetes, pools):
    kubernetes.join("a", "n1", "n2")
    pools("n1", "n2 reconcile_gpus=4")
    kubernetes.submit("waiting", "b", limits={"nvidia.com/gpu": "2"})
    assert arrivals(site.apply()) == [("n2", "b")]
    assert arrivals(site.apply()) == []


def test_a_job_with_no_retries_keeps_running_and_is_named(site, kubernetes, pools):
    kubernetes.join("a", "n1")
    kubernetes.launch("Job", "train", "n1", pod={"cpu": "7"}, backoffLimit=0)
    kubernetes.occupy("n1", "neighbour")
    pools("n1")
    kubernetes.submit("urgent", "b", cpu="8")
    said = site.run("--yes").stdout
    assert not kubernetes.terminating()
    assert "would fail Job train" in said and "work requeued" not in said


def test_one_wait_evicts_three_pods_as_their_budget_reopens(site, kubernetes, pools):
    kubernetes.join("a", "n1")
    pods = kubernetes.launch("ReplicaSet", "web", None, 3, {"nodeSelector": {LABEL: "a"}})
    kubernetes.join("a", "n2")
    kubernetes.budget("web", "--max-unavailable=1")
    pools("n1")
    kubernetes.submit("urgent", "b", cpu="8")
    with ThreadPoolExecutor() as background:
        run = background.submit(site.apply, "--wait", "2m")
        for _ in pods:
            [gone] = until(kubernetes.terminating)
            kubernetes.kubectl("delete", "pod", gone, "--force")
            kubernetes.start_new("web")
        assert run.result()["status"] == "converged"
    assert kubernetes.members("b") == ["n1"]


def test_a_node_that_only_a_person_can_empty_is_stuck(site, kubernetes, pools):
    kubernetes.join("a", "n1")
    kubernetes.launch("ReplicaSet", "db", "n1")
    kubernetes.budget("db", "--min-available=1")
    pools("n1 reconcile_retire=true", "n2")
    site.apply()
    run = site.plan("--check", code=4)
    [stuck] = run["stuck"]
    assert stuck["subject"] == "n1" and "disruption budget db" in stuck["reason"]


def test_a_pod_gets_a_node_of_a_broken_block_by_the_block_label(site, pools, kubernetes):
    pools("n[1:3]", block_label="example.com/rack")
    kubernetes.join("a", "n1", "n2", "n3")
    kubernetes.kubectl("label", "node", "n1", "n2", "example.com/rack=r1")
    kubernetes.kubectl("label", "node", "n3", "example.com/rack=r2")
    kubernetes.submit("waiting", "b")
    assert [node["block"] for node in site.json("snapshot")["nodes"]] == ["r1", "r1", "r2"]
    assert arrivals(site.plan()) == [("n3", "b")]
