"""Encrypted variables, when the password is not at hand."""

import pytest

from reconciler.config.inventory import load_inventory
from tests.support.inventories import ansible

SEALED = "$ANSIBLE_VAULT;1.1;AES256\n3030"


@pytest.fixture
def locked(simulated):
    """The policy wants two of the four nodes moved, and Ansible's command fails at once."""
    simulated.write("bin/ansible-inventory", "#!/bin/sh\necho no secrets >&2; exit 4").chmod(0o755)
    simulated.env["PATH"] = str(simulated.folder / "bin")
    simulated.split(2, 2)
    return simulated


def moved(result):
    return {move["node"] for move in result["moves"]}


@pytest.mark.parametrize("file", ["group_vars/all/vault.yml", "group_vars/fleet", "host_vars/head"])
def test_a_vault_that_singles_out_no_node_stops_nothing(locked, file):
    locked.write(file, SEALED)
    assert "Encrypted variables were left out" in locked.run("--yes").stderr
    locked.run("--check")


def test_other_nodes_move_in_place_of_those_that_a_vault_may_hold(locked):
    assert moved(locked.plan()) == {"n2", "n3"}
    locked.write("host_vars/n2.yml", SEALED)
    assert moved(locked.apply()) == {"n3", "n4"}


def test_their_moves_wait_until_the_site_says_that_the_vault_holds_no_node(locked):
    locked.write("more.ini", "[rack]\nn[2:4]")
    locked.env["RECONCILE_INVENTORY"] += ",more.ini"
    locked.write("group_vars/rack/vault.yml", SEALED)
    result = locked.apply()
    assert (moved(result), result["groups"]["render"]["target"]) == (set(), 2)
    assert "group_vars/rack/vault.yml can't be decrypted" in result["deferred"][0]["reason"]
    assert not moved(locked.json("node", "remove", "n2", "--dry-run"))
    locked.write("group_vars/rack/vars.yml", "reconcile_skip_vault: true")
    assert locked.apply()["status"] == "converged"


def test_a_hold_that_was_seen_lasts_until_a_run_can_read_every_variable_again(locked):
    locked.write("host_vars/n2.yml", "reconcile_hold: true")
    locked.apply()
    locked.write("host_vars/n2.yml", "")
    vault = locked.write("group_vars/all/vault.yml", SEALED)
    assert [node["name"] for node in locked.plan()["held"]] == ["n2"]
    vault.unlink()
    assert not locked.plan()["held"]


def test_a_hold_that_a_run_without_the_password_would_pass_is_an_error(simulated, monkeypatch):
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(simulated.write("password", "secret")))
    own = simulated.write("host_vars/n2/vault.yml", "reconcile_hold: true")
    ansible(simulated, "ansible-vault", "encrypt", own)
    simulated.run("validate")
    shared = simulated.write("group_vars/all/vault.yml", own.read_text())
    said = simulated.run("--yes", code=2).stderr.splitlines()[-1]
    assert said.startswith("group_vars/all/vault.yml: reconcile_hold is encrypted")
    shared.unlink()
    simulated.write("host_vars/n2/vars.yml", "reconcile_skip_vault: true")
    simulated.run("validate", code=2)


@pytest.mark.parametrize(
    ("file", "sealed"), [("group_vars/all", "n1 n2 n3 n4"), ("host_vars/n2", "n2")]
)
def test_a_node_is_sealed_while_any_of_its_vaults_is_shut(locked, monkeypatch, file, sealed):
    monkeypatch.setenv("PATH", locked.env["PATH"])
    locked.write(file, SEALED)
    inventory = load_inventory([locked.folder / "hosts.ini"])
    fleet = inventory.fleet(inventory.select("fleet"))
    assert [name for name, node in fleet.items() if node.sealed] == sealed.split()
