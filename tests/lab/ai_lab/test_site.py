"""The site is what it claims to be."""

from tests.lab.servers.ai_lab import SLICE


def test_pods_and_jobs_really_run_on_the_same_nodes(ai_lab):
    slurm, kubernetes = ai_lab.slurm, ai_lab.kubernetes
    job = ai_lab.train(4, "--gres=gpu:4")
    kubernetes.join("infer", "n6", "n7")
    kubernetes.deploy("small", 3, limits={SLICE: "1"})
    assert set(kubernetes.await_ready("small", 3).values()) == {"n7"}
    slurm.wait_for(job, "RUNNING")
    assert slurm.job(job, "NodeList") in ("n[1-4]", "n[5-8]")
