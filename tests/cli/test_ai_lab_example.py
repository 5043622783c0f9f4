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
