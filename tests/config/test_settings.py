import os
from pathlib import Path

import pytest

from reconciler.config.settings import inventory_paths, policy_path
from tests.support.policies import mistake

SETTINGS = 'inventory = ["a.ini", "b"]\npolicy = "policies/p.yaml"\n'


@pytest.fixture(autouse=True)
def checkout(site, monkeypatch):
    (site.folder / ".git").mkdir()
    monkeypatch.chdir(site.folder)
    for name in [name for name in os.environ if name.startswith("RECONCILE_")]:
        monkeypatch.delenv(name)


def test_a_flag_beats_the_environment_which_beats_the_file(site, monkeypatch):
    site.write("reconcile.toml", SETTINGS)
    assert inventory_paths([]) == [Path("a.ini"), Path("b")]
    monkeypatch.setenv("RECONCILE_INVENTORY", "c, d")
    monkeypatch.setenv("RECONCILE_POLICY", "e")
    assert (inventory_paths([]), policy_path(None)) == ([Path("c"), Path("d")], Path("e"))
    assert (inventory_paths([Path("f")]), policy_path(Path("g"))) == ([Path("f")], Path("g"))


def test_the_file_is_found_from_a_folder_below_it(site, monkeypatch):
    site.write("reconcile.toml", b"\xef\xbb\xbf" + SETTINGS.replace("\n", "\r\n").encode())
    monkeypatch.chdir(site.write("policies/p.yaml", "").parent)
    assert policy_path(None).samefile("p.yaml")


def test_the_search_stops_at_the_top_of_a_checkout(site, monkeypatch):
    site.write("reconcile.toml", SETTINGS)
    monkeypatch.chdir(site.write("other/.git", "").parent)
    assert "no policy is named. Pass -p" in mistake(policy_path, None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('\npolcy = "p"', '2: unknown key "polcy". Did you mean "policy"?'),
        ("policy = 3", "1: policy: expected a path"),
        ('policy = "policies\\new.yaml"', "with / between its parts"),
        ("policy = p.yaml", "not valid TOML"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(site, text, expected):
    site.write("reconcile.toml", text)
    assert expected in mistake(policy_path, None)
