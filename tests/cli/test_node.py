import json


def where(site, node):
    (seen,) = site.json("node", "check", node)["nodes"]
    return seen["group"], seen["state"]


def test_a_removed_node_stays_out_until_it_is_added_back(simulated):
    simulated.run("node", "remove", "n2", "--yes")
    assert simulated.apply()["moves"] == []
    assert where(simulated, "n2") == (None, "held")
    simulated.run("node", "add", "n2", "--yes")
    assert where(simulated, "n2") == ("batch", "idle")


def test_the_next_run_finishes_removing_a_busy_node(simulated):
    simulated.run("node", "add", "n2", "--group", "render", "--yes")
    simulated.run("node", "check", "n2", "--group", "render")
    simulated.run("node", "check", "n[2-3]", "--group", "render", code=4)
    simulated.split("rest", 1)
    assert simulated.json("node", "remove", "n1", "--yes")["status"] == "waiting"
    simulated.apply("--wait", "2h")
    assert where(simulated, "n1") == (None, "held")


def test_guards_and_dry_runs_apply_to_work_by_hand(simulated):
    assert "max_change" in simulated.run("node", "remove", "fleet", "--yes", code=3).stdout
    assert simulated.json("node", "remove", "n2", "--dry-run")["status"] == "changes"
    assert simulated.json("node", "remove", "n2", "--group", "render", "--yes")["moves"] == []
    assert where(simulated, "n2") == ("batch", "idle")


def test_an_unknown_group_gets_the_nearest_name(simulated):
    said = simulated.run("node", "add", "n2", "--group", "rendr", "--yes", code=2).stderr
    assert 'Did you mean "render"' in said


def test_a_busy_slurm_node_is_not_called_removed_until_its_jobs_have_ended(simulated):
    simulated.split("rest", 0)
    assert simulated.json("node", "remove", "n1", "--yes")["status"] == "waiting"
    assert simulated.apply()["status"] == "waiting"
    simulated.run("node", "remove", "n1", "--yes", "--wait", "10m", code=4)
    assert where(simulated, "n1") == ("batch", "draining")
    simulated.run("node", "remove", "n1", "--yes", "--wait", "2h")
    assert where(simulated, "n1") == (None, "held")


def test_a_retired_node_is_not_put_back_to_work(simulated):
    hosts = simulated.folder / "hosts.ini"
    hosts.write_text(hosts.read_text() + "[fleet]\nn2 reconcile_retire=true\n")
    simulated.apply()
    (move,) = simulated.json("node", "add", "n2", "--group", "batch", "--yes")["deferred"]
    assert "reconcile_retire" in move["reason"]
    assert where(simulated, "n2")[0] is None


def test_the_removal_of_a_held_node_says_that_it_was_recorded(simulated):
    hosts = simulated.folder / "hosts.ini"
    free = hosts.read_text()
    hosts.write_text(free + "[fleet]\nn2 reconcile_hold=true\n")
    said = simulated.run("node", "remove", "n2", "--yes").stdout
    assert "The removal is on record" in said and "Nothing was changed" not in said
    hosts.write_text(free)
    simulated.apply()
    assert where(simulated, "n2") == (None, "held")


def bound(site, group, **bounds):
    policy = json.loads((site.folder / "policy.yaml").read_text())
    policy["groups"][group] |= bounds
    site.policy(policy)


def test_work_by_hand_keeps_to_the_bounds_of_a_pattern_and_is_refused_once(simulated):
    bound(simulated, "batch", min={"n2:n3": 2})
    bound(simulated, "render", max={"n4": 0})
    said = simulated.run("node", "remove", "n2", "--yes", code=3).stdout
    assert "batch would have less than its min of 2 in n2:n3." in said
    assert said.count("No moves, 1 deferred.") == 1
    said = simulated.run("node", "add", "n4", "--group", "render", "--yes", code=3).stdout
    assert "render would have more than its max of 0 in n4." in said
    simulated.run("node", "remove", "n4", "--yes")


def test_a_node_that_is_on_its_way_out_meets_no_min(simulated):
    bound(simulated, "batch", min=3)
    assert simulated.json("node", "remove", "n1", "--yes")["status"] == "waiting"
    simulated.run("node", "remove", "n2", "--yes", code=3)
    simulated.run("node", "remove", "n1", "--yes", "--wait", "2h")


def test_adding_a_held_node_says_what_holds_it_and_nothing_of_the_policy(simulated):
    hosts = simulated.folder / "hosts.ini"
    hosts.write_text(hosts.read_text() + '[fleet]\nn2 simulated_held="bad DIMM"\n')
    said = simulated.run("node", "add", "n[2-3]", "--yes").stdout
    assert "bad DIMM" in said and "Held, and so left alone: n2." in said
    assert said.endswith("No moves.\n") and where(simulated, "n2") == ("batch", "held")
