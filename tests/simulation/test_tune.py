"""`reconcile tune` through the real command, and the edits that it makes to a policy."""

import subprocess
from random import Random

import pytest
import yaml

from reconciler.config.inventory import load_inventory
from reconciler.config.policy.load import load_policy
from reconciler.documents.yaml_edit import with_value
from reconciler.model.backtest import Scores
from reconciler.model.errors import InputError
from reconciler.model.tuning import Outcome, Part, Tuning
from reconciler.report.tuning import render
from reconciler.simulation.tuning.settings import Settings

HOSTS = "head\n[compute]\nn[1:8] reconcile_cpus=1\n[all:vars]\nansible_connection=simulated\n"
GROUPS = """\
version: 1
nodes: compute   # all of them, né
groups:
  a: &slurm
    driver: slurm
    controller: head
  b: {<<: *slurm, partition: b}
"""
SPLIT = "pools:\n  main: {share: 100%, algorithm: static, split: {a: 7, b: 1}}  # by eye"


def jobs(*groups):
    """Bursts of six jobs, each for one of the groups."""
    rows = (f"{2000 * n},600,1,{group}\n" * 6 for n, group in enumerate(groups))
    return "submit,runtime,cpus,partition\n" + "".join(rows)


def tuned(site, policy, trace):
    site.inventory(HOSTS)
    site.policy(policy)
    site.write("jobs.csv", trace)
    return "tune", "--trace", "jobs.csv", "--trials", "16", "--keep", "groups"


def test_the_patch_applies_keeps_the_layout_and_then_nothing_beats_it(site):
    before = ("\ufeff" + GROUPS + SPLIT).replace("\n", "\r\n").encode()
    arguments = tuned(site, before, jobs(*"bbbabbbabbba"))
    with site.start(*arguments, text=False) as process:
        printed = process.communicate()[0]
    assert b"This patch cuts the mean wait by" in printed
    subprocess.run(["git", "apply"], input=printed, cwd=site.folder, check=True)
    after = (site.folder / "policy.yaml").read_bytes()
    split = yaml.safe_load(after)["pools"]["main"]["split"]
    assert split["b"] > split["a"]
    assert after == before.replace(b"a: 7, b: 1", b"a: %d, b: %d" % (split["a"], split["b"]))
    assert "Nothing beats policy.yaml: no trial" in site.run(*arguments).stdout


def test_what_wins_only_on_the_first_part_is_not_proposed_on_any_number_of_cores(site):
    arguments = tuned(site, GROUPS + SPLIT, jobs(*"abbbbbbbaaaa"))
    found = site.json(*arguments, "--processes", "1")
    assert (
        found["seen"]["tuned"]["scores"]["mean_wait_s"]
        < found["seen"]["present"]["scores"]["mean_wait_s"]
    )
    assert (found["patch"], found["changes"], found["rejected"]) == (
        "",
        [],
        "they do worse",
    )
    assert found == site.json(*arguments, "--processes", "2")


def test_what_changes_nothing_on_the_unseen_part_gains_too_little(site):
    lone = "".join(f"{2000 * n},600,1,b\n" for n in range(9, 33))
    found = site.json(*tuned(site, GROUPS + SPLIT, jobs(*"abbbbbbb") + lone), "--processes", "1")
    assert found["rejected"] == "they gain less than 5%"


@pytest.mark.parametrize(("wait_s", "cut"), [(9000, "50%"), (33, "over 99%"), (0, "100%")])
def test_a_cut_is_100_percent_only_where_no_wait_is_left(wait_s, cut):
    part = Part(*(Outcome(Scores(1, 0, s, s, 0, 1, 1, 0, 1), {}, 0, s) for s in (18000, wait_s)))
    tuning = Tuning("t", "p", "wait", 0, [], 1, False, 0, {}, part, part, "", [], [], "")
    assert f"cuts the mean wait by {cut} on" in render(tuning, "text")


