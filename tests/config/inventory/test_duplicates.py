import pytest

from reconciler.cli.options import Options
from reconciler.cli.site import load_site
from reconciler.model.errors import InputError

POLICY = """
version: 1
nodes: fleet
groups:
  batch: {driver: slurm, controller: head}
pools:
  main: {share: 100%, algorithm: deadline}
"""


@pytest.fixture
def check(site):
    """Loads the site as every command does. `outside` has hosts that are not in the fleet."""

    def load(fleet, outside=""):
        hosts = site.inventory(f"[fleet]\n{fleet}\n[other]\nhead\n{outside}")
        try:
            load_site(Options(inventories=(hosts,), policy=site.policy(POLICY)))
        except InputError as error:
            return str(error).removeprefix(f"{site.folder}/")
        return ""

    return load


def test_a_second_name_for_a_node_stops_every_run_at_its_line(site):
    site.inventory("head\n[fleet]\nn1\nrender1 ansible_host=n1")
    site.policy(POLICY)
    said = site.run("validate", code=2).stderr
    assert said.startswith("hosts.ini:4: n1 and render1 are one machine under two names.")


@pytest.mark.parametrize(
    "fleet",
    [
        "a ansible_host=10.0.0.1\nb ansible_host=10.0.0.1 ansible_port=22 ansible_user=other",
        "a ansible_host=fd00::1\nb ansible_host=FD00:0::1",
        "n1\nN1",
        "n1\nn1.example.com",
        "n1\nn1.example.com ansible_host=10.0.0.1",
        "n1 ansible_host=10.0.0.1\nb ansible_host=n1.example.com.",
        "n1\nb reconcile_name=n1",
        "a reconcile_name=n1\nb reconcile_name=n1",
        "n1\nr1 ansible_host=\"{{ 'n' ~ 1 }}\"",
        "n1\nb ansible_host=n1 ansible_ssh_common_args='-o ConnectTimeout=5'",
        "a ansible_ssh_args='-J gate'\nb ansible_host=a ansible_ssh_args='-o ProxyJump=gate'",
    ],
)
def test_one_machine_under_two_names_is_an_error(check, fleet):
    error = check(fleet)
    assert error.startswith(("hosts.ini:2: ", "hosts.ini:3: ")) and error.count("two names") == 1


@pytest.mark.parametrize(
    "fleet",
    [
        "a ansible_host=10.0.0.1\nb ansible_host=10.0.0.2\n10",
        "n1\nb ansible_host=n1 ansible_port=2222",
        "n1 ansible_ssh_args='-J eu'\nb ansible_host=n1 ansible_ssh_args='-J us'",
        "n1\nb ansible_host=n1 ansible_ssh_common_args='-o ProxyCommand=\"ssh -W %h:%p eu\"'",
        "n1.eu.example.com\nn1.us.example.com",
        "n1 ansible_host=10.0.0.1\nn1.example.com ansible_host=10.0.0.2",
        "n1 reconcile_name=n2\nn2 reconcile_name=n1",
        "n[1:2] ansible_host=localhost ansible_connection=local",
        "n[1:2] ansible_host=x\n[all:vars]\nansible_connection=simulated",
        "n[1:2] ansible_host={{unknown}}",
        "n1 ansible_host=head",
    ],
)
def test_machines_that_only_look_alike_are_no_error(check, fleet):
    assert check(fleet) == ""


def test_a_node_needs_its_scheduler_s_name_if_that_may_be_one_outside_the_fleet(check):
    assert "set reconcile_name on render1" in check("render1 ansible_host=n1", "n1")
    assert check("render1 ansible_host=n1 reconcile_name=n1", "n1") == ""
    assert check("n1", "admin ansible_host=n1\nx ansible_host=y\ny") == ""
