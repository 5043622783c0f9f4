"""Rolling maintenance of a busy Slurm cluster, with the real command."""

from tests.lab.base import until

SLURM = {"driver": "slurm", "controller": "head"}
# It notes the jobs on its node, as Slurm itself tells them.
PATCH = """\
echo "jobs: $(squeue -h -w $LAB_HOST -o %i)" >>$LAB_FILES/patches
"""


def test_a_busy_cluster_is_patched_once_within_its_limits_and_a_drain_is_left(
    rebootable, runner, slurm
):
    hosts = rebootable(8)
    slurm.update("PartitionName=a", "Nodes=h[01-05]")
    slurm.update("PartitionName=b", "Nodes=h[06-08]")
    slurm.drain("h05", "bad DIMM")
    for partition in "ab":
        options = ("-p", partition, "--exclusive", "-o", "/dev/null", "--array=1-400")
        slurm.run("sbatch", *options, "--no-requeue", "--wrap", "sleep $((2 + SLURM_JOB_ID % 3))")
    work = {"name": "kernel", "steps": [{"command": PATCH}, "reboot"], "at_once": 3}
    groups, split = {"a": SLURM, "b": SLURM | {"min": 2}}, {"a": "rest", "b": 3}
    site = runner(hosts, groups, split, maintenance=[work])
    patched, widest = [host for name, host in hosts.items() if name != "h05"], set()

    def is_over():
        fenced = slurm.fences().keys()
        widest.add(len(fenced))
        assert len(fenced) <= 3 and len(fenced & {"h06", "h07", "h08"}) <= 1
        return all(len(host.lines("boots")) == 2 for host in patched) and not fenced

    with site.start("--yes", "--watch", "1s", stdout=None, stderr=None) as loop:
        try:
            until(is_over, 300)
        finally:
            loop.terminate()
    assert max(widest) == 3
    again = runner(hosts, groups, split, maintenance=[work]).apply()
    assert again["repairs"] == [] and [each["subject"] for each in again["stuck"]] == ["h05"]
    assert all(host.lines("patches") == ["jobs: "] for host in patched)
    assert slurm.reason("h05") == "bad DIMM" and len(hosts["h05"].lines("boots")) == 1
    assert not slurm.run("squeue", "-h", "-t", "FAILED,NODE_FAIL,CANCELLED")


def test_maintenance_stops_after_max_failures_and_done_when_decides_who_is_due(
    rebootable, runner, slurm
):
    hosts = rebootable(5)
    (hosts["h01"].folder / "new").touch()
    step = {"command": "echo ran >>$LAB_FILES/patches"}
    work = {"name": "k", "steps": [step], "done_when": "test -e $LAB_FILES/new", "at_once": 1}
    site = runner(
        hosts, {"a": SLURM}, {"a": "rest"}, maintenance=[work], guards={"max_failures": 2}
    )
    statuses = [site.apply(code=None)["status"] for _ in range(3)]
    assert statuses == ["failed", "failed", "stuck"]
    assert [name for name, host in hosts.items() if host.lines("patches")] == ["h02", "h03"]
    assert list(slurm.fences()) == ["h02", "h03"]

    (hosts["h02"].folder / "new").touch()
    site.run("node", "add", "h02", "--yes")
    assert [move["node"] for move in site.plan()["repairs"]] == ["h04"]
    assert hosts["h02"].lines("patches") == ["ran"] and list(slurm.fences()) == ["h03"]


def test_a_drain_that_a_colleague_sets_during_a_reboot_is_not_lifted(rebootable, runner, slurm):
    hosts = rebootable(2)
    (hosts["h01"].folder / "stay-down").touch()
    work = {"name": "kernel", "nodes": "h01", "steps": ["reboot"]}
    site = runner(hosts, {"a": SLURM}, {"a": "rest"}, maintenance=[work])
    with site.start("--yes", stdout=None, stderr=None):
        until(lambda: slurm.fences() and not hosts["h01"].answers())
        slurm.drain("h01", "bad DIMM")
        (hosts["h01"].folder / "stay-down").unlink()
    site.apply()
    assert slurm.reason("h01") == "bad DIMM" and "DRAIN" in slurm.state("h01")

    slurm.update("NodeName=h01", "State=RESUME")
    until(lambda: site.apply()["status"] == "converged")
    assert not slurm.fences() and len(hosts["h01"].lines("boots")) == 2
