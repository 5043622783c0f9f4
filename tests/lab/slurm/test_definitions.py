"""What slurm.conf says of partitions, through the real command."""

from tests.lab.servers.campus import HOSTS as CAMPUS
from tests.support.services import static_policy
from tests.support.slurm import HOSTS, errors, looked, moves, observe, partitions

DYNAMIC = "MaxNodeCount=20\nNodeSet=cpus Nodes=n[1-4] Feature=cpu\nNodeSet=listed Nodes=n[5-8]"


def test_no_move_keeps_new_dynamic_nodes_out_of_a_partition(site, slurm_of):
    slurm = slurm_of("24.11")
    slurm.reset()
    slurm.configure(DYNAMIC, partitions={"a": "cpus", "b": "listed"})
    site.inventory(HOSTS)
    site.policy(partitions({"a": 3, "b": 5}))
    said = site.run("--yes", code=None).stdout
    slurm.run("scontrol", "create", "NodeName=d1", "State=CLOUD", "Feature=cpu")
    assert " Partitions=a " in slurm.run("scontrol", "-o", "show", "node", "d1")
    assert "Nodes=cpus" in said


def test_a_partition_of_all_nodes_is_not_edited_but_lends_and_a_listed_set_is_edited(slurm):
    slurm.configure(DYNAMIC, partitions={"a": "ALL", "b": "listed"})
    driver = looked(slurm, partitions="a")
    assert "Nodes=ALL" in driver.add(moves("n1", "a", None))["n1"].error
    for step in (driver.drain, driver.remove):
        assert not errors(step(moves("n1", "a", "render")))
    assert not errors(driver.add(moves("n1", "render", "a")))
    assert not any(seen.barred for seen in observe(looked(slurm, partitions="b")).nodes.values())


def test_doctor_finds_an_include_that_configless_nodes_would_not_get(site, campus):
    file = campus.membership_file
    site.inventory(CAMPUS)
    batch = {"driver": "slurm", "controller": "head", "membership_file": str(file)}
    site.policy(static_policy({"batch": batch}, {"batch": "100%"}, nodes="cpu"))
    campus.configure(membership=["batch"])
    assert "configless" not in site.run("doctor").stdout
    campus.conf.write_text(
        campus.conf.read_text().replace(f"Include {file.name}", f"Include {file}")
    )
    assert f"Include {file.name}" in site.run("doctor", code=1).stdout
