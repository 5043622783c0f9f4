import json

import yaml
from hypothesis import given, settings
from jsonschema import Draft7Validator

from reconciler.config.policy.schema import SCHEMA
from reconciler.model.errors import InputError
from tests.support.fuzz import changed_bytes, changed_values

EVERYTHING = """\
version: 1
nodes: [compute, workstations]
groups:
  batch: {driver: slurm, controller: head, min: {all: 2, gpu: 1}, max: 9, lifetime: {jobs: 2}}
  pods: {driver: kubernetes, host: head, label: a=b, regions: [eu], idle_timeout: 5m}
  desks: {driver: windows, service: S, stop_is_safe: true, opt_out_file: 'C:\\out', nodes: w1}
  own: {driver: {plugin: hosts.ini, name: n}, options: {a: 1}, demand: {file: q.csv}}
  farm: {driver: command, check: a, add: b, remove: c, stop_is_safe: true, host: head}
  render:
    driver: systemd
    unit: worker
    drain: pause {{ node.name }}
    undrain: resume
    busy: busy
    drained: none
    files: {/etc/a: hosts.ini}
    demand: {host: head, command: queue}
pools:
  a: {share: 50%, algorithm: static, split: {batch: 2, render: rest}}
  b: {share: rest, algorithm: fair_share, groups: [pods], options: {lease: 60s}, lend: false}
placement: {algorithm: random, target_load: 0.5}
guards: {in_flight: 10%, max_failures: 2, min_stay: none}
regions: {eu: {nodes: cpu, budget: 4, cost: {pods: 2}}}
licenses: {nuke: 2}
state: {host: head, path: /state}
schedules:
  - name: night
    when: {days: mon-fri, from: "19:00", to: "07:00", timezone: UTC}
    pools: {a: {split: {batch: 100%}}, b: {options: {cpu_weight: 1}}}
    groups: {batch: {max: 3}}
  - {name: once, when: {from: "2027-01-02", to: "2027-01-03T00:00Z", timezone: UTC}}
"""
WORDS = ("slurm", "systemd", "static", "deadline", "all", "gpu", "rest", "plugin", "min", "split")
CHANGED = changed_values(yaml.safe_load(EVERYTHING), WORDS)
VALIDATOR = Draft7Validator(SCHEMA)


def loads_or_is_refused_with_a_line(policies, data):
    try:
        assert policies.from_text(data).digest
    except InputError as error:
        assert all(found.line or found.message == "is empty." for found in error.mistakes)


def test_the_policy_that_is_fuzzed_is_valid_to_begin_with(policies):
    Draft7Validator.check_schema(SCHEMA)
    VALIDATOR.validate(yaml.safe_load(EVERYTHING))
    assert len(policies.from_text(EVERYTHING).groups) == 6


@settings(max_examples=150)
@given(document=CHANGED)
def test_any_value_anywhere_loads_or_is_refused_with_a_line(policies, document):
    loads_or_is_refused_with_a_line(policies, json.dumps(document, indent=1).encode())


@settings(max_examples=150)
@given(data=changed_bytes(EVERYTHING.encode()))
def test_damaged_text_loads_or_is_refused_with_a_line(policies, data):
    loads_or_is_refused_with_a_line(policies, data)
