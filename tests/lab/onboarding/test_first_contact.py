"""`init` and `doctor` on a real cluster."""

from tests.support.slurm import HOSTS, partitions


def findings(site, level, code):
    found = site.json("doctor", code=code)["findings"]
    return {one["check"]: one for one in found if one["level"] == level}


def test_the_first_plan_after_init_is_empty(site, each_slurm):
    slurm = each_slurm
    slurm.configure(partitions={"all": "n[1-8]", "a": "n[1-4]", "b": "n[5-6]", "old": "n7"})
    slurm.drain("n2,n7", "bad DIMM")
    slurm.occupy("n5")
    written = site.json("init", "--from-slurm", "head")
    assert (list(written["groups"]), list(written["left_alone"])) == (["a", "b", "old"], ["all"])
    assert "[partition_b]\nn[5:6]\n" in (site.folder / "inventories/production.ini").read_text()
    plan = site.plan()
    assert (plan["status"], plan["moves"], plan["notes"]) == ("converged", [], [])
    assert findings(site, "warning", code=0).keys() == {"membership"}


def test_doctor_approves_a_cluster_that_is_set_up_well(site, each_slurm):
    each_slurm.configure(membership=True)
    site.inventory(HOSTS)
    site.policy(partitions(None, membership_file=str(each_slurm.membership_file)))
    assert site.json("doctor")["status"] == "ok"


def test_doctor_names_each_host_that_cannot_be_used_once(site, slurm, ssh):
    ssh.register({"gone": "127.1.0.9"}, port=1)
    site.inventory(
        f"{HOSTS}[workers]\ngone\nw1 ansible_host=127.1.9.8 ansible_port={slurm.sshd.port}\n"
        f"w2 ansible_host=127.1.9.9 ansible_port={slurm.sshd.port}"
    )
    policy = partitions(None) | {"nodes": "compute:workers"}
    worker = {"driver": "systemd", "unit": "w.service", "stop_is_safe": True, "nodes": "workers"}
    policy["groups"]["render"] = worker
    site.policy(policy)
    errors = findings(site, "error", code=1)
    assert {check: one["nodes"] for check, one in errors.items()} == {
        "reach": ["gone"],
        "host keys": ["w1", "w2"],
    }
