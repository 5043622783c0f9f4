from tests.support.watching import watching
from tests.support.webhook import NOTIFY


def test_a_node_behind_another_fleets_fence_is_named_once_and_so_is_its_clearing(ai_lab, site):
    split = {"share": "100%", "algorithm": "static", "split": {"infer": 1, "train": "rest"}}
    ai_lab.declare(site, notify=NOTIFY, pools={"main": split})
    site.apply("--wait", "2m")
    assert "kubectl label nodes n" in site.run("history", "--run", "last").stdout
    (node,) = ai_lab.kubernetes.members("infer")

    def taint(how):
        ai_lab.kubernetes.kubectl("taint", "nodes", node, f"reconcile/fence{how}")

    taint("=0badf00d.other:NoSchedule")
    with watching(site, "2s") as loop:
        loop.sees(node, clear=lambda: taint("-"))
