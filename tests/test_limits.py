import re
from pkgutil import resolve_name

from tests.support.manual import page

# The start of each row in docs/limits.md, and the constant that enforces it.
ENFORCED_BY = {
    "A policy's file": "config.policy.load:FILE_LIMIT_MIB",
    "Nesting of a policy": "schema.tree:MAX_DEPTH",
    "Values in a policy": "schema.tree:MAX_VALUES",
    "Groups": "config.policy.load:MAX_PER_SECTION",
    "A count in a policy": "schema.shapes:MAX_COUNT",
    "A template's file": "schema.templates:FILE_LIMIT_MIB",
    "`reconcile.toml`": "config.settings:FILE_LIMIT_MIB",
    "A plugin's `.param` file": "plugins.deadline.param:PARAM_LIMIT_MIB",
    "An inventory's file": "config.inventory.files:LIMIT_MIB",
    "Hosts": "config.inventory.ranges:MAX_HOSTS",
    "Mentions of hosts": "config.inventory.tree:MAX_MEMBERSHIPS",
    "A host's name": "config.inventory.ranges:MAX_NAME",
    "A line of INI": "config.inventory.ini:MAX_LINE",
    "Nesting of groups": "config.inventory.tree:MAX_DEPTH",
    "Nesting of an inventory's YAML": "config.inventory.yaml_data:MAX_NESTING",
    "Values that an inventory's aliases stand for": "config.inventory.yaml_data:MAX_ALIASED_VALUES",
    "A chain of variables that refer to each other": "config.inventory.scopes:MAX_REFERENCES",
    "The result of a Jinja expression in a variable": "config.inventory.jinja:MAX_RESULT",
    "A document": "documents.json_file:FILE_LIMIT_MIB",
    "JSON objects or CSV rows": "documents.json_file:MAX_RECORDS",
    "A job's `count` or `nodes`": "documents.layout:MAX_TASKS",
    "Any other number": "documents.layout:MAX_NUMBER",
    "The output of one command": "remote.conversation:OUTPUT_LIMIT_MIB",
    "Names in a folded list such as `n[1-9999]`": "model.names:MAX_NAMES",
    "A trace": "simulation.traces:TRACE_LIMIT_MIB",
    "A line of a trace": "simulation.traces.records:MAX_LINE",
    "The span of a trace": "simulation.workload:MAX_YEARS",
    "Tasks in one entry of `simulated_queue`": "simulation.beginning:MAX_TASKS",
    "Machines in a network": "allocator.network:MAX_MACHINES",
    "Lines in a network": "allocator.network:MAX_LINES",
    "A number in a network": "allocator.network:MAX_AMOUNT",
    "A machine's or host's name": "allocator.network:MAX_NAME_BYTES",
    "A request": "allocator.wire:MAX_REQUEST",
    "Requests in progress or waiting": "allocator.server:MAX_QUEUED",
}


def test_the_manual_states_each_limit_as_it_is_enforced():
    rows = re.findall(r"^\| (.*) \| ([0-9,]+) \|$", page("limits.md"), re.MULTILINE)
    stated = {what.partition(",")[0]: int(limit.replace(",", "")) for what, limit in rows}
    assert stated == {what: resolve_name(f"reconciler.{at}") for what, at in ENFORCED_BY.items()}
