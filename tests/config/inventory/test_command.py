import pytest


@pytest.fixture(autouse=True)
def hosts(site):
    site.inventory(
        """
        [compute]
        n[01:16] reconcile_cpus=64 reconcile_memory=256G
        n07 reconcile_hold=true
        [gpu]
        n[15:16]
        """
    )


def test_the_summary_folds_names(site):
    assert [line.split() for line in site.run("inventory").stdout.splitlines() if line] == [
        ["GROUP", "HOSTS", "NAMES"],
        ["all", "16", "n[01-16]"],
        ["compute", "16", "n[01-16]"],
        ["gpu", "2", "n[15-16]"],
        ["DECLARED", "HOSTS", "NAMES"],
        ["64", "CPUs,", "262,144", "MiB", "16", "n[01-16]"],
        ["held", "1", "n07"],
        ["16", "hosts", "from", "hosts.ini."],
    ]


def test_a_pattern_shows_what_it_matches(site):
    assert site.json("inventory", "gpu:!n15") == ["n16"]
    assert 'Did you mean "gpu"?' in site.run("inventory", "gpus", code=2).stderr
