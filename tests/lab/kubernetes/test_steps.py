import pytest

from reconciler.drivers.kubernetes import kubectl
from tests.lab.base import until
from tests.support.kubernetes import LABEL, kubernetes_driver
from tests.support.slurm import moves, observe


@pytest.fixture
def driver(kubernetes):
    return kubernetes_driver(kubernetes.env)


def test_a_node_changes_pool_and_the_scheduler_then_uses_it(kubernetes, driver):
    kubernetes.join("a", "n1")
    kubernetes.submit("waiting", "b")
    for step in (driver.drain, driver.remove, driver.add):
        assert not step(moves("n1", "a", "b"))["n1"].error
    assert (kubernetes.members("a"), kubernetes.members("b")) == ([], ["n1"])
    assert until(lambda: kubernetes.node_of("waiting")) == "n1"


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


def test_a_reader_is_told_by_doctor_and_by_a_write_what_it_may_not_do(kubernetes):
    settings = {
        "kubeconfig": kubernetes.account_with("reader", "list nodes,pods"),
        "context": "lab",
    }
    driver = kubernetes_driver(kubernetes.env, ["n1", "stranger"], requeue=True, **settings)
    until(lambda: observe(driver).nodes)
    budgets = "poddisruptionbudgets.policy"
    assert [(f.level, f.message) for f in driver.diagnose(["n1", "stranger"])] == [
        ("error", "kubectl may not patch nodes"),
        ("error", "kubectl may not create pods/eviction"),
        ("warning", "kubectl can't list jobs.batch, so no pod of a Job is evicted"),
        ("warning", f"kubectl can't list {budgets}, so a budget that keeps a node isn't named"),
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
    kubernetes.submit("device", "b", **kubernetes.claim("typo", "no-such-class"))
    assert {job.id: (job.group, job.state, job.cpus) for job in observe(driver).jobs} == {
        "default/wanted": ("b", "pending", 1.5),
        "default/gated": ("b", "blocked", 1),
        "default/claim": ("b", "blocked", 1),
        "default/device": ("b", "blocked", 1),
        "default/huge": ("b", "blocked", 9),
    }


def test_daemon_mirror_and_finished_pods_leave_a_node_idle(kubernetes, driver):
    kubernetes.join("a", "n1", "n2")
    kubernetes.occupy("n1", "daemon", owner="DaemonSet")
    mirror = {"annotations": {"kubernetes.io/config.mirror": "hash"}}
    kubernetes.occupy("n1", "mirror", owner=None, metadata=mirror, nodeName="n1")
    kubernetes.occupy("n1", "done")
    kubernetes.finish("done")
    kubernetes.occupy("n2", "ending")
    kubernetes.kubectl("delete", "pod", "ending", "--wait=false")
    seen = observe(driver).nodes
    assert (seen["n1"].busy, seen["n2"].busy) == (False, True)
