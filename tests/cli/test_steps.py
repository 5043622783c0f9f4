"""Steps and maintenance through the real command, on a simulated site."""

import pytest

INVENTORY = """\
head
[compute]
n[1:4] simulated_group=a reconcile_cpus=4 colour=red
[all:vars]
ansible_connection=simulated
"""
PLAYBOOK = "- {hosts: all, roles: [wipe], tasks: [{include_tasks: more/last.yml}]}\n"


@pytest.fixture
def declare(site):
    site.inventory(INVENTORY)
    site.write("plays/wipe.yml", PLAYBOOK)
    site.write("plays/more/last.yml", "- debug: {var: colour}\n")
    site.write("plays/roles/wipe/tasks/main.yml", "- ping:\n")

    def write(steps="[{ansible: plays/wipe.yml}, reboot]", more=""):
        site.policy(
            "version: 1\nnodes: compute\ngroups:\n  a: {driver: slurm, controller: head}\n"
            f"  b: {{driver: slurm, controller: head, health: ok, on_join: {steps}}}\n"
            "pools: {main: {share: 100%, algorithm: static, split: {a: rest, b: 1}}}\n" + more
        )

    write()
    return write


def test_the_plan_explain_and_history_name_the_steps(site, declare):
    declare(more="maintenance: [{name: bios, steps: [{command: flash}], at_once: 1}]\n")
    steps = "on_join: ansible wipe.yml; on_join: reboot; health: ok"
    shown = site.run("--dry-run").stdout
    assert f"steps: n1: {steps}" in shown and "bios: at_once is 1" in shown
    assert steps in site.run("explain", "n1").stdout
    assert "should have bios" in site.run("explain", "n4").stdout
    site.write("seen.json", site.run("snapshot").stdout)
    assert site.plan("--snapshot", "seen.json")["repairs"][0]["maintenance"] == "bios"
    site.apply()
    [run] = site.json("history")["runs"]
    assert "on_join: reboot n1" in site.run("history", "--run", run["run"]).stdout


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("plays/more/last.yml", "[]"),
        ("plays/roles/wipe/tasks/main.yml", "[]"),
        ("hosts.ini", INVENTORY.replace("red", "blue")),
    ],
)
def test_a_saved_plan_is_stale_once_what_a_playbook_uses_has_changed(site, declare, file, text):
    site.run("--dry-run", "--out", "plays/plan.json")
    site.run("--dry-run", "--plan", "plays/plan.json")
    site.write(file, text)
    assert "stale" in site.run("--yes", "--plan", "plays/plan.json", code=3).stdout


def test_validate_gives_each_wrong_step_with_its_line(site, declare):
    steps = "[{ansible: gone.yml}, rebot, {command: a, reboot: true}, {command: '{{ nod }}'}]"
    work = "{name: k, steps: [reboot], at_once: 0}"
    declare(steps, f"maintenance: [{work}, {{name: k, steps: []}}]\n")
    said = site.run("validate", code=2).stderr
    for expected in (
        "policy.yaml:5: groups.b.on_join[0].ansible: gone.yml: No such file",
        "on_join[1]: a step is reboot",
        "on_join[2]: a step is reboot",
        'unknown variable "nod"',
        "policy.yaml:7: maintenance[0].at_once: must be above zero",
        'an earlier maintenance is called "k"',
        "maintenance[1].steps: is empty",
    ):
        assert expected in said


def test_validate_refuses_to_reboot_this_machine(site, declare):
    site.inventory(
        INVENTORY.replace("=simulated", "=ssh").replace(
            "colour=red", "\nn1 ansible_connection=local"
        )
    )
    assert "n1 has ansible_connection=local" in site.run("validate", code=2).stderr
