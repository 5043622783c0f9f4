import json

import pytest

from reconciler.drivers.kubernetes import kubectl
from tests.lab.base import until
from tests.support.kubernetes import LABEL, kubernetes_driver
from tests.support.slurm import moves, observe


@pytest.fixture
def driver(kubernetes):
    return kubernetes_driver(kubernetes.env)


def cordon_again(kubernetes, node):
    kubernetes.kubectl("uncordon", node)
    kubernetes.kubectl("cordon", node)


def test_a_node_changes_pool_and_the_scheduler_then_uses_it(kubernetes, driver):
    kubernetes.join("a", "n1")
    kubernetes.submit("waiting", "b")
    for step in (driver.drain, driver.remove, driver.add):
        assert not step(moves("n1", "a", "b"))["n1"].error
    assert (kubernetes.members("a"), kubernetes.members("b")) == ([], ["n1"])
    assert until(lambda: kubernetes.node_of("waiting")) == "n1"


def test_a_cordon_is_not_ours_once_someone_has_lifted_and_renewed_it(kubernetes, driver):
    cordon_again(kubernetes, "n1")
    assert "reconcile/cordoned" in kubernetes.get("node", "n1")["metadata"]["annotations"]
    assert driver.add(moves("n1", None, "a"))["n1"].held == "cordoned by kubectl"
    assert kubernetes.cordoned("n1")


def test_removing_our_annotation_takes_the_cordon_over(kubernetes, driver):
    kubernetes.kubectl("annotate", "node", "n1", "reconcile/cordoned-")
    assert driver.add(moves("n1", None, "a"))["n1"].held == "cordoned by someone else"
    assert kubernetes.cordoned("n1")


def test_a_cordon_that_another_tool_also_applies_is_not_ours(kubernetes, driver):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}}
    flags = ("--server-side", "--field-manager=upgrader", "--validate=false")
    document = json.dumps(node | {"spec": {"unschedulable": True}})
    driver.context.runner.meanwhile.append(
        lambda: kubernetes.kubectl("apply", *flags, "-f", "-", input=document)
    )
    assert driver.add(moves("n1", None, "a"))["n1"].held == "cordoned by upgrader"
    assert kubernetes.cordoned("n1")


@pytest.mark.parametrize(
    "interfere",
    [
        lambda kubernetes: cordon_again(kubernetes, "n1"),
        lambda kubernetes: kubernetes.kubectl("annotate", "node", "n1", "reconcile/cordoned-"),
    ],
)
def test_a_cordon_taken_over_between_our_read_and_write_stays(kubernetes, driver, interfere):
    driver.context.runner.meanwhile.append(lambda: interfere(kubernetes))
    seen = driver.add(moves("n1 n2", None, "a"))
    assert seen["n1"].held and not seen["n1"].groups and not seen["n1"].error
    assert kubernetes.cordoned("n1") and kubernetes.members("a") == ["n2"]


def test_a_cordon_made_between_our_read_and_write_is_not_marked_as_ours(kubernetes, driver):
    kubernetes.join("a", "n1", "n2")
    driver.context.runner.meanwhile.append(lambda: kubernetes.kubectl("cordon", "n1"))
    seen = driver.drain(moves("n1 n2", "a", None))
    assert seen["n1"].held and seen["n2"].drained
    assert "annotations" not in kubernetes.get("node", "n1")["metadata"]


def test_an_unrelated_change_between_our_read_and_write_is_kept(kubernetes, driver):
    kubernetes.join("a", "n1")
    driver.context.runner.meanwhile.append(
        lambda: kubernetes.kubectl("annotate", "node", "n1", "rack=7")
    )
    assert driver.drain(moves("n1", "a", None))["n1"].drained
    assert kubernetes.get("node", "n1")["metadata"]["annotations"]["rack"] == "7"


def test_a_retired_node_leaves_its_pool_and_keeps_someone_elses_cordon(kubernetes, driver):
    kubernetes.join("a", "n1")
    kubernetes.kubectl("cordon", "n1")
    seen = driver.remove(moves("n1", "a", None, cause="retire"))["n1"]
    assert (seen.groups, seen.held) == ((), "cordoned by kubectl")


def test_a_node_of_an_unmanaged_pool_keeps_its_label(kubernetes, driver):
    kubernetes.join("infra", "n1")
    seen = driver.add(moves("n1", None, "a"))["n1"]
    assert f"{LABEL}=infra" in seen.error and kubernetes.members("infra") == ["n1"]


