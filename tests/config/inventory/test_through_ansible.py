"""Inventory plugins and vaults, which Ansible's own commands read for us."""

import sys

import pytest

from reconciler.config.inventory import load_inventory
from tests.support.inventories import ansible, complaint, load

SEALED = "$ANSIBLE_VAULT;1.1;AES256\n3030"


@pytest.fixture
def no_ansible(site, monkeypatch):
    monkeypatch.setenv("PATH", str(site.folder))
    monkeypatch.setattr(sys, "executable", str(site.folder / "python"))


def test_a_plugin_builds_on_the_sources_before_it(site):
    site.write("all/1.ini", "n1 rack=a\nn2 rack=b")
    site.write("all/2.yml", "plugin: constructed\nkeyed_groups: [{key: rack, prefix: rack}]")
    assert load_inventory([site.folder / "all"]).select("rack_b") == ["n2"]


def test_encrypted_files_and_values_are_opened_with_ansibles_password(site, monkeypatch):
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", str(site.write("password", "secret")))
    sealed = site.write("group_vars/all/vault.yml", "vault_user: ops\nreconcile_hold: true")
    token = site.write("token", "s3cret")
    ansible(site, "ansible-vault", "encrypt", sealed, token)
    site.write("host_vars/n1.yml", f"token: !vault {token.read_text()!r}".replace("'", '"'))
    inventory = load(site, "n1 ansible_user='{{ vault_user }}'")
    node = inventory.fleet(["n1"])["n1"]
    assert (inventory.hosts["n1"].user, node.hold, node.vars["token"]) == ("ops", True, "s3cret")


def test_without_ansible_only_what_is_needed_is_an_error(site, no_ansible):
    site.write("group_vars/all/vault.yml", SEALED)
    site.write("host_vars/n1.yml", "token: !vault '$ANSIBLE_VAULT;1.1'")
    inventory = load(site, "n1\nn2 ansible_user='{{ vault_user }}'")
    node = inventory.fleet(["n1", "n2"])["n1"]
    assert inventory.hosts["n1"].user is None
    for error in (
        complaint(site, node.vars.__getitem__, "token"),
        complaint(site, inventory.hosts.__getitem__, "n2"),
        complaint(site, load, site, "plugin: amazon.aws.aws_ec2", "aws_ec2.yml"),
    ):
        assert "ansible-inventory" in error and "Install ansible-core" in error
