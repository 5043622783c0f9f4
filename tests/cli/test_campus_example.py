import shutil

from tests.support.site import ROOT


def test_the_campus_example_lends_idle_nodes_and_no_others(site):
    shutil.copy(ROOT / "inventories/campus.ini", site.folder)
    files = ("-i", "campus.ini", "-p", ROOT / "policies/campus.yaml")
    moves = site.apply(*files)["moves"]
    assert {move["node"] for move in moves} <= {"c05", "c06", "c07", "g04", "g05", "g06"}
    assert {move["to"] for move in moves} == {"ci", "gpu"}
    assert not site.plan(*files)["moves"]
