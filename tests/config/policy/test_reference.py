import pytest
import yaml

from reconciler.config.policy.schema import ALGORITHMS, SCHEMA, group_keys
from reconciler.drivers.registry import BUILT_IN
from reconciler.planner.algorithms.fair_share import DEFAULTS
from tests.support.manual import documented_keys, examples

TABLES = documented_keys("policy.md")
TOP = SCHEMA["properties"]
GROUP = TOP["groups"]["additionalProperties"]
SCHEDULE = TOP["schedules"]["items"]
SECTIONS = {
    "Top level": SCHEMA,
    "Demand": GROUP["properties"]["demand"],
    "Scale": GROUP["properties"]["scale"],
    "Pools": TOP["pools"]["additionalProperties"],
    "Plugins": GROUP["properties"]["driver"],
    "Placement": TOP["placement"],
    "Guards": TOP["guards"],
    "Regions": TOP["regions"]["additionalProperties"],
    "Schedules": SCHEDULE,
    "Steps": GROUP["properties"]["on_join"]["items"],
    "Maintenance": TOP["maintenance"]["items"],
    "State": TOP["state"],
}


def required(table):
    return {key for key, default in table.items() if default == "required"}


def stated_defaults(heading):
    """As the inside of a YAML mapping."""
    table = TABLES[heading].items()
    return ", ".join(f"{key}: {cell.strip('`')}" for key, cell in table if cell.startswith("`"))


@pytest.mark.parametrize("heading", SECTIONS)
def test_each_table_has_exactly_the_schemas_keys(heading):
    assert TABLES[heading].keys() == SECTIONS[heading]["properties"].keys()
    assert required(TABLES[heading]) == set(SECTIONS[heading].get("required", ()))


@pytest.mark.parametrize("driver", BUILT_IN)
def test_each_drivers_tables_have_exactly_its_keys(driver):
    keys, needed = BUILT_IN[driver].keys, BUILT_IN[driver].required
    (own,) = (table for heading, table in TABLES.items() if heading.lower() == f"{driver} groups")
    table = own | (TABLES["Service groups"] if "busy" in keys else {})
    assert (table.keys(), required(table)) == (keys.keys(), set(needed))


def test_the_keys_of_every_group_of_windows_and_of_algorithms_are_documented():
    assert TABLES["Groups"].keys() == set(group_keys("a plugin"))
    assert TABLES["Windows of time"].keys() == SCHEDULE["properties"]["when"]["properties"].keys()
    for name, options in ALGORITHMS.items():
        assert TABLES.get(f"Options of {name}", {}).keys() == options.keys()


def test_writing_out_the_documented_defaults_changes_nothing(policies):
    worker = "driver: systemd, unit: worker, drain: a, undrain: b, busy: c, drained: none"
    stated = f"{stated_defaults('Groups')}, {stated_defaults('Service groups')}"
    assert policies.group(f"{worker}, {stated}") == policies.group(worker)
    fair = (
        f"share: 1, algorithm: fair_share, options: {{{stated_defaults('Options of fair_share')}}}"
    )
    plain, full = (
        policies.load(),
        policies.load(
            guards=f"{{{stated_defaults('Guards')}}}",
            placement=f"{{{stated_defaults('Placement')}}}",
            pools=f"{{main: {{{fair}}}}}",
        ),
    )
    assert (full.guards, full.placement) == (plain.guards, plain.placement)
    assert full.pools["main"].options == DEFAULTS


def test_each_example_loads_as_part_of_the_first(policies):
    whole, *parts = (yaml.safe_load(text) for text in examples("policy.md", "yaml"))
    assert parts
    for part in ({}, *parts):
        assert policies.from_text(yaml.safe_dump(whole | part)).groups
