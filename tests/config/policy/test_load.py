import pytest

from reconciler.model.policy import Amount, Guards, Placement, StateLocation
from tests.support.policies import mistake, mistakes


def test_a_policy_that_says_nothing_of_them_has_the_default_guards_and_placement(policies):
    policy = policies.load()
    assert (policy.guards, policy.placement, policy.state) == (
        Guards(),
        Placement(),
        StateLocation(),
    )


def test_each_section_reaches_the_model(policies):
    policy = policies.load(
        placement="{algorithm: random, target_load: 80%, preempt_above: 0.5, seed: 7}",
        guards="{in_flight: 3, max_change: none, max_unknown: 5%, per_hour: 9, min_stay: 1h}",
        regions="{eu: {nodes: gpu, budget: 2.5, cost: {batch: 2}}}",
        licenses="{nuke: 20}",
        state="{host: backup, path: /srv/state}",
    )
    eu = policy.regions["eu"]
    assert policy.placement == Placement("random", 0.8, 0.5, 7)
    assert policy.guards == Guards(Amount("count", 3), None, Amount("percent", 5), 3, 9, 3600)
    assert (eu.nodes, eu.budget, eu.cost) == ({"g1", "g2"}, 2.5, {"batch": 2})
    assert (policy.licenses, policy.state) == ({"nuke": 20}, StateLocation("backup", "/srv/state"))


def test_mistakes_of_form_and_of_meaning_come_at_once_in_the_order_of_their_lines(policies):
    policy = """\
        version: 1
        nodes: compute
        groups:
          batch:
            driver: slurm
            controller: head
            min: 3
            max: 2
            sal: 4h
        pools:
          main:
            share: most
            algorithm: static
            split:
              bacth: 60%
        """
    assert mistakes(policies.from_text, policy) == [
        "7: groups.batch.min: 3 is more than the max of 2.",
        '9: groups.batch: unknown key "sal". Did you mean "sla"?',
        '12: pools.main.share: expected a percentage such as 60%, a count or rest, not "most".',
        '15: pools.main.split: unknown group "bacth". Did you mean "batch"?',
    ]


def test_a_newer_version_is_the_only_mistake_reported(policies):
    assert "reads version 1, not 2" in mistake(policies.load, version=2, novelty="true")


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({"state": "{host: controllers}"}, "must be exactly one host"),
        ({"state": "{host: [{a: b}]}"}, "expected text, not a list"),
        ({"state": "{path: state}"}, "expected an absolute path"),
        ({"placement": "{target_load: 80}"}, "expected a percentage"),
        ({"placement": "{target_load: 0%}"}, "must be above 0%"),
        ({"guards": "{in_flight: rest}"}, "expected a percentage"),
        ({"in_flight": "10%"}, "It belongs under guards"),
        ({"licences": "{nuke: 1}"}, 'Did you mean "licenses"?'),
        ({"regions": "{a: {nodes: compute}, b: {nodes: gpu}}"}, "the region a already has g[1-2]"),
        ({"regions": "{a: {nodes: gpu, cost: {bacth: 1}}}"}, 'Did you mean "batch"?'),
        ({"regions": "{a: {nodes: gpu, cost: {batch: 0}}}"}, "must be above 0"),
    ],
)
def test_a_faulty_section_gives_one_mistake_that_names_the_cause(policies, sections, expected):
    assert expected in mistake(policies.load, **sections)


def test_the_digest_follows_values_and_templates_but_not_the_order_of_keys(policies):
    def digest(keys, template):
        (policies.folder / "t.j2").write_text(template)
        worker = "driver: systemd, unit: w, stop_is_safe: true, files: {/etc/t: t.j2}"
        return policies.load(groups=f"{{a: {{{worker}, {keys}}}}}").digest

    first = digest("min: 1, max: 2", "A")
    assert first == digest("max: 2, min: 1", "A")
    assert first not in (digest("min: 1, max: 3", "A"), digest("min: 1, max: 2", "B"))


def test_more_groups_than_the_limit_are_refused(policies):
    groups = ", ".join(f"g{number}: 1" for number in range(1001))
    assert "limit of 1,000" in mistake(policies.load, groups=f"{{{groups}}}")


def test_the_search_for_mistakes_ends_after_five_hundred(policies):
    found = mistakes(policies.load, **{f"key{number}": 1 for number in range(600)})
    assert (len(found), found[-1]) == (501, "None: too many mistakes to go on.")


def test_stating_that_nobody_pauses_workers_leaves_the_digest_as_it_was(policies):
    worker = "driver: systemd, unit: worker, stop_is_safe: true"
    before, after = (
        policies.load(groups=f"{{a: {{{keys}}}}}") for keys in (worker, f"{worker}, drained: none")
    )
    assert before == after and before.digest == after.digest
