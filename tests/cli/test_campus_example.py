import shutil

from tests.support.site import ROOT


def test_the_campus_example_lends_idle_nodes_and_no_others(site):
    shutil.copy(ROOT / "inventories/campus.ini", site.folder)
    files = ("-i", "campus.ini", "-p", ROOT / "policies/campus.yaml")
    moves = site.apply(*files)["moves"]
    assert {move["node"] for move in moves} <= {"c05", "c06", "c07", "g04", "g05", "g06"}
    assert {move["to"] for move in moves} == {"ci", "gpu"}
    assert not site.plan(*files)["moves"]


def test_an_undo_says_that_it_stops_the_runners_and_that_the_policy_would_redo_it(site):
    shutil.copy(ROOT / "inventories/campus.ini", site.folder)
    files = ("-i", "campus.ini", "-p", ROOT / "policies/campus.yaml")
    site.apply(*files)
    said = site.run("undo", "--dry-run", *files).stdout
    assert "2 busy, work stopped" in said and "would redo this" in said
    assert "drain" not in said and "--wait" not in said


def test_a_plan_with_no_moves_points_to_a_waiting_job_that_explain_knows(site):
    hosts = (ROOT / "inventories/campus.ini").read_text()
    site.inventory(hosts.replace("3x4h ann, ci 2x20m gitlab", "3x8h ann"))
    site.policy((ROOT / "policies/campus.yaml").read_text())
    _, _, command = site.run("--dry-run").stdout.partition("3 tasks are waiting. See: reconcile ")
    assert "longer than their owner's recall" in site.run(*command.split()).stdout
