"""No error shows a variable's value, or the line that it is on."""

import pytest

from reconciler.config.inventory import load_inventory
from tests.support.inventories import complaint

VARS = "all:\n  hosts: n1\n  vars:\n    "


def use(path):
    inventory = load_inventory([path])
    for node in inventory.fleet(inventory.hosts).values():
        dict(node.vars), inventory.hosts[node.name]


@pytest.mark.parametrize(
    "text",
    [
        VARS + "ansible_password: *S3cret",
        VARS + "ansible_password: 'a{{S3cret}}'",
        VARS + "ansible_password: 'a{{b S3cret'",
        VARS + "ansible_password: 'a{%S3cret%}'",
        VARS + "ansible_password: '{{ 1|S3cret }}'",
        VARS + "ansible_password: '{{ lookup(a, 1) }}'\n    a: S3cret",
        VARS + "ansible_password: '{{ {}[a] }}'\n    a: S3cret",
        "all: {ansible_password:S3cret}",
        "all:\n  hosts:\n    n1 ansible_password=S3cret:",
        "all:\n  hosts:\n    n1 ansible_password=S3cret[:",
        "n1 ansible_password=a S3cret=b c",
        "n1\nansible_password:S3cret=",
        "n1\nansible_password:S3cret[",
        "n1\n[a:children]\nansible_password=S3cret",
        *(
            f"n1\n[all:vars]\n{name}=a ansible_password=S3cret"
            for name in (
                *("ansible_host", "ansible_port", "ansible_user", "ansible_become"),
                *("ansible_connection", "ansible_private_key_file"),
                *("reconcile_cpus", "reconcile_memory", "reconcile_hold"),
            )
        ),
    ],
)
def test_a_slip_beside_a_password_gives_its_line_and_not_the_password(site, text):
    error = complaint(site, use, site.write("hosts", text))
    assert error.startswith(f"hosts:{len(text.splitlines()) - ('a: S3' in text)}: ")
    assert "s3cret" not in error.lower()


@pytest.mark.parametrize("said", ["GET /?token=S3cret: 401", "[ERROR]: undefined alias S3cret"])
def test_what_a_failed_inventory_program_printed_is_not_shown(site, said):
    script = site.write("dynamic", f"#!/bin/sh\necho '{said}' >&2; exit 1")
    script.chmod(0o755)
    error = complaint(site, use, script)
    assert "exit 1" in error and "S3cret" not in error


@pytest.mark.parametrize("value", ["*S3cret", "!S3cret"])
def test_nor_is_a_value_of_the_policy_that_yaml_takes_for_its_own_syntax(site, value):
    site.inventory("n1")
    site.policy(f"version: 1\ntoken: {value}\n")
    said = site.run("validate", code=2).stderr
    assert said.startswith("policy.yaml:2: ") and "S3cret" not in said
