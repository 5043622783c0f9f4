"""Ways to lose a hold that Ansible takes in silence."""

import pytest

from reconciler.config.inventory.lint import missed_holds
from tests.support.inventories import complaint, load


def fleet(site, text, name):
    inventory = load(site, text, name)
    return inventory.fleet(inventory.hosts)


def warnings(site, text, name="hosts.ini"):
    inventory = load(site, text, name)
    found = [*inventory.warnings(), *missed_holds(inventory.scopes, inventory.select("fleet"))]
    return [each.replace(f"{site.folder}/", "") for each in found]


@pytest.mark.parametrize(
    ("hosts", "message"),
    [
        ("n1: {reconcile_hold:true}", 'Did you mean "reconcile_hold"?'),
        ("n1: {reconcile_hold=true}", 'Did you mean "reconcile_hold"?'),
        ("n1: {reconcileHold: true}", 'Did you mean "reconcile_hold"?'),
        ("n1: {\xa0reconcile_hold: true}", 'Did you mean "reconcile_hold"?'),
        ("n1: {vars: {reconcile_hold: true}}", 'has no effect under "vars"'),
        ("n1: {n1: {reconcile_hold: true}}", 'has no effect under "n1"'),
        ("n1: {reconcile: {hold: true}}", "Put reconcile_hold one level up"),
        ("n1 reconcile_hold=true: ", "where a host's name belongs"),
        ("n1: {reconcile_hold: true}, n1: ", "the first reconcile_hold is lost"),
        ("n1: {reconcile_hold: true, reconcile_hold: no}", "the first reconcile_hold is lost"),
    ],
)
def test_a_hold_that_would_have_no_effect_is_an_error(site, hosts, message):
    error = complaint(site, fleet, site, f"all:\n  hosts: {{{hosts}}}", "hosts.yml")
    assert error.startswith("hosts.yml:2: ") and message in error


def test_a_repeated_key_in_json_loses_no_hold_either(site):
    text = '{"all": {"hosts": {"n1": {"reconcile_hold": true}}, "hosts": {"n1": null}}}'
    assert "reconcile_hold is lost" in complaint(site, load, site, text, "hosts.json")


def test_any_other_repeated_key_gets_a_warning_and_a_merged_one_none(site):
    text = """
        fleet:
          vars: &usual {reconcile_cpus: 4, reconciled_name: x, reconcile: {ours: 1}}
          hosts:
            n1: {<<: *usual, reconcile_cpus: 8}
            n2: {rack: a, rack: b}
    """
    assert fleet(site, text, "hosts.yml")["n1"].cpus == 8
    assert warnings(site, text, "hosts.yml") == [
        'hosts.yml:6: the key "rack" is repeated, so only its last value counts.'
    ]


@pytest.mark.parametrize("typed", ["n7", "N007", "n007.example.org"])
def test_a_hold_on_another_spelling_of_a_node_gets_a_warning(site, typed):
    text = f"{typed} reconcile_hold=true\nlogin reconcile_hold=true\n[fleet]\nn[001:009]"
    assert warnings(site, text) == [
        f'hosts.ini:1: reconcile_hold is set for "{typed}", which is not in the fleet. '
        'Did you mean "n007"?'
    ]


def test_a_groups_hold_that_a_default_overrules_gets_a_warning(site):
    text = "[fleet]\nn[1:2]\n[broken]\nn1\n[broken:vars]\nreconcile_hold=true\n"
    assert not warnings(site, text + "[all:vars]\nreconcile_hold=false")
    assert not warnings(site, text + "[broken:children]\nok\n[ok]\nn1\n[ok:vars]\nreconcile_hold=0")
    [warning] = warnings(site, text + "[fleet:vars]\nreconcile_hold=false")
    assert warning.startswith("hosts.ini:8:") and 'the reconcile_hold of "broken"' in warning
    site.write("group_vars/all.yml", "reconcile_hold: false")
    assert warnings(site, text)[0].startswith("group_vars/all.yml:1:")


def test_a_file_of_ours_that_ansible_ignores_for_its_name_gets_a_warning(site):
    for name in "n1.yml", "n2.lan.yml.txt", "n3.lan.yaml", "n3.lan.yml", "elsewhere.yml":
        site.write(f"host_vars/{name}", "reconcile_hold: true")
    site.write("group_vars/Fleet.yml", "not_ours: true")
    assert warnings(site, "[fleet]\nn[1:3].lan") == [
        "host_vars/n1.yml: Ansible ignores this file. Name it n1.lan.yml.",
        "host_vars/n2.lan.yml.txt: Ansible ignores this file. Name it n2.lan.yml.",
        "host_vars/n3.lan.yaml: Ansible ignores this file. Merge it into n3.lan.yml.",
    ]
