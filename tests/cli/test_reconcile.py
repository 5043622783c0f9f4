import os
import pty
import signal
from functools import partial

import pytest


def routes(plan):
    return [(move["node"], move["from"], move["to"]) for move in plan["moves"]]


def test_a_dry_run_shows_an_edit_and_leaves_no_file_behind(simulated):
    simulated.split(2, 2)
    before = sorted(simulated.folder.rglob("*"))
    plan = simulated.plan()
    assert (plan["status"], len(plan["moves"]), plan["simulated"]) == ("changes", 2, True)
    simulated.run("--check", code=4)
    assert sorted(simulated.folder.rglob("*")) == before


def test_an_apply_converges(simulated):
    simulated.split(2, 2)
    assert simulated.apply()["status"] == "converged"
    simulated.run("--check")


def test_with_no_terminal_an_apply_needs_yes(simulated):
    assert "--yes" in simulated.run(code=2).stderr


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 4)])
def test_on_a_terminal_it_asks_first(simulated, answer, code):
    simulated.split(2, 2)
    keyboard, terminal = pty.openpty()
    with simulated.start(stdin=terminal) as run:
        os.write(keyboard, answer)
        assert "Apply?" in run.communicate()[1]
    simulated.run("--check", code=code)


def test_a_guard_refuses_with_3_until_it_is_allowed_and_wait_reports_4_until_done(simulated):
    simulated.split(0, 4)
    assert simulated.apply(code=3)["status"] == "refused"
    assert simulated.apply("--allow", "max_change", "--wait", "1m", code=4)["status"] == "waiting"
    assert simulated.apply("--wait", "2h")["status"] == "converged"


def test_limit_moves_only_matching_nodes(simulated):
    simulated.split(0, 4, guards={"max_change": "100%"})
    assert [node for node, _, _ in routes(simulated.apply("--limit", "n[2-3]"))] == ["n2", "n3"]
    assert "n9" in simulated.run("--dry-run", "--limit", "n9", code=2).stderr
    simulated.run("--yes", "--limit", "", code=2)


def test_a_snapshot_plans_offline_as_the_cluster_does(simulated):
    simulated.split(2, 2)
    simulated.write("now.json", simulated.run("snapshot").stdout)
    assert routes(simulated.json("--snapshot", "now.json")) == routes(simulated.plan())


def test_dry_run_before_a_subcommand_is_never_ignored(simulated):
    assert "--dry-run" in simulated.run("--dry-run", "node", "remove", "n2", "--yes", code=2).stderr


def test_yes_is_refused_where_nothing_would_be_applied(simulated):
    assert "can't be used with" in simulated.run("--yes", "--snapshot", "now.json", code=2).stderr


def test_a_misspelt_command_gets_a_suggestion(site):
    assert 'Did you mean "validate"?' in site.run("valdate", code=2).stderr


def test_a_freeze_stops_changes_until_it_is_lifted(simulated):
    simulated.split(2, 2)
    simulated.run("freeze", "storage incident")
    assert "storage incident" in simulated.run("--yes", code=3).stdout
    simulated.run("node", "remove", "n2", "--yes", code=3)
    simulated.run("freeze", "--lift")
    assert len(simulated.apply()["moves"]) == 2
    assert simulated.plan()["groups"]["batch"]["current"] == 2


def test_a_saved_plan_makes_its_moves_and_no_others(simulated):
    simulated.split(2, 2)
    first = simulated.plan()["moves"][0]["node"]
    saved = simulated.plan("--limit", first, "--out", "plan.json")
    assert routes(simulated.apply("--plan", "plan.json")) == routes(saved)
    assert simulated.apply("--plan", "plan.json")["moves"] == []
    assert len(simulated.plan()["moves"]) == 1


def test_a_saved_plan_is_void_once_the_policy_or_the_inventory_changes(simulated):
    simulated.split(2, 2)
    simulated.plan("--out", "plan.json")
    simulated.split(3, 1)
    assert "policy" in simulated.run("--yes", "--plan", "plan.json", code=3).stdout
    simulated.split(2, 2)
    hosts = simulated.folder / "hosts.ini"
    hosts.write_text(hosts.read_text().replace("n[2:4]", "n[2:5]"))
    assert "inventory" in simulated.run("--yes", "--plan", "plan.json", code=3).stdout


def test_shell_completion_offers_subcommands(site):
    site.env = {"_RECONCILE_COMPLETE": "bash_complete", "COMP_WORDS": "reconcile hi"}
    site.env["COMP_CWORD"] = "1"
    assert site.run().stdout == "plain,history\n"


@pytest.mark.parametrize("command", [[], ["explain", "n1"]])
def test_a_group_that_only_the_snapshot_has_is_named_with_its_file_and_line(simulated, command):
    simulated.write(
        "now.json",
        """{"version": 1, "time": "2027-01-04T10:00:00Z", "nodes": [
        {"name": "stranger", "state": "idle", "group": "elsewhere"},
        {"name": "n1", "state": "idle", "group": "bacth"},
        {"name": "n2", "state": "idle", "group": "bacth", "also_in": ["old"]}]}""",
    )
    assert simulated.run(*command, "--snapshot", "now.json", code=2).stderr.splitlines() == [
        'now.json:3: nodes[1].group: the policy has no group "bacth". Did you mean "batch"?',
        'now.json:4: nodes[2].also_in: the policy has no group "old". '
        "Empty a group before you drop it.",
    ]


def test_ctrl_c_at_the_prompt_changes_nothing_and_frees_the_lock(simulated):
    simulated.split(2, 2)
    keyboard, terminal = pty.openpty()
    # A shell starts its background jobs with SIGINT ignored.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with simulated.start(stdin=terminal, preexec_fn=listen) as run:
        assert run.stderr.read(13) == "Apply? [y/N] "
        run.send_signal(signal.SIGINT)
        assert (run.stderr.read(), run.wait()) == ("\nInterrupted. Nothing was changed.\n", 130)
    os.close(keyboard)
    os.close(terminal)
    assert len(simulated.apply()["moves"]) == 2


def test_a_plan_that_could_not_be_saved_is_bad_usage(simulated):
    assert "--out" in simulated.run("--dry-run", "--out", "absent/plan.json", code=2).stderr


def test_terraforms_word_for_a_dry_run_gets_ours(site):
    assert "reconcile --dry-run" in site.run("plan", code=2).stderr


def test_a_hold_that_misses_its_node_is_told_on_stderr(simulated):
    hosts = simulated.folder / "hosts.ini"
    hosts.write_text(f"n01 reconcile_hold=true\n{hosts.read_text()}")
    assert simulated.run("--dry-run").stderr.startswith("warning: hosts.ini:1: reconcile_hold")


def test_a_range_that_goes_past_the_fleet_names_what_is_not_in_it(simulated):
    stderr = simulated.run("--dry-run", "--limit", "n[3-9]", code=2).stderr
    assert stderr == "--limit: the fleet has no n[5-9].\n"


def test_a_fleet_of_which_nothing_can_be_read_is_not_called_converged(switches):
    site = switches.site(on="n1", check="exit 7")
    assert "No node could be read" in site.run("--check", code=1).stdout
    assert site.apply(code=1)["status"] == "failed"
