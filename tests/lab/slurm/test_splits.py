"""Static splits of a real cluster, through the real command over SSH."""

import pytest

from tests.lab.servers.slurm import NODES
from tests.support.slurm import HOSTS, partitions

HALVES = {"a": "50%", "b": "50%"}
MOSTLY_A = {"a": "75%", "b": "25%"}


@pytest.fixture(autouse=True)
def inventory(site):
    site.inventory(HOSTS)


def sizes(slurm):
    return len(slurm.members("a")), len(slurm.members("b"))


def commands(result, kind=""):
    """The remote commands that -v has shown."""
    return [line for line in result.stderr.splitlines() if line.startswith(f"[head] {kind}")]


def test_an_edit_is_shown_applied_once_and_survives_a_restart(site, each_slurm):
    slurm = each_slurm
    slurm.configure(membership=True)
    file = {"membership_file": str(slurm.membership_file)}
    site.policy(partitions(HALVES, **file))
    assert site.plan()["status"] == "converged"

    site.policy(partitions(MOSTLY_A, **file))
    before = slurm.membership_file.read_text()
    plan = site.plan()
    assert [(move["from"], move["to"]) for move in plan["moves"]] == [("b", "a")] * 2
    assert (sizes(slurm), slurm.membership_file.read_text()) == ((4, 4), before)

    assert site.apply()["status"] == "converged"
    assert set(slurm.members("a")) == {*NODES[:4], *(move["node"] for move in plan["moves"])}
    again = site.run("--yes", "-v")
    assert commands(again, "read") and not commands(again, "write")
    assert "0 errors, 0 warnings" in site.run("doctor").stdout

    slurm.reconfigure()
    assert sizes(slurm) == (6, 2)
    slurm.restart_controller()
    assert sizes(slurm) == (6, 2)
    site.run("--check")


def test_without_a_membership_file_a_reconfigure_is_drift_that_is_repaired(site, each_slurm):
    site.policy(partitions(MOSTLY_A))
    site.apply()
    each_slurm.reconfigure()
    assert sizes(each_slurm) == (4, 4)
    site.run("--check", code=4)
    site.apply()
    assert sizes(each_slurm) == (6, 2)


def test_what_is_not_ours_is_untouched_and_running_jobs_go_on(site, slurm):
    slurm.drain("n5", "bad DIMM")
    jobs = [slurm.occupy(node, "-p", "b", "--no-requeue") for node in ("n6", "n7")]
    site.policy(partitions({"a": "rest", "b": 1}) | {"nodes": "compute:!n1:!n8"})
    (move,) = site.apply()["moves"]
    assert slurm.members("a") == [*NODES[:4], move["node"]]
    assert set(slurm.members("b")) == set(NODES[4:]) - {move["node"]}
    assert (slurm.state("n5"), slurm.reason("n5")) == ("IDLE+DRAIN", "bad DIMM")
    assert slurm.members("all") == NODES
    for job in jobs:
        slurm.finish(job)


def test_with_preemption_a_busy_node_drains_before_it_changes_partition(site, each_slurm):
    slurm = each_slurm
    slurm.configure("PreemptType=preempt/partition_prio\nPreemptMode=CANCEL")
    job = slurm.occupy("n[5-8]", "-p", "b", "-N4", "--no-requeue")
    site.policy(partitions({"a": 5, "b": 3}))
    run = site.apply()
    node = run["moves"][0]["node"]
    assert (run["status"], slurm.fences(), sizes(slurm)) == ("waiting", {node: "to-a"}, (4, 4))
    slurm.finish(job)
    site.apply("--wait", "2m")
    assert node in slurm.members("a") and not slurm.fences()


def test_a_stopped_controller_is_one_error_and_nothing_moves(site, each_slurm):
    each_slurm.configure("MessageTimeout=2")
    site.policy(partitions(MOSTLY_A))
    each_slurm.stop_controller()
    result = site.run("--yes", "-v", code=1)
    assert result.stdout.count("Unable to contact slurm controller") == 1
    assert not commands(result, "write")


