"""The driver's single steps, with colleagues who act between our look and our write."""

import shutil

import pytest

from tests.lab.base import until
from tests.support.slurm import NODES, errors, intercepting, looked, moves, observe, slurm_driver


def test_nodes_are_swapped_emptied_and_filled(each_slurm):
    driver = looked(each_slurm)
    seen = driver.add(moves("n1 n2", "a", "b") + moves("n8", "b", "a") + moves("n3", "a", None))
    assert not errors(seen)
    assert each_slurm.members("a") == ["n4", "n8"]
    assert each_slurm.members("b") == ["n1", "n2", "n5", "n6", "n7"]
    assert each_slurm.state("n3") == "IDLE"

    assert not errors(driver.add(moves("n4 n8", "a", "b")))
    assert each_slurm.members("a") == []
    assert not errors(driver.add(moves("n3", None, "a")))
    assert each_slurm.members("a") == ["n3"]
    assert each_slurm.members("all") == list(NODES)


def test_a_drain_made_after_our_look_is_neither_overwritten_nor_lifted(each_slurm):
    driver = looked(each_slurm)
    each_slurm.drain("n1", "ticket 42 Reason=reconcile: State=IDLE")
    seen = driver.drain(moves("n1 n2 n3", "a", "render"))
    assert seen["n1"].held == "drained by root: ticket 42 Reason=reconcile: State=IDLE"
    assert each_slurm.fences() == {"n2": "to-render", "n3": "to-render"}

    each_slurm.drain("n2", "bad DIMM")
    assert not errors(driver.remove(moves("n1 n2 n3", "a", "render")))
    assert not errors(driver.add(moves("n1 n2 n3", "render", "b")))
    assert each_slurm.members("a") == ["n1", "n2", "n4"]
    assert all("DRAIN" in each_slurm.state(node) for node in ("n1", "n2"))
    assert each_slurm.reason("n2") == "bad DIMM"
    assert each_slurm.fences() == {"n2": "to-render"}


def test_a_drain_made_while_partitions_are_being_written_is_not_lifted(slurm, tmp_path):
    script = "case $2 in PartitionName=*) $real update NodeName=n1 State=DRAIN Reason=fan;; esac"
    driver = looked(slurm, intercepting(slurm, tmp_path, script))
    driver.drain(moves("n1", "a", "b"))
    assert driver.add(moves("n1", "a", "b"))["n1"].held == "drained by root: fan"
    assert slurm.state("n1") == "IDLE+DRAIN"


@pytest.mark.parametrize(("step", "write"), [("drain", "create"), ("add", "delete")])
def test_a_drain_made_between_our_last_read_and_our_write_is_kept(slurm, tmp_path, step, write):
    script = f'[ "$1" != {write} ] || $real update NodeName=n1 State=DRAIN Reason=fan'
    driver = looked(slurm, intercepting(slurm, tmp_path, script))
    if step == "add":
        driver.drain(moves("n1 n2", "a", "b"))
    seen = getattr(driver, step)(moves("n1 n2", "a", "b"))
    assert seen["n1"].held == "drained by root: fan" and not errors(seen)


def test_an_edit_made_while_the_nodes_are_being_read_survives_a_full_list(slurm, tmp_path):
    armed = tmp_path / "armed"
    script = f"""
    if [ "$3 $4" = "show node" ] && rm {armed} 2>/dev/null; then
      $real "$@"; exec $real update PartitionName=b Nodes=n[4-8]
    fi"""
    driver = looked(slurm, intercepting(slurm, tmp_path, script), nodes=["n1", "n5"])
    armed.touch()
    assert not errors(driver.add(moves("n1", "a", "b")))
    assert slurm.members("b") == ["n1", "n4", "n5", "n6", "n7", "n8"]


def test_a_full_list_keeps_the_nodes_that_slurm_hides(slurm):
    slurm.configure("PrivateData=usage", cloud=3, membership=True)
    assert "c00001" not in slurm.run("scontrol", "show", "node")
    driver = looked(slurm, nodes=[*NODES, "c00001"], file=slurm.membership_file)
    hidden = observe(driver).nodes["c00001"]
    assert hidden.groups == ("a",) and "PrivateData=cloud" in hidden.held
    assert not errors(driver.add(moves("n1", "a", "b")))
    assert " Nodes=c[00001-00003],n[2-4] " in slurm.run("scontrol", "-o", "show", "partition", "a")
    assert "c[00001-00003],n[2-4]" in slurm.membership_file.read_text()


def test_a_node_that_is_deleted_after_our_look_fails_alone(slurm_of):
    slurm = slurm_of("24.11")
    slurm.configure("MaxNodeCount=20")
    slurm.run("scontrol", "create", "NodeName=d1", "State=CLOUD")
    driver = looked(slurm, nodes=["d1", "n1"])
    slurm.run("scontrol", "delete", "NodeName=d1")
    assert errors(driver.add(moves("d1 n1", None, "b"))).keys() == {"d1"}
    assert "n1" in slurm.members("b")


def test_a_refused_write_is_an_error_and_strands_no_node(slurm, tmp_path):
    script = 'case $2 in PartitionName=b) echo "Invalid user id" >&2; exit 1;; esac'
    driver = looked(slurm, intercepting(slurm, tmp_path, script))
    seen = driver.add(moves("n1", "a", "b"))["n1"]
    assert (seen.error, seen.groups) == ("head: exit 1: Invalid user id", ("a",))


