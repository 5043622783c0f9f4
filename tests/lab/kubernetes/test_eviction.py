"""What is evicted, and what is said of the rest. The Job and ReplicaSet controllers are real."""

import re

import pytest

from tests.lab.base import until
from tests.support.kubernetes import kubernetes_driver
from tests.support.slurm import moves, observe

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
HOST = "kubernetes.io/hostname"
DISRUPTED = {"onPodConditions": [{"type": "DisruptionTarget"}]}


@pytest.fixture
def driver(kubernetes):
    kubernetes.join("a", *(f"n{i}" for i in range(1, 9)))
    return kubernetes_driver(kubernetes.env, requeue=True)


def evict(driver, nodes):
    leaving = moves(nodes, "a", "batch")
    driver.drain(leaving)
    seen = driver.evict(leaving)
    assert not any(one.error for one in seen.values())
    return seen


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


def policy(*rules):
    return {"podFailurePolicy": {"rules": rules}}


def replicas(kubernetes, name, node, count=1, **pod):
    """They start on `node`, and could run on any other."""
    there = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
    liked = {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": there}]
    }
    pod["affinity"] = {"nodeAffinity": liked}
    return kubernetes.launch("ReplicaSet", name, None, count=count, pod=pod)


def stuck(driver):
    return {one.subject: one.reason for one in observe(driver).stuck}


def test_only_a_pod_that_is_replaced_or_offers_itself_is_evicted(kubernetes, driver):
    kubernetes.occupy("n1", "replica")
    kubernetes.occupy("n1", "daemon", owner="DaemonSet")
    kubernetes.occupy("n2", "offered", owner=None, **annotated(SAFE, "true"))
    kubernetes.occupy("n3", "bare", owner=None)
    kubernetes.occupy("n4", "step", owner="Workflow")
    kubernetes.occupy("n5", "precious", **annotated("karpenter.sh/do-not-disrupt", "true"))
    kubernetes.occupy("n6", "anywhere", tolerations=[{"operator": "Exists"}])
    kubernetes.launch("ReplicaSet", "pinned", None, pod={"nodeName": "n7"})
    kubernetes.occupy("n8", "unfenced")
    seen = evict(driver, "n1 n2 n3 n4 n5 n6 n7")
    driver.evict(moves("n8", "a", "batch"))
    assert kubernetes.terminating() == ["offered", "replica"]
    said = [one.awaited for one in seen.values()]
    assert said[:6] == [
        "",
        "",
        "pod default/bare has no controller to replace it",
        "pod default/step belongs to Workflow step, which may not replace it",
        "pod default/precious has karpenter.sh/do-not-disrupt",
        "pod default/anywhere tolerates the taint reconcile/fence",
    ]
    assert said[6].endswith("never ends and has nodeName in its template")


def test_nothing_is_evicted_from_a_node_that_would_stay_busy(kubernetes, driver):
    kubernetes.occupy("n1", "replica")
    kubernetes.occupy("n1", "precious", activeDeadlineSeconds=1800, **annotated(SAFE, "false"))
    kubernetes.set_status("pod", "precious", startTime="2030-01-01T14:00:00Z")
    awaited = f"pod default/precious ends by 2030-01-01 14:30 UTC and has {SAFE}=false"
    assert observe(driver).nodes["n1"].awaited == awaited
    assert evict(driver, "n1")["n1"].awaited == awaited
    assert not kubernetes.terminating() and not stuck(driver)


def test_a_service_is_evicted_only_into_room_that_no_other_takes(kubernetes, driver):
    driver.drain(moves("n5 n6 n7 n8", "a", None))
    first = replicas(kubernetes, "web", "n1", cpu="8")
    replicas(kubernetes, "api", "n2", cpu="8")
    kubernetes.launch("ReplicaSet", "pinned", "n3", pod={"cpu": "8"})
    seen = observe(driver).nodes
    assert not seen["n1"].awaited and "by selectors or taints" in seen["n3"].awaited
    evict(driver, "n1 n2 n3")
    assert kubernetes.terminating() == first
    kubernetes.start_new("web")
    assert "has no room on the nodes that stay" in evict(driver, "n2")["n2"].awaited
    assert kubernetes.terminating() == first


