"""Mistakes in `owns`, `loans`, and values with two readings, come with their line."""

import pytest

from reconciler.config.policy.lint import lint
from tests.support.policies import Policies, mistake

POLICY = """\
version: 1
nodes: compute
pools: {{main: {{share: 100%, algorithm: deadline}}}}
groups:
  batch: {{driver: slurm, controller: head, {batch}}}
  physics:
    driver: slurm
    controller: head
    {owns}
    loans: {loans}
{more}
"""
PLUGIN = """\
from reconciler.plugins.interface import *

class Mine(PluginDriver):
    def observe(self, nodes, answers, *, queue): ...
    def add(self, moves): ...
    drain = remove = {more} add

DRIVER = Mine
"""


def text(batch="", owns="owns: gpu", loans="{}", more=""):
    return POLICY.format(batch=batch, owns=owns, loans=loans, more=more)


def night(loans):
    when = "{from: '18:00', to: '07:00', timezone: UTC}"
    return f"schedules: [{{name: night, when: {when}, groups: {{physics: {{loans: {loans}}}}}}}]"


@pytest.mark.parametrize(
    ("parts", "line", "words"),
    [
        ({"batch": "owns: 'g1,n01'"}, 9, "batch (line 5) already owns g1"),
        ({"loans": "{to: [bacth]}"}, 10, 'unknown group "bacth". Did you mean "batch"?'),
        ({"loans": "{to: physics}"}, 10, "physics can't lend to itself"),
        ({"loans": "{recall: 30s}"}, 10, "batch can't keep this promise"),
        ({"loans": "{recall: 240}"}, 10, '"240" needs a unit'),
        ({"batch": "drain_timeout: 12"}, 5, "as in 12s, 12m or 12h"),
        ({"loans": "{after: 10}"}, 10, '"10" needs a unit'),
        ({"batch": "on_join: [{command: wipe, timeout: 30}]"}, 5, '"30" needs a unit'),
        ({"batch": "scale: {host: head, command: count, cooldown: 5}"}, 5, '"5" needs a unit'),
        ({"batch": "scale: {host: head, command: count, per_node: 1.000}"}, 5, "is ambiguous"),
        ({"batch": "health: none"}, 5, "would be run as a command"),
        ({"more": "notify: {webhook_env: HOOK, stuck_after: 30}"}, 11, '"30" needs a unit'),
        ({"more": "power: {method: commands, on: a, status: b, off_after: 30}"}, 11, "a unit"),
        ({"more": night("{}").replace("name:", "prepare: 8, name:")}, 11, '"8" needs a unit'),
        ({"loans": "{max: 101%}"}, 10, "more than 100%"),
        ({"owns": "min: 0"}, 10, 'Add "owns"'),
        ({"owns": "owns: workstations"}, 9, "only hosts outside the fleet"),
        ({"batch": "nodes: n01, owns: cpu"}, 5, 'what its "nodes" leave out: n[02-08]'),
        ({"more": night("{recall: 1h}")}, 11, "a schedule can't change it"),
    ],
)
def test_a_mistake_has_its_line(tmp_path, parts, line, words):
    found = mistake(Policies(tmp_path).from_text, text(**parts))
    assert found.startswith(f"{line}: ") and words in found


def test_a_schedule_changes_only_the_terms_that_it_names(tmp_path):
    policy = Policies(tmp_path).from_text(text(loans="{max: 0, after: 1h}", more=night("{max: 1}")))
    by_day, by_night = policy.groups["physics"], policy.schedules[0].groups["physics"]
    assert (by_day.most_lent, by_night.most_lent, by_night.loans.after_s) == (0, 1, 3600)


def test_an_owner_with_no_queue_is_told_that_it_never_recalls(tmp_path):
    farm = "  farm: {driver: systemd, unit: farm, stop_is_safe: true, owns: cpu}"
    notes = lint(Policies(tmp_path).from_text(text(more=farm)))
    assert "groups.farm lends its nodes and has no demand or scale, so it recalls none." in notes


@pytest.mark.parametrize(
    ("parts", "key", "said"),
    [
        ({"loans": "{recall: 1h}"}, "", "policy.yaml:10: groups.physics.loans.recall"),
        ({}, "drain_timeout: 1h", "policy.yaml:11: groups.farm.drain_timeout"),
    ],
)
def test_a_timeout_needs_a_plugin_that_can_end_work(site, parts, key, said):
    site.inventory("head\n[gpu]\ng1\n[compute:children]\ngpu\n")
    site.policy(text(**parts, more=f"  farm: {{driver: {{plugin: mine.py}}, {key}}}"))
    site.write("mine.py", PLUGIN.format(more=""))
    assert said in site.run("validate", code=2).stderr
    site.write("mine.py", PLUGIN.format(more="stop ="))
    site.run("validate")


def test_a_loan_to_a_group_that_admits_none_of_the_owned_nodes_gets_a_note(tmp_path):
    def notes(batch):
        return lint(Policies(tmp_path).from_text(text(batch=batch, loans="{to: [batch]}")))

    (note,) = notes("nodes: cpu")
    assert note.startswith("groups.physics lends to batch, whose nodes admit none of")
    assert not notes("")
