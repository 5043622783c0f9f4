from dataclasses import replace

from reconciler.model.fleet import Node
from reconciler.model.snapshot import Bar, LicenseUse


def test_values_are_equal_by_their_type_and_their_compared_fields():
    node = Node("n1", cpus=8, vars={"rack": 1})
    assert len({node, replace(node, vars={}), replace(node, cpus=4)}) == 2
    assert Bar("a", 1) != LicenseUse("a", 1)


def test_a_secret_field_is_not_shown():
    shown = repr(Node("n1", vars={"token": "hunter2"}))
    assert shown.startswith("Node(name='n1', ") and "hunter2" not in shown
