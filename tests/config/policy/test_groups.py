import pytest

from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.model.errors import InputError
from reconciler.model.policy import Bound, Lifetime
from reconciler.model.specs import DemandFile
from tests.support.policies import mistake, mistakes

SLURM = "driver: slurm, controller: head"
WORKER = "driver: systemd, unit: worker"
REMOTELY = "driver: command, check: a, add: b, remove: c, stop_is_safe: true, host: head"
SAFE = f"{WORKER}, stop_is_safe: true"


def test_a_slurm_group_defaults_to_its_own_name_the_whole_fleet_and_one_node(policies):
    group = policies.group(SLURM)
    assert (group.driver.partition, len(group.nodes), group.min, group.max) == ("it", 10, 1, None)


def test_a_service_group_and_a_slurm_group_with_max_0_may_be_empty(policies):
    assert policies.group(SAFE).min == policies.group(f"{SLURM}, max: 0").min == 0


def test_who_may_join_never_reaches_outside_the_fleet(policies):
    assert policies.group(f"{SLURM}, nodes: [gpu, workstations]").nodes == {"g1", "g2"}


def test_bounds_may_be_given_for_each_pattern(policies):
    group = policies.group(f"{SLURM}, min: {{all: 2, gpu: 1}}, max: {{gpu: 1}}")
    assert (group.min, group.max) == (2, None)
    assert group.bounds == (Bound("gpu", frozenset({"g1", "g2"}), 1, 1),)


def test_groups_that_name_the_same_controllers_in_any_order_are_one_system(policies):
    a, b = policies.load(
        groups="{a: {driver: slurm, controller: controllers},"
        " b: {driver: slurm, controller: [backup, head]}}"
    ).groups.values()
    assert a.system == b.system == ("head", "backup")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("none", None),
        ("90m", Lifetime(seconds=5400)),
        ("3 jobs", Lifetime(jobs=3)),
        ("{jobs: 3}", Lifetime(jobs=3)),
    ],
)
def test_a_lifetime_is_none_a_time_or_a_number_of_jobs(policies, written, meant):
    assert policies.group(f"{SLURM}, lifetime: {written}").lifetime == meant


def test_the_rules_of_a_group_reach_the_model(policies):
    group = policies.group(
        f"{SLURM}, sla: 4h, idle_timeout: 10m, preempt: requeue, regions: [us, eu]",
        regions="{eu: {nodes: cpu}, us: {nodes: gpu}}",
    )
    assert (group.sla_s, group.idle_timeout_s, group.requeue) == (14400, 600, True)
    assert group.regions == ("us", "eu")


@pytest.mark.parametrize(
    ("label", "key", "value"),
    [("", "reconcile/group", "it"), ("label: pool", "pool", "it"), ("label: a/b=c", "a/b", "c")],
)
def test_a_kubernetes_label_defaults_to_the_groups_name(policies, label, key, value):
    driver = policies.group(f"driver: kubernetes, host: head, {label}").driver
    assert driver == KubernetesSpec(("head",), key, value)


def test_paths_are_relative_to_the_policys_file(policies):
    (policies.folder / "env.j2").write_text("A={{ node.name }}\n")
    group = policies.group(f"{SAFE}, demand: {{file: q.csv}}, files: {{/etc/env: env.j2}}")
    assert group.demand == DemandFile(policies.folder / "q.csv")
    assert group.driver.hooks.files["/etc/env"].text == "A={{ node.name }}\n"