def test_many_nodes_take_one_write_a_step_and_are_read_in_pages(kubernetes, monkeypatch):
    monkeypatch.setattr(kubectl, "PAGE_SIZE", 80)
    names = [f"m{i:03}" for i in range(200)]
    kubernetes.register(*names)
    driver = kubernetes_driver(kubernetes.env, names)
    joining, leaving = moves(" ".join(names), None, "a"), moves(" ".join(names), "a", None)
    driver.add(joining)
    assert kubernetes.members("a") == names
    assert all(seen.drained for seen in driver.drain(leaving).values())
    assert not any(seen.groups for seen in driver.remove(leaving).values())
    assert len(driver.context.runner.writes) == 3


def test_eviction_spares_budgeted_bare_protected_and_daemon_pods(kubernetes, driver):
    kubernetes.join("a", "n1", "n2")
    kubernetes.occupy("n1", "plain")
    kubernetes.occupy("n1", "budgeted", metadata={"labels": {"app": "db"}})
    kubernetes.occupy("n1", "bare", owner=None)
    protected = {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}
    kubernetes.occupy("n1", "protected", metadata=protected)
    kubernetes.occupy("n1", "daemon", owner="DaemonSet")
    kubernetes.occupy("n2", "undrained")
    kubernetes.kubectl("create", "pdb", "db", "--selector=app=db", "--min-available=1")
    until(lambda: kubernetes.get("pdb", "db")["status"]["currentHealthy"])

    def evicted():
        pods = (pod["metadata"] for pod in kubernetes.get("pods")["items"])
        return [pod["name"] for pod in pods if "deletionTimestamp" in pod]

    driver.drain(moves("n1", "a", None))
    seen = driver.evict(moves("n1 n2", "a", None))["n1"]
    assert seen.busy and not seen.error
    assert evicted() == ["plain"]
    kubernetes.kubectl("delete", "pdb", "db")
    driver.evict(moves("n1", "a", None))
    assert evicted() == ["budgeted", "plain"]


def test_a_reader_is_told_by_doctor_and_by_a_write_what_it_may_not_do(kubernetes):
    kubernetes.kubectl("create", "serviceaccount", "reader", "-n", "kube-system")
    kubernetes.kubectl("create", "clusterrole", "reader", "--verb=list", "--resource=nodes,pods")
    binding = ("--clusterrole=reader", "--serviceaccount=kube-system:reader")
    kubernetes.kubectl("create", "clusterrolebinding", "reader", *binding)
    settings = {"kubeconfig": str(kubernetes.account("reader")), "context": "lab"}
    driver = kubernetes_driver(kubernetes.env, ["n1", "stranger"], requeue=True, **settings)
    until(lambda: observe(driver).nodes)
    assert [(f.level, f.message) for f in driver.diagnose(["n1", "stranger"])] == [
        ("error", "kubectl may not patch nodes"),
        ("error", "kubectl may not create pods/eviction"),
        ("ok", "registered and ready"),
        ("warning", "not a node of the Kubernetes cluster"),
    ]
    assert "cannot patch" in driver.add(moves("n1", None, "a"))["n1"].error


def test_the_documented_role_passes_doctor_from_the_second_host(kubernetes):
    driver = kubernetes_driver(kubernetes.env, before=["down"], requeue=True)
    assert len(observe(driver).nodes) == 8
    assert [finding.level for finding in driver.diagnose(["n1"])] == ["ok"] * 3


def test_the_schedulers_own_verdicts_decide_what_is_demand(kubernetes, driver):
    kubernetes.submit("wanted", "b", cpu="1500m")
    kubernetes.submit("gated", "b", schedulingGates=[{"name": "example.com/wait"}])
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "missing"}}
    kubernetes.submit("claim", "b", volumes=[claim])
    kubernetes.submit("huge", "b", cpu="9")
    kubernetes.submit("foreign", "infra")
    assert {job.id: (job.group, job.state, job.cpus) for job in observe(driver).jobs} == {
        "default/wanted": ("b", "pending", 1.5),
        "default/gated": ("b", "blocked", 1),
        "default/claim": ("b", "blocked", 1),
        "default/huge": ("b", "blocked", 9),
    }


def test_daemon_mirror_and_finished_pods_leave_a_node_idle(kubernetes, driver):
    kubernetes.join("a", "n1", "n2")
    kubernetes.occupy("n1", "daemon", owner="DaemonSet")
    mirror = {"annotations": {"kubernetes.io/config.mirror": "hash"}}
    kubernetes.occupy("n1", "mirror", owner=None, metadata=mirror)
    kubernetes.occupy("n1", "done")
    kubernetes.finish("done")
    kubernetes.occupy("n2", "ending")
    kubernetes.kubectl("delete", "pod", "ending", "--wait=false")
    seen = observe(driver).nodes
    assert (seen["n1"].busy, seen["n2"].busy) == (False, True)
