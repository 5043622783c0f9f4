"""What `init` writes for a cluster with unlike nodes is safe to leave running, and to edit."""

from reconciler.config.inventory import load_inventory
from reconciler.model.names import expand, fold
from tests.lab.base import until
from tests.lab.servers.campus import PARTITIONS

MANAGED = ("batch", "bigmem", "gpu", "physics", "chem")


def lend(site, owner, terms):
    """Edits one line."""
    path = site.folder / "policies/main.yaml"
    line = f"owns: partition_{owner}\n    loans: "
    path.write_text(path.read_text().replace(f"{line}{{max: 0}}", line + terms))


def test_it_moves_nothing_whatever_is_drained_reserved_or_released(site, campus):
    def assert_at_rest():
        done = site.apply()
        assert (done["moves"], done["status"]) == ([], "converged")

    campus.drain("c08", "bad DIMM")
    assert tuple(site.json("init", "--from-slurm", "head")["groups"]) == MANAGED
    campus.drain("g01,k[01-02]", "bad DIMM")
    assert_at_rest()
    campus.reserve("course", "c[01-07],g[03-05]")
    assert_at_rest()
    campus.run("scontrol", "delete", "ReservationName=course")
    campus.update("NodeName=c08,g01,k[01-02]", "State=RESUME")
    assert_at_rest()
    for name in MANAGED:
        assert set(campus.members(name)) == set(expand(PARTITIONS[name]))


def test_a_partition_whose_nodes_are_all_drained_takes_no_others(site, slurm):
    site.run("init", "--from-slurm", "head")
    slurm.drain("n[5-8]", "new switch")
    plan = site.plan()
    assert (plan["moves"], plan["status"]) == ([], "converged")


def test_no_queue_moves_a_node_until_one_line_lets_an_owner_lend(site, campus):
    site.run("init", "--from-slurm", "head")
    for partition, user in {"batch": "u1", "gpu": "u1", "chem": "owner2"}.items():
        gpus = ["--gpus=4"] * (partition == "gpu")
        campus.submit("-p", partition, "--exclusive", "--array=1-20", *gpus, user=user)
    plan = site.plan()
    assert (plan["moves"], plan["status"]) == ([], "converged")
    lend(site, "physics", "{to: [gpu], max: 50%, after: 0s}")
    assert [(move["from"], move["to"]) for move in site.apply()["moves"]] == [
        ("physics", "gpu")
    ] * 2
    until(lambda: len(campus.run("squeue", "-hr", "-p", "gpu", "-t", "R").splitlines()) == 4)


def test_both_inventories_have_groups_by_partition_hardware_and_block(site, campus):
    site.run("init", "--from-slurm", "head")
    expected = {
        "partition_chem": "k[01-02]",
        "hardware_8c_16g": "c[01-08],k[01-02]",
        "hardware_8c_120g": "m[01-02]",
        "hardware_8c_62g_4xh100": "g[03-06]",
        "block_leaf1": "c[01-04],m[01-02]",
    }
    for name in ("production", "staging"):
        inventory = load_inventory([site.folder / f"inventories/{name}.ini"])
        assert {group: fold(inventory.select(group)) for group in expected} == expected
    assert inventory.fleet(["g03"])["g03"].block == "spine/leaf3"
    assert site.plan("-i", "inventories/staging.ini")["status"] == "converged"


def test_of_partitions_on_the_same_nodes_the_one_with_the_work_is_managed(site, slurm):
    slurm.configure(partitions=dict.fromkeys(("debug", "parallel", "serial"), "n[1-8]"))
    slurm.update("PartitionName=debug", "MaxTime=60", "MaxNodes=2")
    slurm.update("PartitionName=serial", "MaxNodes=1")
    slurm.submit("-p", "debug")
    assert list(site.json("init", "--from-slurm", "head", "quiet")["groups"]) == ["parallel"]
    slurm.submit("-p", "serial", "--array=1-20")
    assert list(site.json("init", "--from-slurm", "head", "busy")["groups"]) == ["serial"]
