import pytest


def groups(site):
    return {n["name"]: (n["group"], n["state"]) for n in site.json("node", "check", "all")["nodes"]}


def test_undo_brings_back_the_same_nodes_and_says_that_the_policy_would_move_them_again(simulated):
    before = groups(simulated)
    simulated.split(0, 4)
    assert "job 1 of user1 ends by" in simulated.run("--yes", "--allow", "max_change").stdout
    refused = simulated.json("undo", "--dry-run", code=3)
    assert [each["guard"] for each in refused["refusals"]] == ["max_change"]
    said = simulated.run("undo", "--yes", "--allow", "max_change").stdout
    assert "The policy would redo this at the next run, with 4 moves" in said
    assert groups(simulated) == before

    simulated.split(4, 0)
    again = simulated.run("undo", "--yes").stdout
    assert "Nothing is left to undo" in again and "redo" not in again


def test_undoing_a_removal_by_hand_adds_the_node_again(simulated):
    simulated.run("node", "remove", "n2", "--yes")
    assert simulated.json("undo", "--yes")["status"] == "converged"
    assert groups(simulated)["n2"] == ("batch", "idle")


@pytest.mark.parametrize(("run", "cause"), [((), "no recorded run"), (("1999",), 'no run "1999"')])
def test_undo_needs_a_run(simulated, run, cause):
    assert cause in simulated.run("undo", *run, "--yes", code=2).stderr
