"""Blocks from real Slurm's topology, through the real command over SSH."""

import pytest

from reconciler.model.names import expand
from tests.lab.base import until
from tests.lab.servers.campus import HOSTS

PARTITION = {"driver": "slurm", "controller": "head", "move_time": "0s"}
FAT_TREE = """\
SwitchName=l1 Nodes=n[1-3]
SwitchName=l2 Nodes=n[3-5]
SwitchName=l3 Nodes=n[6-7]
SwitchName=s1 Switches=l[1-2]
SwitchName=s2 Switches=l[1-3]
"""
BLOCKS = "".join(f"BlockName=b{n} Nodes=n[{2 * n - 1}-{2 * n}]\n" for n in range(1, 5))
SEVERAL = """\
- topology: racks
  block: {block_sizes: [2], blocks: [{block: b1, nodes: "n[1-2]"}, {block: b2, nodes: "n[3-4]"}]}
- topology: fabric
  cluster_default: true
  tree: {switches: [{switch: top, children: l1}, {switch: l1, nodes: "n[5-8]"}]}
"""


def declare(site, hosts, nodes, groups, split=None):
    pool = {"algorithm": "static", "split": split} if split else {"algorithm": "deadline"}
    site.inventory(hosts)
    site.policy(
        {
            "version": 1,
            "nodes": nodes,
            "groups": groups,
            "pools": {"main": {"share": "100%", **pool}},
            "guards": {"in_flight": "100%", "max_change": "100%", "min_stay": "0s"},
        }
    )


def small(site, more=""):
    declare(site, f"head\nn[1:8]\n{more}", "n[1-8]", {"a": PARTITION, "b": PARTITION})


def blocks(snapshot):
    return [node.get("block", "") for node in snapshot["nodes"]]


def one_block(snapshot):
    return [job["id"] for job in snapshot["jobs"] if job.get("one_block")]


def test_a_tree_gives_each_node_a_path_unless_the_inventory_does(site, each_slurm):
    (each_slurm.folder / "topology.conf").write_text(FAT_TREE)
    each_slurm.configure("TopologyPlugin=topology/tree")
    asked = ("--switches=1", "--switches=2", "--no-requeue")
    jobs = [each_slurm.submit("-N2", "--begin=now+60", option) for option in asked]
    small(site, "n7 reconcile_block=elsewhere")
    snapshot = site.json("snapshot")
    assert blocks(snapshot) == [*["s1/l1"] * 3, *["s1/l2"] * 2, "s2/l3", "elsewhere", ""]
    assert one_block(snapshot) == jobs[:1]


@pytest.mark.parametrize("version", ["24.11", "26.05"])
def test_under_the_block_plugin_a_job_that_fits_a_block_is_given_one(site, slurm_of, version):
    slurm = slurm_of(version)
    slurm.reset()
    (slurm.folder / "topology.conf").write_text(f"{BLOCKS}BlockSizes=2,4,8\n")
    slurm.configure("TopologyPlugin=topology/block")
    *_, on_n7 = (slurm.occupy(node, "--exclusive") for node in ("n1", "n3", "n5", "n7"))
    # Its partition has two idle nodes, but in two blocks. So has the other, until n7 is free.
    job = slurm.submit("-p", "a", "-N2", "--exclusive")
    small(site)
    snapshot = site.json("snapshot")
    assert blocks(snapshot)[1:5] == [*("b1-b4/b1-b2/b" + n for n in "122"), "b1-b4/b3-b4/b3"]
    assert one_block(snapshot) == [job]
    assert not site.plan()["moves"]
    slurm.finish(on_n7)
    until(lambda: slurm.state("n7") == "IDLE")
    assert {move["node"] for move in site.apply()["moves"]} == {"n7", "n8"}
    slurm.wait_for(job, "RUNNING")


def test_each_partition_may_have_a_topology_of_its_own(site, slurm_of):
    slurm = slurm_of("26.05")
    slurm.reset()
    (slurm.folder / "topology.yaml").write_text(SEVERAL)
    try:
        slurm.configure(partitions={"a": "n[1-4] Topology=racks", "b": "n[5-8]"})
        in_a, _ = (slurm.submit("-p", name, "-N2", "--begin=now+60") for name in "ab")
        small(site)
        snapshot = site.json("snapshot")
    finally:
        (slurm.folder / "topology.yaml").unlink()
    assert blocks(snapshot) == ["b1", "b1", "b2", "b2", *["top/l1"] * 4]
    assert one_block(snapshot) == [in_a]


def test_a_loan_takes_the_idle_nodes_of_a_broken_block_and_leaves_the_whole_one(site, campus):
    member = f"{site.folder}/member.{{{{ node.name }}}}"
    hooks = {"check": f"test -e {member}", "add": f"touch {member}", "remove": f"rm {member}"}
    farm = {"driver": "command", "host": "head", "stop_is_safe": True, **hooks}
    campus.occupy("c06")
    declare(site, HOSTS, "cpu", {"batch": PARTITION, "farm": farm}, {"batch": "rest", "farm": 3})
    assert {move["node"] for move in site.apply()["moves"]} == {"c05", "c07", "c08"}
    island = campus.submit("-N4", "--exclusive", "--switches=1")
    campus.wait_for(island, "RUNNING")
    assert campus.job(island, "NodeList") == "c[01-04]"


def test_a_multi_node_job_starts_under_one_switch(site, campus):
    campus.occupy("k[01-02]", "-p", "chem", "--exclusive", user="owner2")
    campus.occupy("c[01-03]", "--exclusive")
    job = campus.submit("-p", "chem", "-N2", "--exclusive", user="owner2")
    declare(site, HOSTS, "c[01-08],k[01-02]", {"batch": PARTITION, "chem": PARTITION})
    assert "in 1 block: spine/leaf2." in site.run("explain", job).stdout
    site.apply()
    campus.wait_for(job, "RUNNING")
    assert set(expand(campus.job(job, "NodeList"))) < set(expand("c[05-08]"))
