"""The real scripts and parsers, on output recorded from the lab."""

import re

import pytest

from reconciler.model.fleet import Node
from tests.support.slurm import NODES, observe, replaying, slurm_driver, with_tools


@pytest.fixture(params=["22.05", "24.11"])
def version(request):
    return request.param


@pytest.fixture
def n1(tmp_path):
    """Sights n1, with another state and reason, and with settings changed."""

    def sight(state="IDLE", reason="", version="24.11", **settings):
        def node(text):
            first = re.search("NodeName=n1 .*", text)[0]
            first = first.replace("State=MIXED", f"State={state}")
            return f"{first}{reason and f' Reason={reason} [slurm@1]'}\n"

        def config(text):
            return text + "".join(f"{key} = {value}\n" for key, value in settings.items())

        env = replaying(version, tmp_path, node=node, config=config)
        return observe(slurm_driver(env), queue=False).nodes["n1"]

    return sight


def test_membership_and_hardware_come_from_each_node(version, tmp_path):
    seen = observe(slurm_driver(replaying(version, tmp_path))).nodes
    assert [seen[name].groups for name in ("n1", "n5", "n8")] == [("a",), ("b",), ()]
    n1 = seen["n1"]
    assert (n1.cpus, n1.memory_mib, n1.gpus) == (8, 16000, 2)
    assert (n1.gpu_types, n1.features) == (("a100",), ("fa", "fb"))
    assert seen["n8"].open and seen["n8"].busy


@pytest.mark.parametrize(
    ("gres", "counts"),
    [
        ("(null)", {}),
        (
            "gpu:a100:2(S:0,1),shard:a100:8(S:0-1),shard:t4:4",
            {"shard": 12, "shard:a100": 8, "shard:t4": 4},
        ),
        ("mps:200,fpga", {"mps": 200, "fpga": 1}),
        ("bandwidth:lustre:no_consume:4K", {"bandwidth": 4096, "bandwidth:lustre": 4096}),
    ],
)
def test_generic_resources_count_under_their_name_and_their_type(tmp_path, gres, counts):
    env = replaying("24.11", tmp_path, node=lambda text: re.sub(r"Gres=\S+", f"Gres={gres}", text))
    resources = observe(slurm_driver(env), queue=False).nodes["n1"].resources
    assert {each.name: each.count for each in resources} == counts


def test_a_daily_reservation_that_has_just_ended_is_due_tomorrow(tmp_path):
    def ended(text):
        text = re.sub(r"StartTime=\d+ EndTime=\d+", "StartTime=1000 EndTime=1300", text)
        return text.replace("Flags=", "Flags=DAILY,", 1)

    env = replaying("24.11", tmp_path, reservation=ended, clock=lambda _: "1301")
    seen = observe(slurm_driver(env), queue=False).nodes
    assert (seen["n7"].held, seen["n7"].reservation.start.timestamp()) == ("", 1000 + 24 * 3600)
    assert seen["n8"].reservation is None


def test_free_text_is_never_taken_for_a_field(version, tmp_path):
    seen = observe(slurm_driver(replaying(version, tmp_path))).nodes
    assert seen["n3"].held == "drained by root: ticket 42 State=IDLE dimm \ufffd"
    assert (seen["n4"].open, seen["n4"].busy, seen["n4"].drained) == (True, True, False)


def test_a_reservation_that_is_yet_to_start_holds_no_node(version, tmp_path):
    seen = observe(slurm_driver(replaying(version, tmp_path))).nodes
    assert [(seen[name].held, seen[name].reservation.name) for name in ("n7", "n8")] == [
        ("", "for n7"),
        ("", "for n8"),
    ]


@pytest.mark.parametrize("state", ["MIXED", "IDLE+COMPLETING", "IDLE+PLANNED"])
def test_a_node_with_work_is_busy(n1, state):
    seen = n1(state)
    assert seen.busy and not seen.held


@pytest.mark.parametrize(
    "state",
    [
        "IDLE+INVALID_REG",
        "IDLE+MAINTENANCE",
        "IDLE+RESERVED",
        "IDLE+FAIL",
        "IDLE+NEW",
        "DOWN",
        "IDLE$",
    ],
)
def test_any_state_that_is_not_known_to_be_usable_is_held(n1, state):
    seen = n1(state)
    assert seen.held and not seen.absent


@pytest.mark.parametrize(
    ("state", "reason", "absent"),
    [
        ("IDLE+NOT_RESPONDING", "", True),
        ("IDLE*", "", True),
        ("UNKNOWN", "", True),
        ("DOWN+NOT_RESPONDING", "Not responding", True),
        ("DOWN+NOT_RESPONDING", "sent for repair", False),
        ("IDLE+DRAIN+NOT_RESPONDING", "bad DIMM", False),
    ],
)
def test_silence_is_told_from_a_decision(n1, state, reason, absent):
    seen = n1(state, reason)
    assert seen.held and seen.absent == absent


@pytest.mark.parametrize("state", ["IDLE+CLOUD+POWERED_DOWN", "IDLE~"])
def test_a_powered_down_node_can_change_partition_but_not_be_lent(n1, state):
    seen = n1(state)
    assert not seen.held and "power saving" in seen.anchored