def test_a_node_with_a_running_or_suspended_job_is_not_removed(each_slurm):
    each_slurm.occupy("n1")
    each_slurm.run("scontrol", "suspend", each_slurm.occupy("n2"))
    driver = looked(each_slurm)
    driver.drain(moves("n1 n2 n3", "a", "render"))
    seen = driver.remove(moves("n1 n2 n3 n4", "a", "render"))
    assert [name for name in seen if seen[name].busy] == ["n1", "n2"]
    assert [name for name in seen if seen[name].groups] == ["n1", "n2", "n4"]


def test_a_membership_file_keeps_its_other_lines_its_mode_and_its_link(each_slurm):
    slurm = each_slurm
    slurm.configure(membership=True)
    real = slurm.membership_file.replace(slurm.folder / "it's $(real).conf")
    slurm.membership_file.symlink_to(real)
    real.write_text(
        "# ours\nNodeSet=reconcile_a Nodes=n[1-4],\\\ngone\nNodeSet=other Nodes=n1\n"
        "nodeset=reconcile_b nodes=n[5-8]"
    )
    real.chmod(0o664)
    driver = looked(slurm, file=slurm.membership_file)
    assert not errors(driver.add(moves("n1 n2 n3 n4", "a", "b")))
    assert real.read_text() == (
        '# ours\nNodeSet=reconcile_a Nodes=""\nNodeSet=other Nodes=n1\n'
        "NodeSet=reconcile_b Nodes=n[1-8]\n"
    )
    assert real.stat().st_mode & 0o777 == 0o664 and slurm.membership_file.is_symlink()
    slurm.reconfigure()
    assert (slurm.members("a"), slurm.members("b")) == ([], list(NODES))


def test_a_membership_file_names_future_nodes_but_no_dynamic_ones(each_slurm):
    slurm = each_slurm
    layout = {"a": "n[1-4],f1", "b": "n[5-8]"}
    slurm.configure("MaxNodeCount=20\nNodeName=f1 State=FUTURE", partitions=layout, membership=True)
    slurm.run("scontrol", "create", "NodeName=d1", "State=CLOUD")
    slurm.update("PartitionName=b", "Nodes=n[5-8],d1")
    assert not errors(looked(slurm, file=slurm.membership_file).add(moves("n1", "a", "b")))
    assert slurm.membership_file.read_text().split()[1::2] == ["Nodes=f1,n[2-4]", "Nodes=n[1,5-8]"]


def test_each_controller_gets_the_file_and_a_stale_copy_unsettles_its_nodes(slurm, tmp_path):
    slurm.configure(membership=True)
    # One path that is another file for each controller, as it is on two machines.
    copies = {name: tmp_path / name / "membership.conf" for name in ("head", "backup")}
    for copy in copies.values():
        copy.parent.mkdir()
        shutil.copy(slurm.membership_file, copy)
    driver = slurm_driver(slurm.env, file="membership.conf", backup=slurm.env)
    shells = driver.context.runner
    shells.folders = {name: copy.parent for name, copy in copies.items()}

    shells.environments["head"] = None
    assert "can't be read on head" in observe(driver).problems[0].message
    assert not errors(driver.add(moves("n1", "a", "b")))
    assert "Nodes=n[1,5-8]" in copies["backup"].read_text()

    shells.environments["head"] = slurm.env
    seen = observe(driver).nodes
    assert [name for name in seen if seen[name].unsettled] == ["n1"]
    assert not driver.add(moves("n1", "b", "b", "settle"))["n1"].unsettled
    assert copies["head"].read_text() == copies["backup"].read_text()


def test_a_partition_that_a_failed_update_emptied_is_seen_empty_and_refilled(slurm):
    slurm.run("sh", "-c", "! scontrol update PartitionName=a Nodes=+n5")
    driver = looked(slurm)
    assert observe(driver).nodes["n1"].groups == ()
    assert not errors(driver.add(moves("n1 n2", None, "a")))
    until(lambda: slurm.members("a") == ["n1", "n2"])


@pytest.mark.parametrize(("edit", "left"), [("+n5", []), ("n[1-3,6],x", ["n1", "n2", "n3", "n6"])])
def test_a_list_that_a_failed_update_made_wrong_is_not_written_back(slurm, edit, left):
    driver = looked(slurm)
    slurm.run("sh", "-fc", f"! scontrol update PartitionName=a Nodes={edit}")
    assert not errors(driver.add(moves("n5", "b", "a")))
    assert slurm.members("a") == sorted([*left, "n5"])


def test_lists_that_agree_with_their_nodes_spare_the_controller_a_full_read(slurm, tmp_path):
    asked = tmp_path / "asked"
    driver = looked(slurm, intercepting(slurm, tmp_path, f'echo "$*" >>{asked}'))
    asked.unlink()
    for source, destination in ("ab", "ba"):
        assert not errors(driver.add(moves("n1 n2 n3 n4", source, destination)))
    assert (slurm.members("a"), slurm.members("b")) == (list(NODES[:4]), list(NODES[4:]))
    reads = {line for line in asked.read_text().splitlines() if "show node" in line}
    assert reads == {"-a -o show node n[1-4]"}
