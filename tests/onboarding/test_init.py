"""`reconcile init`, with no cluster and with a recorded one."""

import os
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.config.inventory.ranges import expand_entry
from reconciler.drivers.slurm.partitions import Partition, choose
from reconciler.onboarding.inventories import ranges
from tests.support.site import Site
from tests.support.slurm import replaying


@pytest.fixture
def recorded(site, tmp_path_factory):
    """Makes localhost a controller that prints the recordings."""

    def replay(**edits):
        site.env |= replaying("24.11", tmp_path_factory.mktemp("slurm"), **edits)

    replay()
    return replay


def test_with_no_cluster_it_writes_a_demo_that_applies(site):
    assert "simulated" in site.run("init", "a demo").stdout
    demo = Site(site.folder / "a demo")
    assert demo.apply()["moves"]
    assert demo.json("doctor")["status"] == "ok"
    assert os.access(demo.folder / "ci/reconcile", os.X_OK)


def test_nothing_is_overwritten(site):
    own = site.write(".gitignore", "mine\n")
    assert site.json("init")["kept"] == [".gitignore"]
    assert own.read_text() == "mine\n"

    policy = site.write("other/policies/demo.yaml", "mine\n")
    assert "overwrites nothing" in site.run("init", "other", code=2).stderr
    assert list(own.parent.glob("other/**/*.*")) == [policy]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--from-slurm=-oProxyCommand=x"], "is not [USER@]HOST"),
        (["--example", "campus", "--from-slurm", "localhost"], "--example is simulated"),
        (["--install-from", "reconcile"], "not a package's name"),
        (["-i", "file"], "has no real host"),
        (["--become"], "needs --from-slurm or --from-kubernetes"),
        (["--worker", "render"], "needs -i"),
        (["--from-slurm", "a@head", "--from-kubernetes", "b@head"], "the same user and port"),
        (["file"], "can't be written"),
    ],
)
def test_bad_usage_writes_nothing(site, arguments, said):
    file = site.write("file", "")
    assert said in site.run("init", *arguments, code=2).stderr
    assert list(site.folder.iterdir()) == [file]


def test_odd_partition_names_stay_text_and_staging_starts_converged(site, recorded):
    def rename(text):
        text = re.sub(r"(Partitions|PartitionName)=a\b", r"\1=no", text)
        return re.sub(r"(Partitions|PartitionName)=b\b", r"\1=spare", text)

    recorded(node=rename, partition=rename)
    written = site.json("init", "--from-slurm", "localhost")
    assert written["groups"]["spare_"] == ["n5", "n6"]
    assert written["outside"] == ["n7", "n8"]
    assert site.plan("-i", "inventories/staging.ini")["status"] == "converged"


def test_a_sites_own_inventory_is_kept_and_named_by_its_groups(site, recorded):
    hosts = """
        head ansible_connection=local
        [racked]
        n[1:4].example.org
        [mixed]
        big reconcile_name=n5
        printer
        """
    site.write("hosts.ini", hosts)
    site.run("init", "--from-slurm", "head", "-i", "hosts.ini", "site")
    new = Site(site.folder / "site")
    assert "\nnodes: racked:partition_b\n" in (new.folder / "policies/main.yaml").read_text()
    assert not (new.folder / "inventories/production.ini").exists()
    assert new.json("validate")["nodes"] == 5
    assert new.plan("-i", "inventories/staging.ini")["status"] == "converged"


@pytest.mark.parametrize(
    ("layout", "managed"),
    [
        ({"a": (0, 4), "b": (4, 8), "every": (0, 8)}, ["a", "b"]),
        ({"a": (0, 2), "all": (0, 20)}, ["a"]),
        ({"all": (0, 20), "new": (0, 0)}, ["all"]),
        ({"debug": (0, 2), "login": (2, 4), "batch": (0, 50), "gpu": (50, 60)}, ["batch", "gpu"]),
        ({"long": (0, 8), "default": (0, 8), "gpu": (8, 10), "low": (0, 10)}, ["default", "gpu"]),
        ({"a": (0, 4), "b": (4, 8), "most": (0, 7), "low": (0, 8)}, ["a", "b"]),
    ],
)
def test_catch_alls_and_overlapping_partitions_are_left_alone(layout, managed):
    members = {name: frozenset(map(str, range(*span))) for name, span in layout.items()}
    chosen, left = choose({name: Partition(members[name], name == "default") for name in layout})
    assert (chosen, left.keys()) == (managed, layout.keys() - set(managed))


@pytest.mark.parametrize(
    ("asked", "managed"),
    [
        ({}, "parallel"),
        ({"debug": 8}, "parallel"),
        ({"debug": 8, "serial": 2}, "serial"),
        ({"debug": 500, "serial": 2}, "debug"),
        ({"preempted": 500}, "parallel"),
    ],
)
def test_of_partitions_on_the_same_nodes_the_one_with_the_work_is_managed(asked, managed):
    limits = {
        "debug": {"max_time_s": 3600, "max_nodes": 2, "default": True},
        "preempted": {"secondary": True},
        "serial": {"max_nodes": 1},
        "parallel": {},
    }
    partitions = {
        name: Partition(frozenset("12345678"), cpus=64, asked_cpus=asked.get(name, 0), **limit)
        for name, limit in limits.items()
    }
    assert choose(partitions)[0] == [managed]


@given(
    st.sets(st.from_regex(r"(n|r[12]-n)[01]?[0189]{0,2}(-ib|\.lab)?", fullmatch=True), max_size=60)
)
def test_ranges_expand_to_the_same_names(names):
    assert sorted(name for entry in ranges(names) for name in expand_entry(entry)[0]) == sorted(
        names
    )
