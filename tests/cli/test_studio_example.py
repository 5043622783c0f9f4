import json
import shutil

from tests.support.site import ROOT


def test_the_studio_example_scales_its_blades_and_uses_its_waking_desks_only_at_night(site):
    shutil.copy(ROOT / "inventories/studio.ini", site.folder)
    files = ("-i", "studio.ini", "-p", ROOT / "policies/studio.yaml")
    snapshot = json.loads(site.run("snapshot", *files).stdout)
    for hour, linux, windows in ((12, 0, 0), (23, 14, 6)):
        then = site.write("then.json", json.dumps(snapshot | {"time": f"2027-01-05T{hour}:00:00Z"}))
        plan = site.plan(*files, "--snapshot", then)
        targets = {name: group["target"] for name, group in plan["groups"].items()}
        assert targets == {"render": 6, "ci": 3, "linux": linux, "windows": windows}
        assert sum(node.get("asleep", False) for node in plan["held"]) == 10
    assert site.apply(*files)["status"] == "converged"


def test_simulated_workers_go_off_and_are_woken(simulated):
    power = {"method": "commands", "on": "up", "status": "ask", "off_after": "0s"}
    simulated.split(2, 0, power=power)
    simulated.apply()
    assert simulated.apply()["status"] == "converged"
    simulated.split(2, 2, power=power)
    run = simulated.apply()
    assert run["status"] == "converged"
    assert [move["steps"] for move in run["moves"]] == [["power: on"]] * 2
