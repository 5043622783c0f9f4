import pytest

from tests.support.policies import INVENTORY
from tests.support.site import ROOT

POLICY = """\
version: 1
nodes: compute
groups:
  batch: {driver: slurm, controller: head}
pools:
  main: {share: 100%, algorithm: static, split: {batch: 60%}}
"""


@pytest.mark.parametrize("name", ["staging", "production"])
def test_the_example_sites_converge_on_a_simulated_cluster(site, name):
    site.inventory("[all:vars]\nansible_connection=simulated\nreconcile_cpus=8\n")
    inventories = ("-i", "hosts.ini", "-i", ROOT / "inventories" / name)
    files = (*inventories, "-p", ROOT / "policies" / f"{name}.yaml")
    assert site.json("validate", *files)["simulated"]
    assert site.apply(*files, "--allow", "per_hour")["moves"]
    assert site.plan(*files)["status"] == "converged"


def test_a_mistake_goes_to_stderr_with_file_and_line_and_exits_2(site):
    site.inventory(INVENTORY)
    site.policy(POLICY.replace("{batch: 60%}", "{bacth: 60%}"))
    result = site.run("validate", code=2)
    assert (result.stdout, result.stderr) == (
        "",
        'policy.yaml:6: pools.main.split: unknown group "bacth". Did you mean "batch"?\n',
    )
    (found,) = site.json("validate", code=2)["mistakes"]
    assert (found["source"], found["line"]) == ("policy.yaml", 6)


WORKER = "  w: {driver: systemd, unit: w, stop_is_safe: true%s}\npools:"
ON_DEMAND = POLICY.replace("static, split: {batch: 60%}", "deadline")


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (POLICY.replace("60%", "60"), "pools.main.split asks for 60 nodes"),
        (POLICY.replace("100%", "100"), "pools.main.share asks for 100 nodes"),
        (POLICY.replace("pools:", WORKER % ", min: 90"), "min values add up to 91"),
        (ON_DEMAND.replace("pools:", WORKER % ""), "groups.w has no demand"),
    ],
)
def test_what_is_valid_but_seldom_meant_gets_a_note(site, policy, expected):
    site.inventory(INVENTORY)
    site.policy(policy)
    assert expected in site.run("validate").stdout


def test_a_group_with_a_queue_gets_no_note(site):
    site.inventory(INVENTORY)
    site.policy(ON_DEMAND.replace("pools:", WORKER % ", demand: {host: head, command: q}"))
    assert site.json("validate")["notes"] == []


def test_a_valid_site_loads_no_heavy_library(site):
    site.inventory(INVENTORY)
    site.policy(POLICY)
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    loaded = {line.rpartition("|")[2].strip() for line in site.run("validate").stderr.split("\n")}
    assert "yaml" in loaded
    assert not loaded & {"jinja2", "msgspec", "gevent", "paramiko", "rich", "highspy"}


def test_a_policy_with_no_state_host_is_told_that_it_cannot_be_applied(site):
    site.inventory(INVENTORY)
    policy = POLICY.replace("slurm, controller: head", "systemd, unit: w, stop_is_safe: true")
    site.policy(policy)
    assert "no state host, so it can be planned but not applied" in site.run("validate").stdout
    site.policy(policy + "state: {host: head}")
    assert site.json("validate")["notes"] == []