def test_an_owner_is_not_made_to_wait_for_the_good_of_the_rest(site):
    policy = """\
    version: 1
    nodes: compute
    groups:
      a: {driver: slurm, controller: head, owns: "n[1-7]", loans: {max: 0}}
      b: {driver: slurm, controller: head}
    pools: {main: {share: 100%, algorithm: deadline}}
    """
    # The owner wants six nodes back while the borrower's jobs run.
    bursts = (f"{5000 * n},600,1,b\n" * 6 + f"{5000 * n + 500},600,1,a\n" * 6 for n in range(6))
    arguments = tuned(site, policy, jobs() + "".join(bursts))[:-2]
    found = site.json(*arguments, "--keep", "groups.*.headroom", "--keep", "groups.*.min")
    for part in (found["seen"], found["unseen"]):
        waits = [each["groups"]["a"]["mean_wait_s"] for each in part.values() if each]
        assert max(waits) <= 60
    assert {"key": "groups.a.loans.max", "old": "0", "new": "1"} in found["changes"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("g:\n  a: 1  # why\n", "g:\n  a: {b: 5}  # why\n"),
        ("g:\n  a: {b: '1'}  # why\n", "g:\n  a: {b: 5}  # why\n"),
        ("g:\n  a: {}\n", "g:\n  a: {b: 5}\n"),
        ("g: {a: {c: 1,}}", "g: {a: {c: 1, b: 5,}}"),
        (
            "g:\n  a:\n    c: 1  # é\n    d:\n    - x\n",
            "g:\n  a:\n    c: 1  # é\n    b: 5\n    d:\n    - x\n",
        ),
        ("g:\n  a:\n    c: |\n      x\n", "g:\n  a:\n    b: 5\n    c: |\n      x\n"),
        ("c: 1", "c: 1\n\ng:\n  a: {b: 5}\n"),
        ("c: &n 1\ng: {a: {b: *n}}", "c: &n 1\ng: {a: {b: 5}}"),
        ("g: {a: {b: &n 1}}", "g: {a: {b: &n 5}}"),
        ("c: &n {b: 1}\ng: {a: *n}", "c: &n {b: 1}\ng: {a: {<<: *n, b: 5}}"),
        ("c: &n {a: {d: [x]}}\ng: {<<: *n}", "c: &n {a: {d: [x]}}\ng: {<<: *n, a: {d: [x], b: 5}}"),
    ],
)
def test_setting_a_value_changes_nothing_else(before, after):
    assert with_value(before, "policy", ("g", "a", "b"), "5") == after


def test_every_choice_is_a_policy_with_just_the_changes_that_are_listed(site):
    text = GROUPS + (
        "  idle: {<<: *slurm, partition: idle}\n"
        "  lab: {<<: *slurm, partition: lab, owns: n1, min: {compute: 1}, headroom: 10%}\n"
        "pools:\n"
        "  kept: {share: 25%, algorithm: static, split: {idle: 1, a: rest}}\n"
        "  split: {share: 25%, algorithm: static, split: {a: 33.3%, b: 50%}}\n"
        "  urgent: {share: 20%, algorithm: deadline}\n"
        "  fair: {share: rest, algorithm: fair_share, options: {lease: 7m}}\n"
    )
    inventory, path = load_inventory([site.inventory(HOSTS)]), site.policy(text)
    policy, _ = load_policy(path, inventory)
    settings, random = Settings(text, policy, {"a", "b", "lab"}, ["groups.b.min"]), Random(0)
    assert settings.text(settings.present) == text and not settings.changes(settings.present)
    for _ in range(8):
        choice = tuple(random.randrange(len(each.values)) for each in settings.free)
        edited, _ = load_policy(path, inventory, settings.text(choice))
        assert edited.groups["idle"] == policy.groups["idle"]
        assert (edited.pools["kept"], edited.groups["b"].min) == (policy.pools["kept"], 1)
        listed = {each.key: each.new for each in settings.changes(choice)}
        assert edited.groups["a"].min == int(listed.get("groups.a.min", 1)) > 0
    with pytest.raises(InputError, match="matches no setting"):
        Settings(text, policy, {"a"}, ["guards.min_stya"])
