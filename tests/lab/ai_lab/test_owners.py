"""A Slurm partition lends the nodes that it owns to Kubernetes, on real kubelets."""

import time

from tests.lab.base import until


def test_a_service_borrows_idle_nodes_and_gives_them_back_in_time(site, ai_lab):
    slurm, kubernetes, recall_s = ai_lab.slurm, ai_lab.kubernetes, 5
    loans = {"max": "25%", "after": 0, "recall": f"{recall_s}s"}
    ai_lab.declare(site, train={"owns": "gpu", "loans": loans})
    kubernetes.deploy("chat", 12)
    until(lambda: len(kubernetes.pods("chat")) == 12)
    until(lambda: site.apply(code=None) and len(kubernetes.ready("chat")) == 8, 120)
    assert len(kubernetes.members("infer")) == 2
    assert not site.plan(code=None)["moves"]
    kubernetes.budget("chat", "--min-available=100%")

    widest, asked = ai_lab.train(8), time.monotonic()
    recall = site.apply(code=None)
    assert [(m["cause"], m["timeout_s"]) for m in recall["moves"]] == [("recall", recall_s)] * 2
    assert not recall["stuck"]
    site.apply("--wait", "2m", code=None)
    slurm.wait_for(widest, "RUNNING")
    print(f"The owner's job started after {time.monotonic() - asked:.0f} s")
    assert (kubernetes.members("infer"), kubernetes.ready("chat")) == ([], {})

    slurm.finish(widest)
    until(lambda: site.apply(code=None) and len(kubernetes.ready("chat")) == 8, 120)
    kubernetes.scale("chat", 0)
    until(lambda: site.apply(code=None) and not kubernetes.members("infer"), 120)
    assert (len(slurm.members("train")), slurm.fences()) == (8, {})