def test_a_demand_command_runs_on_the_first_host_that_matches(policies):
    demand = policies.group(
        f"{SAFE}, demand: {{host: controllers, command: q, timeout: 5s}}"
    ).demand
    assert (demand.host, demand.command.text, demand.timeout_s) == ("head", "q", 5)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("driver: slrum, controller: head", 'unknown driver "slrum". Did you mean "slurm"?'),
        ("driver: slurm, controler: head", 'unknown key "controler". Did you mean "controller"?'),
        ("driver: slurm", '"controller" is missing'),
        (f"{SLURM}, unit: x", 'the slurm driver has no "unit"'),
        ("driver: slurm, controller: haed", 'Did you mean "head"?'),
        (f"{SLURM}, nodes: 'cpu:&gpu'", "matches no host"),
        (f"{SLURM}, nodes: workstations", "only hosts outside the fleet: w[1-4]"),
        (f"{SLURM}, min: 5, max: 4", "min: 5 is more than the max of 4"),
        (f"{SLURM}, min: {{gpu: 2}}, max: 1", "min.gpu: 2 is more than the max of 1"),
        (f"{SLURM}, nodes: cpu, min: {{gpu: 1}}", 'no node of "gpu" may join'),
        (f"{SLURM}, min: -1", "must be at least 0"),
        (f"{SLURM}, lifetime: 3", "Write 3s, or 3 jobs"),
        (f"{SLURM}, regions: [eu]", 'unknown region "eu"'),
        (f"{SLURM}, partition: 'a Nodes=ALL'", "expected a partition's name"),
        (f'{SLURM}, partition: "a\\n"', "expected a partition's name"),
        (f"{SLURM}, membership_file: '/etc/$(id)'", "expected an absolute path"),
        ("driver: systemd, unit: --all, stop_is_safe: true", "expected a unit's name"),
        (f"{REMOTELY}, opt_out_file: /etc/out", "never contacts"),
        (WORKER, "stopping a service kills its work"),
        (f"{WORKER}, drain: a, undrain: b", "(missing: busy)"),
        (f"{WORKER}, stop_is_safe: perhaps", "expected true or false"),
        (f"{WORKER}, drain: a, undrain: b, busy: c", 'add "drained: none"'),
        (f"{SAFE}, drain: a, undrain: b", 'add "drained: none"'),
        (f"{SAFE}, drain: a", '"undrain" is missing'),
        (f"{SAFE}, busy: [ -f /run/busy ]", "in quotes"),
        (f"{SAFE}, timeout: 0", "must be above zero"),
        (f"{SAFE}, opt_out: true", "Did you mean in-use or logged-in?"),
        (f"{SAFE}, opt_out: logged_in", "Did you mean in-use or logged-in?"),
        (f"{SAFE}, opt_out_file: opt-out", "must be absolute"),
        (f"{SAFE}, files: {{/etc/env: gone.j2}}", "gone.j2: can't be read"),
        (f"{SAFE}, demand: {{command: q}}", 'give "host" and "command"'),
        (f"{SAFE}, demand: {{host: head, command: 'q {{{{ node.name }}}}'}}", 'variable "node"'),
        (f"{SAFE}, health: 'a {{{{ node.cpu }}}}'", 'Did you mean "cpus"?'),
        (f"{SAFE}, health: 'a {{{{ rack }}}}'", "node.vars.rack"),
        (f"{SAFE}, health: 'a {{{{ node.name | to_json }}}}'", 'Did you mean "tojson"?'),
        (f"{SAFE}, health: 'ps --format {{{{.Names}}}}'", "{% raw %}"),
        (f"{SAFE}, health: '{{{{ {'(' * 500} }}}}'", "not valid Jinja"),
    ],
)
def test_a_faulty_group_gives_one_mistake_that_names_the_cause(policies, keys, expected):
    assert expected in mistake(policies.group, keys)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (SLURM, f"{SLURM}, partition: a", "the slurm partition a already belongs to the group a"),
        (SAFE, "driver: systemd, unit: worker.service, stop_is_safe: true", "already belongs"),
        (*["driver: kubernetes, host: head, label: k=v"] * 2, "already belongs"),
        (SLURM, "driver: slurm, controller: controllers", "must name the same controllers"),
    ],
)
def test_two_groups_that_could_not_be_told_apart_are_refused(policies, first, second, expected):
    assert expected in mistake(policies.load, groups=f"{{a: {{{first}}}, b: {{{second}}}}}")


def test_one_unit_may_serve_two_groups_that_share_no_node(policies):
    policy = policies.load(groups=f"{{a: {{{SAFE}, nodes: cpu}}, b: {{{SAFE}, nodes: gpu}}}}")
    assert policy.groups["a"].driver == policy.groups["b"].driver


def test_no_group_may_be_called_spare(policies):
    assert "Choose another name" in mistake(policies.load, groups=f"{{spare: {{{SLURM}}}}}")


def test_a_templates_own_variables_are_known(policies):
    command = "{% for f in node.features %}{% set n = loop.index %}{{ f }}{{ n }}{% endfor %}"
    assert policies.group(f"{SAFE}, health: '{command}'").driver.hooks.health.text == command


def test_a_fault_in_a_template_or_a_long_command_is_reported_at_its_own_line(policies):
    (policies.folder / "env.j2").write_text("A=1\n" * 19 + "B={{ node.name\n")
    policy = """\
        version: 1
        nodes: compute
        pools: {main: {share: 100%, algorithm: deadline}}
        groups:
          render:
            driver: systemd
            unit: worker
            stop_is_safe: true
            files: {/etc/env: env.j2}
            health: |
              true
              test -d {{ folder }}
        """
    assert [found.partition(":")[0] for found in mistakes(policies.from_text, policy)] == [
        "20",
        "12",
    ]


def test_an_unknown_key_is_answered_with_the_keys_of_its_own_driver(policies):
    with pytest.raises(InputError) as caught:
        policies.group(f"{SLURM}, unt: x")
    listed = str(caught.value).rstrip(".").partition("The keys are ")[2].split(", ")
    assert {"controller", "owns"} <= set(listed)
    assert not {"unit", "service", "label", "options"} & set(listed)
