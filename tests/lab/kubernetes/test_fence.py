"""Our taint, beside other people's cordons, taints and annotations."""

import json
import subprocess

import pytest

from tests.support.kubernetes import kubernetes_driver
from tests.support.slurm import moves, observe


@pytest.fixture
def driver(kubernetes):
    return kubernetes_driver(kubernetes.env)


def meanwhile(driver, kubernetes, command):
    driver.context.runner.meanwhile.append(lambda: kubernetes.kubectl(*command.split()))


def test_the_fence_names_any_destination_exactly_and_keeps_pods_off(kubernetes, driver):
    kubernetes.join("a", "n1")
    for name in ("batch", "x" * 54, "x" * 55, "größe", "long.q_", None, "b" * 128):
        seen = driver.drain(moves("n1", "a", name))["n1"]
        assert (seen.fenced_for, seen.drained, seen.error) == (name or "", True, "")
    kubernetes.submit("late", "a")
    assert not kubernetes.node_of("late") and not kubernetes.cordoned("n1")
    driver.add(moves("n1", None, "a"))
    assert "annotations" not in kubernetes.get("node", "n1")["metadata"]


def test_a_cordon_on_a_node_that_we_have_lent_is_kept(kubernetes, driver):
    driver.drain(moves("n1 n2 n3", None, "batch"))
    kubernetes.kubectl("cordon", "n1")
    meanwhile(driver, kubernetes, "cordon n2")
    seen = driver.add(moves("n1 n2 n3", None, "a"))
    assert [one.held for one in seen.values()] == ["cordoned by kubectl"] * 2 + [""]
    assert kubernetes.cordoned("n1") and kubernetes.members("a") == ["n3"]
    kubernetes.kubectl("uncordon", "n1", "n2")
    assert kubernetes.fenced("n1") == kubernetes.fenced("n2") == "00000000.batch"


def test_a_cordoned_node_that_works_elsewhere_is_fenced_under_its_cordon(kubernetes, driver):
    kubernetes.kubectl("cordon", "n1")
    seen = driver.drain(moves("n1", "batch", "batch", cause="conflict"))["n1"]
    assert (seen.fenced_for, seen.held) == ("batch", "cordoned by kubectl")


def test_what_others_change_between_our_read_and_write_is_kept(kubernetes, driver):
    meanwhile(driver, kubernetes, "taint node n1 first=1:NoSchedule")
    assert driver.drain(moves("n1", None, "batch"))["n1"].drained
    # kubectl puts a new taint first, so ours moves.
    meanwhile(driver, kubernetes, "taint node n1 second=2:NoExecute")
    assert driver.drain(moves("n1", None, "render"))["n1"].fenced_for == "render"
    meanwhile(driver, kubernetes, "taint node n1 third=3:NoSchedule")
    assert driver.add(moves("n1", None, "a"))["n1"].open
    assert kubernetes.taints("n1") == {"first": "1", "second": "2", "third": "3"}


def test_another_fleets_fence_is_held_and_stuck_whenever_it_goes_up(kubernetes, driver):
    kubernetes.kubectl("taint", "node", "n2", "gpu:NoSchedule")
    driver.drain(moves("n3", None, "batch"))
    theirs = "reconcile/fence=1234abcd.render:NoSchedule --overwrite"
    meanwhile(driver, kubernetes, f"taint node n1 n2 {theirs}")
    seen = driver.drain(moves("n1 n2", None, "batch"))
    meanwhile(driver, kubernetes, f"taint node n3 {theirs}")
    seen |= driver.add(moves("n3", None, "a"))
    for step in (driver.drain, driver.remove):
        step(moves("n1", None, None, cause="retire"))
    for name, one in seen.items():
        assert "another fleet" in one.held and one.stuck and not (one.drained or one.open)
        assert kubernetes.fenced(name) == "1234abcd.render"


def test_an_inherited_cordon_becomes_the_taint_in_one_write(kubernetes, driver):
    kubernetes.cordon_as_released("n1", "n2", "n3")
    driver.context.fences.inherited = {"n1", "n2", "n3"}
    before = observe(driver).nodes["n1"]
    assert before.drained and before.refence and not before.held
    after = driver.drain(moves("n1 n2", None, "batch"))["n1"]
    assert (after.fenced_for, after.refence, after.held) == ("batch", "", "")
    assert len(driver.context.runner.writes) == 1 and not kubernetes.cordoned("n1")
    driver.add(moves("n3", None, "a"))
    assert kubernetes.members("a") == ["n3"]


def test_an_inherited_cordon_that_someone_has_made_theirs_stays(kubernetes, driver):
    names = ["n1", "n2", "n3"]
    kubernetes.cordon_as_released(*names)
    driver.context.fences.inherited = names

    def take_over():
        kubernetes.kubectl("uncordon", "n1")
        kubernetes.kubectl("cordon", "n1")
        kubernetes.kubectl("annotate", "node", "n2", "reconcile/cordoned-")
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n3"}}
        flags = ("--server-side", "--field-manager=upgrader", "--validate=false")
        document = json.dumps(node | {"spec": {"unschedulable": True}})
        kubernetes.kubectl("apply", *flags, "-f", "-", input=document)

    driver.context.runner.meanwhile.append(take_over)
    seen = driver.drain(moves("n1 n2 n3", None, "batch"))
    holders = [one.held.removeprefix("cordoned by ") for one in seen.values()]
    assert holders == ["kubectl", "someone else", "upgrader"]
    assert all(map(kubernetes.cordoned, names))


def test_an_old_cordon_that_the_state_lacks_is_stuck_until_its_remedy_is_run(kubernetes, driver):
    kubernetes.cordon_as_released("n1")
    seen = driver.add(moves("n1", None, "a"))["n1"]
    assert seen.held and not seen.drained and kubernetes.cordoned("n1")
    admin = kubernetes.env | {"KUBECONFIG": str(kubernetes.admin)}
    subprocess.run(["sh", "-c", seen.stuck.partition("run: ")[2]], env=admin, check=True)
    seen = observe(driver).nodes["n1"]
    assert seen.drained and not (seen.held or seen.stuck)


def test_a_retired_node_keeps_someones_cordon_and_stays_closed_without_it(kubernetes, driver):
    kubernetes.join("a", "n1")
    kubernetes.kubectl("cordon", "n1")
    seen = driver.remove(moves("n1", "a", None, cause="retire"))["n1"]
    assert (seen.groups, seen.held) == ((), "cordoned by kubectl") and kubernetes.fenced("n1")


@pytest.mark.parametrize(
    "key", ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"]
)
def test_a_node_that_asks_not_to_be_disrupted_stays_but_may_come_back(kubernetes, driver, key):
    kubernetes.join("a", "n1")
    driver.drain(moves("n2", None, "batch"))
    kubernetes.kubectl("annotate", "node", "n1", "n2", "n3", f"{key}=true")
    assert key in observe(driver).nodes["n3"].anchored
    assert key in driver.drain(moves("n1", "a", "batch"))["n1"].held
    driver.add(moves("n2", None, "a"))
    assert kubernetes.members("a") == ["n1", "n2"]