def test_a_job_is_evicted_only_if_it_then_runs_again(kubernetes, driver):
    ignore = {"action": "Ignore"} | DISRUPTED
    on_bug = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}
    on_any = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}
    indexed = {"completionMode": "Indexed"}
    jobs = {
        "n1": ({}, None),
        "n2": ({"backoffLimit": 0} | policy(on_bug, ignore), None),
        "n3": ({"backoffLimitPerIndex": 1} | indexed, None),
        "n4": ({"backoffLimit": 0}, "backoffLimit: 0"),
        "n5": (policy({"action": "FailJob"} | DISRUPTED), "podFailurePolicy"),
        "n6": (policy(on_any, ignore), "podFailurePolicy"),
        "n7": ({"backoffLimitPerIndex": 0} | indexed, "backoffLimitPerIndex: 0"),
        "n8": ({"backoffLimit": 1, "count": 2}, "backoffLimit: 1"),
    }
    pods = {node: kubernetes.launch("Job", node, node, **spec) for node, (spec, _) in jobs.items()}
    seen = evict(driver, " ".join(jobs))
    for node, (_, setting) in jobs.items():
        said = re.search(rf"would fail Job {node} if evicted \((.*)\)", seen[node].awaited)
        assert (said and said[1]) == setting
    gone = kubernetes.terminating()
    assert gone == pods["n1"] + pods["n2"] + pods["n3"]
    for pod in gone:
        kubernetes.set_status("pod", pod, phase="Failed")
    until(lambda: all(kubernetes.get("job", n)["status"].get("active") for n in ("n1", "n2", "n3")))
    assert not any(job["status"].get("conditions") for job in kubernetes.get("jobs")["items"])


def test_a_jobs_last_retry_is_spent_once_across_nodes_and_runs(kubernetes, driver):
    kubernetes.launch("Job", "train", None, count=2, pod={"cpu": "8"}, backoffLimit=1)
    busy = " ".join(name for name, one in observe(driver).nodes.items() if one.busy)
    evict(driver, busy)
    evict(driver, busy)
    until(lambda: kubernetes.get("job", "train")["status"].get("failed"))
    evict(driver, busy)
    assert len(kubernetes.terminating()) == 1


def test_eviction_goes_on_as_a_budget_reopens(kubernetes, driver):
    driver.drain(moves("n2 n3 n4 n5 n6 n7 n8", "a", None))
    pods = kubernetes.launch("ReplicaSet", "web", None, count=3)
    driver.add(moves("n2", None, "a"))
    kubernetes.budget("web", "--max-unavailable=1")
    for count in (1, 2, 3):
        until(lambda: kubernetes.get("pdb", "web")["status"]["disruptionsAllowed"])
        for _ in range(2):
            assert not evict(driver, "n1")["n1"].awaited
        assert len(kubernetes.terminating()) == count
        kubernetes.start_new("web")
    assert kubernetes.terminating() == pods and not stuck(driver)


def test_a_budget_that_stays_shut_is_named_and_is_stuck_if_it_always_will(kubernetes, driver):
    kubernetes.launch("ReplicaSet", "db", "n1")
    kubernetes.occupy("n1", "replica")
    kubernetes.budget("db", "--min-available=1")
    first, _ = replicas(kubernetes, "web", "n2", count=2)
    kubernetes.budget("web", "--max-unavailable=1")
    assert "budget db, which lets no pod go" in observe(driver).nodes["n1"].awaited
    assert not stuck(driver)
    evict(driver, "n1 n2")
    assert kubernetes.terminating() == [first]
    kubernetes.kubectl("delete", "pod", first, "--force")
    [crashing] = kubernetes.start_new("web")
    restarted = {"name": "main", "restartCount": 1, "ready": False, "image": "", "imageID": ""}
    unready = [{"type": "Ready", "status": "False"}]
    kubernetes.set_status("pod", crashing, conditions=unready, containerStatuses=[restarted])
    until(
        lambda: "budget web, which opens with 2 pods ready" in observe(driver).nodes["n2"].awaited
    )
    assert list(stuck(driver)) == ["n1"] and "budget db" in stuck(driver)["n1"]


def test_the_role_of_release_0_1_evicts_replicas_within_budgets_and_no_job(kubernetes, driver):
    grants = ("list,patch nodes", "list pods", "create pods/eviction")
    kubeconfig = kubernetes.account_with("released", *grants)
    driver = kubernetes_driver(kubernetes.env, requeue=True, kubeconfig=kubeconfig)
    kubernetes.occupy("n1", "replica")
    kubernetes.launch("Job", "train", "n2")
    replicas(kubernetes, "db", "n3")
    kubernetes.occupy("n3", "neighbour")
    kubernetes.budget("db", "--min-available=1")
    seen = evict(driver, "n1 n2 n3")
    assert kubernetes.terminating() == ["replica"] and not observe(driver).problems
    assert "Job train, which can't be read" in seen["n2"].awaited
    assert "disruption budget" in seen["n3"].awaited


def test_a_pod_that_never_ends_or_that_ignores_the_fence_of_a_lent_node_is_stuck(kubernetes):
    driver = kubernetes_driver(kubernetes.env)
    kubernetes.join("a", "n1", "n2")
    kubernetes.occupy("n1", "web", restartPolicy="Always")
    kubernetes.occupy("n2", "train")
    assert not stuck(driver)
    seen = driver.drain(moves("n1 n2 n3", "a", "batch"))
    assert seen["n2"].awaited == "pod default/train is running"
    kubernetes.submit("anywhere", tolerations=[{"operator": "Exists"}], nodeSelector={HOST: "n3"})
    assert stuck(driver) == {
        "n1": "it can't be emptied: pod default/web never ends and its group lacks "
        "`consolidate: true`",
        "n3": "it is meant for batch, but pod default/anywhere tolerates the taint reconcile/fence",
    }