def test_a_wrong_reconcile_cluster_is_one_error_and_nothing_moves(site, slurm, tmp_path):
    site.inventory(HOSTS.replace("=lab", "=production"))
    for state in ({}, {"state": {"host": "head", "path": str(tmp_path / "state")}}):
        site.policy(partitions(MOSTLY_A) | state)
        said = site.run("--yes", code=1).stdout
        assert said.count('"production"') == 1 and '"lab"' in said
        assert sizes(slurm) == (4, 4)


def test_one_cluster_under_two_controllers_is_one_error_and_nothing_is_drained(site, slurm, ssh):
    ssh.register({"login": "127.1.0.1"}, slurm.sshd.port)
    site.inventory(f"login\n{HOSTS}")
    policy = partitions(HALVES)
    policy["groups"]["b"]["controller"] = "login"
    site.policy(policy | {"state": {"host": "head"}})
    assert site.run("--yes", code=1).stdout.count("a and b are in one cluster") == 1
    assert not slurm.fences()


def test_the_backup_controller_is_used_when_the_first_is_unreachable(site, slurm, ssh):
    ssh.register({"gone": "127.1.0.9"}, port=1)
    site.inventory(HOSTS.replace("[controllers]", "[controllers]\ngone"))
    site.policy(partitions(MOSTLY_A))
    assert "doesn't fail over" in site.run("--yes", code=1).stdout
    assert sizes(slurm) == (4, 4)
    site.policy(partitions(MOSTLY_A) | {"state": {"host": "head"}})
    site.apply()
    assert sizes(slurm) == (6, 2)


def test_a_held_node_stays_and_a_retired_one_leaves_with_its_drain(site, slurm):
    slurm.drain("n1", "bad DIMM")
    marked = "n1 reconcile_retire=true\nn2 reconcile_retire=true\nn[5:7] reconcile_hold=true\n"
    site.inventory(HOSTS + marked)
    site.policy(partitions({"a": "100%"}, min=0))
    site.apply()
    assert (slurm.members("a"), slurm.members("b")) == (["n3", "n4", "n8"], ["n5", "n6", "n7"])
    assert (slurm.state("n1"), slurm.reason("n1")) == ("IDLE+DRAIN", "bad DIMM")
    again = site.plan()
    assert not again["moves"] and all("reconcile_hold" in one["reason"] for one in again["stuck"])


def test_a_retired_node_that_is_held_leaves_a_file_that_missed_its_retirement(site, slurm):
    slurm.configure(membership=True)
    slurm.drain("n1", "bad DIMM")
    slurm.update("PartitionName=a", "Nodes=n[2-4]")
    site.inventory(f"{HOSTS}n1 reconcile_retire=true\n")
    site.policy(partitions({"a": 3, "b": 4}, membership_file=str(slurm.membership_file)))
    site.apply()
    assert "NodeSet=reconcile_a Nodes=n[2-4]\n" in slurm.membership_file.read_text()
    assert (slurm.state("n1"), slurm.reason("n1")) == ("IDLE+DRAIN", "bad DIMM")
    site.run("--check")


def test_a_group_can_be_dropped_only_once_it_is_empty(site, slurm):
    site.policy(partitions(HALVES))
    site.apply()
    only_a = partitions({"a": "100%"})
    del only_a["groups"]["b"]
    site.policy(only_a)
    assert site.apply(code=3)["status"] == "refused"
    assert sizes(slurm) == (4, 4)
    site.policy(partitions({"a": "100%"}, min=0))
    site.apply()
    site.policy(only_a)
    site.run("--check")
    assert sizes(slurm) == (8, 0)


def test_moving_2000_nodes_takes_as_few_commands_as_moving_200(site, each_slurm):
    slurm = each_slurm
    slurm.configure(cloud=10_000, membership=True)
    site.inventory(HOSTS.replace("n[1:8]", "c[00001:10000]"))
    counts = []
    for total in (200, 2200):
        split = {"a": "rest", "b": total}
        site.policy(partitions(split, membership_file=str(slurm.membership_file)))
        counts.append(len(commands(site.run("--yes", "-v"))))
        assert f"TotalNodes={total + 4} " in slurm.run("scontrol", "show", "partition", "b")
    assert 0 < counts[1] <= counts[0] < 20
    assert "TotalNodes=7804 " in slurm.run("scontrol", "show", "partition", "a")
