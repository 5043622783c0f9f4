"""`reconcile doctor` on this machine, with a recorded Slurm."""

import pytest

from tests.support.slurm import partitions, replaying

HOSTS = "[controllers]\nhead ansible_connection=local\n[compute]\nn[1:8]\n"


@pytest.fixture
def doctor(site, tmp_path_factory):
    """Gives the errors and warnings of each check, as one text."""

    def examine(code, hosts="", config="", policy=None, **settings):
        folder = tmp_path_factory.mktemp("slurm")
        site.env |= replaying("24.11", folder, config=lambda text: text + config)
        site.inventory(HOSTS + hosts)
        state = {"state": {"path": str(site.folder / "state/main")}}
        site.policy(partitions(None, **settings) | state | (policy or {}))
        found = {}
        for one in site.json("doctor", code=code)["findings"]:
            if one["level"] != "ok":
                assert one["remedy"]
                found[one["check"]] = f"{found.get(one['check'], '')} {one}"
        return found

    return examine


def test_warnings_alone_succeed_and_nothing_is_written(doctor, site):
    found = doctor(0, "x[1:3]\n", "EnforcePartLimits = ALL\n")
    assert found.keys() == {"names", "submissions", "membership"}
    assert "['x1', 'x2', 'x3']" in found["names"]
    assert not (site.folder / "state").exists()
    assert "x[1-3]: Slurm may know it by another name" in site.run("doctor").stdout
    assert "| warning | names | `x[1-3]` |" in site.run("doctor", "--format", "markdown").stdout


def test_an_ordinary_account_cannot_write_or_see_a_private_queue(doctor, site):
    site.env |= {"USER_IS": "ann", "UID_IS": "1000"}
    found = doctor(1, config="PrivateData = jobs\n")
    assert "ann may not change" in found["privilege"] and "PrivateData=jobs" in found["queue"]


def test_a_membership_file_that_would_stop_the_controller_is_an_error(doctor, site):
    file = site.write("sets.conf", "NodeSet=reconcile_a Nodes=n[1-4],gone\n")
    found = doctor(1, membership_file=str(file))["membership"]
    assert "lists gone" in found and "Add: NodeSet=reconcile_b Nodes=n[5-6]" in found
    assert "doesn't take its nodes from" in found


def test_bad_demand_and_a_state_folder_that_cannot_be_made_are_errors(doctor, site):
    site.write("state", "a file")
    found = doctor(1, demand={"host": "head", "command": "echo '[{'"})
    assert "is not a folder" in found["state"] and "can't be read" in found["demand"]


def test_a_freeze_is_pointed_out(doctor, site):
    site.write("state/main/freeze", "ann: upgrade")
    assert "ann: upgrade" in doctor(0)["state"]
