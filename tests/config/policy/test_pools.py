from fractions import Fraction

import pytest

from reconciler.model.policy import Amount
from tests.support.policies import mistake

STATIC = "share: 100%, algorithm: static"


def pool(policies, keys):
    return policies.load(pools=f"{{it: {{{keys}}}}}").pools["it"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("33.3%", Amount("percent", Fraction(333, 10))),
        ("60 %", Amount("percent", 60)),
        ("7", Amount("count", 7)),
        ("rest", Amount("rest")),
    ],
)
def test_a_share_is_an_exact_percentage_a_count_or_the_rest(policies, written, meant):
    assert pool(policies, f"share: {written}, algorithm: deadline").share == meant


def test_a_static_pool_serves_its_split_and_any_other_pool_every_group(policies):
    assert pool(policies, f"{STATIC}, split: {{debug: 2}}").groups == ("debug",)
    assert pool(policies, "share: 1, algorithm: weighted").groups == ("batch", "debug")


def test_options_are_typed_and_durations_are_seconds(policies):
    fair = pool(policies, "share: 1, algorithm: fair_share, options: {lease: 2m, gpu_weight: 0.5}")
    assert fair.options == {"lease": 120, "gpu_weight": 0.5}


def test_shares_add_up_for_each_set_of_nodes(policies):
    whole = "share: 100%, algorithm: deadline"
    policy = policies.load(pools=f"{{a: {{{whole}, nodes: cpu}}, b: {{{whole}, nodes: gpu}}}}")
    assert [len(each.nodes) for each in policy.pools.values()] == [8, 2]


@pytest.mark.parametrize(
    "keys",
    [
        "algorithm: {plugin: mine.py, options: {n: 010, on: yes, word: '1', deep: [1.5]}}",
        "algorithm: {plugin: mine.py}, options: {n: 010, on: yes, word: '1', deep: [1.5]}",
    ],
)
def test_a_plugins_options_may_stand_inside_or_beside_it(policies, keys):
    (policies.folder / "mine.py").touch()
    plugin = pool(policies, f"share: 1, {keys}").plugin
    assert (plugin.name, plugin.path) == ("mine", policies.folder / "mine.py")
    assert plugin.options == {"n": 10, "on": True, "word": "1", "deep": [1.5]}


def test_an_installed_plugin_is_named_by_its_entry_point(policies, monkeypatch):
    record = policies.folder / "mine-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: mine\n")
    (record / "entry_points.txt").write_text("[reconcile.algorithms]\nclever = mine:decide\n")
    monkeypatch.syspath_prepend(policies.folder)
    plugin = pool(policies, "share: 1, algorithm: clever").plugin
    assert (plugin.name, plugin.path) == ("clever", None)


def test_a_driver_plugin_takes_its_settings_only_under_options(policies):
    (policies.folder / "mine.py").touch()
    plugin = policies.group("driver: {plugin: mine.py, name: b, timeout: 5s}").driver.plugin
    assert (plugin.choose, plugin.timeout_s) == ("b", 5)
    assert 'under "options"' in mistake(policies.group, "driver: {plugin: mine.py}, unit: x")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (f"{STATIC}, split: {{bacth: 60%}}", 'split: unknown group "bacth". Did you mean "batch"?'),
        (f"{STATIC}, split: {{batch: 60%, debug: 40.1%}}", "add up to 100.1%"),
        (f"{STATIC}, split: {{batch: rest, debug: rest}}", 'only one can be "rest"'),
        (f"{STATIC}, split: {{batch: 0.6}}", "expected a percentage such as 60%"),
        (f"{STATIC}, split: {{}}", "is empty"),
        (f"{STATIC}, groups: [batch], split: {{debug: 1}}", "is not among"),
        (f"{STATIC}, splitt: {{batch: 1}}", 'Did you mean "split"?'),
        (STATIC, 'needs a "split"'),
        ("share: 101%, algorithm: deadline", "more than 100%"),
        ("share: 1, algorithm: deadline, split: {batch: 1}", "only a static pool"),
        ("share: 1, algorithm: dedline", 'Did you mean "deadline"?'),
        ("share: 1, algorithm: {plugin: gone.py}", "gone.py does not exist"),
        ("share: 1, algorithm: fair_share, options: {leese: 1}", 'Did you mean "lease"?'),
        ("share: 1, algorithm: deadline, options: {preempt_above: 9%}", "belongs under placement"),
        ("share: 1, algorithm: weighted, options: {pre_job: never}", "expected one of"),
    ],
)
def test_a_faulty_pool_gives_one_mistake_that_names_the_cause(policies, keys, expected):
    assert expected in mistake(pool, policies, keys)


@pytest.mark.parametrize(
    ("second", "expected"),
    [("share: 41%", "add up to 101%"), ("share: 1, nodes: gpu", "they overlap in g[1-2]")],
)
def test_pools_may_neither_exceed_their_nodes_nor_partly_share_them(policies, second, expected):
    pools = f"{{a: {{share: 60%, algorithm: deadline}}, b: {{{second}, algorithm: deadline}}}}"
    assert expected in mistake(policies.load, pools=pools)
