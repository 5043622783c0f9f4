"""`init` on a real Kubernetes cluster, alone and beside Slurm."""

from tests.support.kubernetes import LABEL


def assert_at_rest(site):
    for inventory in ([], ["-i", "inventories/staging.ini"]):
        plan = site.plan(*inventory)
        assert (plan["status"], plan["moves"], plan["repairs"]) == ("converged", [], [])


def edit(site, name, old, new):
    path = site.folder / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_each_pool_owns_its_nodes_and_one_line_lends_them(site, kubernetes):
    kubernetes.join("web", "n1", "n2", "n3")
    kubernetes.join("batch", "n4", "n8")
    kubernetes.kubectl("label", "node", "n8", "node-role.kubernetes.io/control-plane=")
    kubernetes.kubectl("label", "node", "n1", "n2", "n3", "n5", "n6", "n7", "disk=ssd")
    kubernetes.kubectl("label", "node", "n1", "n2", "example.com/rack=r1")
    kubernetes.kubectl("cordon", "n2")
    kubernetes.submit("first", "batch", cpu="8")
    kubernetes.submit("second", "batch", cpu="8")
    kubernetes.submit("third", "batch", cpu="8")
    written = site.json("init", "--from-kubernetes", "kube")
    assert written["groups"] == {"batch": ["n4"], "web": ["n1", "n2", "n3"]}
    assert (written["outside"], written["simulated"]) == (["n5", "n6", "n7", "n8"], False)
    policy = (site.folder / "policies/main.yaml").read_text()
    assert f"label: {LABEL}=web\n    block_label: example.com/rack\n" in policy
    assert_at_rest(site)
    edit(
        site,
        "policies/main.yaml",
        "web\n    loans: {max: 0}",
        "web\n    loans: {max: 1, after: 0s}",
    )
    assert [(move["node"], move["to"]) for move in site.plan()["moves"]] == [("n3", "batch")]


def test_nodes_with_no_pool_label_are_held_until_someone_lets_a_run_label_them(site, kubernetes):
    assert "Held in the inventory: n[1-8]" in site.run("init", "--from-kubernetes", "kube").stdout
    assert_at_rest(site)
    edit(site, "inventories/production.ini", "reconcile_hold=true\n", "")
    assert {(move["from"], move["to"]) for move in site.plan("--allow", "max_change")["moves"]} == {
        (None, "kubernetes")
    }


def test_slurm_and_kubernetes_combine_and_a_node_that_is_open_to_both_is_held(
    site, slurm, kubernetes
):
    kubernetes.register("n9")
    kubernetes.join("a", "n8", "n9")
    kubernetes.occupy("n8", "serving")
    written = site.json("init", "--from-slurm", "head", "--from-kubernetes", "kube")
    assert written["groups"] == {
        "a": ["n1", "n2", "n3", "n4"],
        "b": ["n5", "n6", "n7"],
        "a_": ["n8", "n9"],
    }
    assert sorted(node for nodes in written["held"].values() for node in nodes) == [
        f"n{number}" for number in range(1, 9)
    ]
    plan = site.plan()
    assert (plan["moves"], plan["repairs"]) == ([], [])
    assert {one["subject"] for one in plan["stuck"]} == {f"n{number}" for number in range(1, 9)}
    edit(site, "inventories/production.ini", "reconcile_hold=true\n", "")
    site.apply()
    assert kubernetes.fenced("n1") and list(slurm.fences()) == ["n8"]
    assert_at_rest(site)