@pytest.mark.parametrize(
    ("settings", "anchored"),
    [
        ({}, True),
        ({"SuspendExcNodes": "n[1-8]:4"}, True),
        ({"SuspendExcNodes": "c[1-3]:1,n1"}, False),
        ({"SuspendExcStates": "DOWN,DRAIN"}, True),
        ({"SuspendExcStates": "DOWN,RESERVED"}, False),
        ({"SuspendExcParts": "all"}, False),
        ({"SuspendExcParts": "a"}, True),
        ({"SuspendTime": "INFINITE"}, False),
        ({"SuspendTime": "NONE", "version": "22.05"}, True),
    ],
)
def test_a_node_is_lent_only_if_power_saving_will_spare_it(n1, settings, anchored):
    assert ("SuspendExcNodes" in n1(**{"SuspendExcNodes": "n2"} | settings).anchored) == anchored


def test_preemption_makes_every_group_exclusive(version, tmp_path):
    assert not observe(slurm_driver(replaying(version, tmp_path))).exclusive
    env = replaying(version, tmp_path, config=lambda text: f"{text}PreemptType = preempt/qos\n")
    assert observe(slurm_driver(env)).exclusive == ("a", "b")


def test_nodes_are_found_by_their_short_or_given_names(tmp_path):
    nodes = ["n1.example.org", Node("big", "n5"), "n2.x", "n2.y", "n4", "n4.x", "stranger"]
    seen = observe(slurm_driver(replaying("24.11", tmp_path), nodes)).nodes
    assert [seen[name].groups for name in ("n1.example.org", "big", "n4")] == [
        ("a",),
        ("b",),
        ("a",),
    ]
    assert "reconcile_name" in seen["n2.x"].unknown
    for name in ("stranger", "n4.x"):
        assert [bar.group for bar in seen[name].barred] == ["a", "b"]


@pytest.mark.parametrize(
    ("fleet", "outside", "doubted"),
    [
        ([], [], True),
        ([Node("n8", "gone")], ["n8"], True),
        (["n8"], [], False),
        (["n8.x", "n8.y"], [], False),
        ([], ["n8.example.org"], False),
    ],
)
def test_a_stranger_is_not_lent_while_it_could_be_a_node_that_no_host_matches(
    tmp_path, fleet, outside, doubted
):
    env, cloud = replaying("24.11", tmp_path), ["c00001", "c00002", "c00003"]
    driver = slurm_driver(env, [*NODES[:7], "stranger", *fleet], outside=[*cloud, *outside])
    seen = observe(driver).nodes
    remedies = "n8: set reconcile_name, or leave it out of the group's `nodes`"
    assert seen["stranger"].anchored.endswith(remedies) == doubted
    assert not seen["n1"].anchored
    assert any("such as n8" in each.message for each in driver.diagnose(["stranger"])) == doubted


def test_a_fleet_whose_names_all_differ_is_unknown_and_so_is_never_lent(tmp_path):
    seen = observe(slurm_driver(replaying("24.11", tmp_path), ["node1", "node2"], partitions="a"))
    assert [problem.unread_groups for problem in seen.problems] == [("a",)]
    assert all("reconcile_name" in seen.nodes[name].unknown for name in ("node1", "node2"))


def test_a_missing_partition_leaves_only_its_group_unread(tmp_path):
    (problem,) = observe(
        slurm_driver(replaying("24.11", tmp_path), partitions=["a", "al"])
    ).problems
    assert problem.unread_groups == ("al",) and 'Did you mean "all"?' in problem.message


@pytest.mark.parametrize(
    "edits",
    [
        {"node": lambda text: ""},
        {"node": lambda text: re.sub(r"RealMemory=\d+", "RealMemory=lots", text)},
        {"config": lambda text: "Welcome!"},
        {"partition": lambda text: "PartitionName=a"},
    ],
)
def test_output_that_is_not_understood_is_never_an_empty_cluster(tmp_path, edits):
    seen = observe(slurm_driver(replaying("24.11", tmp_path, **edits)))
    assert seen.problems[0].unread_groups == ("a", "b") and not seen.nodes


def test_a_listing_that_breaks_off_is_not_taken_for_all_the_nodes(tmp_path):
    env = replaying("24.11", tmp_path)
    replay = (tmp_path / "scontrol").read_text().replace("exec cat", "cat")
    env = with_tools(env, tmp_path, scontrol=f'{replay}\n[ "$asked" != node ]')
    assert not observe(slurm_driver(env)).nodes


def test_the_next_controller_answers_for_one_that_does_not(tmp_path):
    seen = observe(slurm_driver(None, backup=replaying("24.11", tmp_path)))
    assert seen.nodes and seen.jobs and not seen.problems
    (problem,) = observe(slurm_driver(None, backup={"PATH": "/nowhere"})).problems
    assert "head: no route" in problem.message and "PATH" in problem.message


def test_another_cluster_is_not_read(tmp_path):
    env = replaying("24.11", tmp_path)
    assert not observe(slurm_driver(env, cluster="LAB")).problems
    seen = observe(slurm_driver(env, cluster="production"))
    assert '"lab"' in seen.problems[0].message and not seen.nodes
