"""A node goes between Slurm and a systemd worker, through the real command."""

from tests.support.services import static_policy


def test_a_busy_node_goes_to_a_worker_and_back_and_no_work_is_killed(site, each_slurm, systemd):
    slurm, n1 = each_slurm, systemd["n1"]
    site.inventory("head\n[compute]\nn[1:4] ansible_become=true\n")
    batch = {"driver": "slurm", "controller": "head", "partition": "a"}
    groups = {"batch": batch, "render": systemd.group(nodes="n1")}
    job = slurm.occupy("n1")

    site.policy(static_policy(groups, {"batch": 3, "render": 1}))
    assert site.apply()["status"] == "waiting"
    assert slurm.fences() == {"n1": "to-render"} and slurm.job(job) == "RUNNING"
    assert site.apply()["status"] == "waiting"
    assert n1.events() == []

    slurm.finish(job)
    site.apply("--wait", "2m")
    assert systemd.members() == ["n1"]
    assert "n1" in slurm.members("a") and slurm.fences() == {"n1": "at-render"}

    n1.flag("render", "job").touch()
    site.policy(static_policy(groups, {"batch": 4}))
    assert site.apply()["status"] == "waiting"
    assert "n1" in slurm.fences()

    n1.flag("render", "job").unlink()
    site.apply()
    assert n1.events() == ["render started", "render paused", "render stopped"]
    assert n1.state("render") == "inactive disabled"
    slurm.finish(slurm.submit("-p", "a", "-w", "n1"))
    site.run("--check")
