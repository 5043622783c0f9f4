from tests.support.site import ROOT

FILES = ("-i", "ai-lab.ini", "-p", ROOT / "policies/ai-lab.yaml")
INVENTORY = (ROOT / "inventories/ai-lab.ini").read_text()


def test_the_ai_lab_example_packs_its_replicas_and_gives_training_the_rest(site):
    site.write("ai-lab.ini", INVENTORY.replace("2x12h", "5x12h"))
    run = site.apply(*FILES)
    assert [move["consolidates"] for move in run["moves"]] == [True] * 3
    snapshot = site.json("snapshot", *FILES)
    replicas = [job for job in snapshot["jobs"] if job.get("service")]
    assert [job["state"] for job in replicas] == ["running"] * 6
    assert len({job["runs_on"][0] for job in replicas}) == 2
    assert not site.plan(*FILES)["moves"]


def with_maintenance(site, inventory):
    site.inventory(inventory)
    patch = "maintenance: [{name: kernel, steps: [reboot], at_once: 50%}]\n"
    site.policy(FILES[-1].read_text() + patch)


def test_maintenance_leaves_in_flight_to_the_nodes_that_training_waits_for(site):
    with_maintenance(site, INVENTORY)
    assert "2 done, " in site.run("--yes").stdout


def test_maintenance_says_that_it_moves_services_and_history_names_it(site):
    with_maintenance(site, INVENTORY.replace("simulated_queue", "unused"))
    plan = site.run("--yes", "--limit", "island_b").stdout
    assert "services moved" in plan and "no known end" not in plan
    assert "infer: maintenance" in site.run("history").stdout
