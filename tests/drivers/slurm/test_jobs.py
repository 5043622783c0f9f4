from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.drivers.slurm import resources
from reconciler.drivers.slurm.cluster import SlurmNode
from reconciler.drivers.slurm.spread import Needs, spread
from tests.support.slurm import NODES, SCENE, observe, replaying, slurm_driver


def jobs_of(env, nodes=NODES):
    """By the name that the scene gives each, else by id. Of two entries with one id, the first."""
    seen = observe(slurm_driver(env, nodes))
    assert not seen.problems
    names = {number: name for name, number in SCENE.items()}
    return {names.get(job.id, job.id): job for job in reversed(seen.jobs)}


@pytest.fixture(scope="module", params=["22.05", "24.11"])
def jobs(request, tmp_path_factory):
    return jobs_of(replaying(request.param, tmp_path_factory.mktemp("slurm")))


def test_only_what_more_nodes_would_start_is_demand(jobs):
    assert {name: job.reason for name, job in jobs.items() if job.state == "blocked"} == {
        "held": "JobHeldUser",
        "dependent": "Dependency",
        "tomorrow": "BeginTime",
        "running_array": "JobArrayTaskLimit",
    }


def test_jobs_of_a_partition_over_several_groups_count_where_their_nodes_are(jobs):
    running, waiting = jobs["2"], jobs["unmanaged"]
    assert (running.group, running.runs_on, running.requeueable) == ("a", ("n2",), False)
    assert (waiting.state, waiting.group, waiting.also_in) == ("pending", "a", ("b",))


def test_a_dependency_counts_before_the_scheduler_has_named_it_as_the_reason(tmp_path):
    env = replaying("24.11", tmp_path, queue=lambda text: text.replace("Dependency", "Resources"))
    job = jobs_of(env)["dependent"]
    assert (job.state, job.reason) == ("blocked", "Dependency")


def test_resources_are_per_task_and_node(jobs):
    expected = {
        "wide": (1, 4, 1, 100, 0, None),
        "throttled": (500, 1, 2, 200, 0, None),
        "strided": (51, 1, 1, 2048, 0, None),
        "tasks": (1, 1, 6, 1800, 0, None),
        "spread_gpus": (1, 2, 1, 100, 2, "a100"),
        "constrained": (1, 1, 1, 100, 2, "a100"),
        "task_gpus": (1, 1, 2, 200, 2, None),
        "3": (1, 4, 1, 100, 0, None),
    }
    for name, shape in expected.items():
        job = jobs[name]
        assert (job.count, job.nodes, job.cpus, job.memory_mib, job.gpus, job.gpu_type) == shape


def test_constraints_deadlines_and_limits_are_kept(jobs):
    assert jobs["constrained"].features == ("fa", "fa|fb")
    assert {name for name in jobs if jobs[name].exclusive} == {"exclusive", "all_memory", "2", "3"}
    due = jobs["due"]
    assert abs(due.deadline - due.submitted - timedelta(days=1)) < timedelta(minutes=1)
    assert (due.runtime_s, jobs["1"].runtime_s, jobs["4_1"].runtime_s) == (5400, 129600, 0)


def test_a_job_in_several_partitions_counts_once(jobs):
    job = jobs["pinned"]
    assert (job.group, job.also_in, job.only_on) == ("a", ("b",), ("n2",))


def test_jobs_name_only_the_fleet_and_in_the_inventorys_terms(tmp_path):
    jobs = jobs_of(replaying("24.11", tmp_path), ["n5.lab", "n8.lab"])
    assert jobs["3"].runs_on == ("n5.lab", "n8.lab")
    assert "1" not in jobs and jobs["pinned"].state == "blocked"


def test_a_throttle_leaves_room_for_the_tasks_that_are_not_running(tmp_path):
    env = replaying("24.11", tmp_path, queue=lambda text: text.replace("3-20%2", "3-20%5"))
    parts = [(job.state, job.count) for job in observe(slurm_driver(env)).jobs if job.id == "4"]
    assert parts == [("pending", 3), ("blocked", 15)]


@pytest.mark.parametrize(
    ("reason", "state"),
    [
        (
            "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority",
            "pending",
        ),
        ("ReqNodeNotAvail, UnavailableNodes:n[1-2]", "pending"),
        ("ReqNodeNotAvail, Reserved for maintenance", "blocked"),
        ("PartitionConfig", "pending"),
        ("Licenses", "blocked"),
        ("QOSMaxJobsPerUserLimit", "blocked"),
        ("AssocGrpCpuLimit", "blocked"),
        ("see | the\nwiki", "blocked"),
    ],
)
def test_the_reason_decides(tmp_path, reason, state):
    def queue(text):
        return text.replace("afterok:1(unfulfilled)", "(null)").replace("Dependency", reason)

    env = replaying("24.11", tmp_path, queue=queue)
    assert jobs_of(env)["dependent"].state == state


def test_a_job_wider_than_its_partition_allows_is_not_demand(tmp_path):
    env = replaying(
        "24.11", tmp_path, partition=lambda t: t.replace("MaxNodes=UNLIMITED", "MaxNodes=3")
    )
    assert jobs_of(env)["wide"].state == "blocked"


def test_priorities_keep_their_order_around_fifty(tmp_path):
    def queue(text):
        for number, priority in (("12", 4_000_000_000), ("14", 9000), ("15", 10)):
            text = text.replace(
                f"\n{number}\x1fN/A\x1froot\x1f1\x1f", f"\n{number}\x1fN/A\x1fu\x1f{priority}\x1f"
            )
        return text.replace("root\x1f1\x1f", "root\x1f3000\x1f")

    jobs = jobs_of(replaying("24.11", tmp_path, queue=queue))
    scaled = [jobs[name].priority for name in ("tasks", "constrained", "due", "task_gpus")]
    assert scaled == [100, 75, 50, 0.33]


@pytest.mark.parametrize(("level", "hidden"), [("None", True), ("Operator", False)])
def test_a_hidden_queue_is_unknown_demand(tmp_path, level, hidden):
    env = replaying("24.11", tmp_path, config=lambda text: f"{text}PrivateData = jobs,usage\n")
    (tmp_path / "users=ann.txt").write_text(f"UserName=ann(1000) DefAccount=x AdminLevel={level}")
    seen = observe(slurm_driver(env | {"USER_IS": "ann", "UID_IS": "1000"}))
    assert [problem.unread_demand for problem in seen.problems] == [("a", "b")] * hidden
    assert seen.nodes and bool(seen.jobs) != hidden


@pytest.mark.parametrize("text", ["12 batch R", "12\x1fbatch", "\x1f" * 14 + "x"])
def test_a_queue_that_is_not_understood_is_unknown_demand(tmp_path, text):
    seen = observe(slurm_driver(replaying("24.11", tmp_path, queue=lambda _: text)))
    assert seen.problems[0].unread_demand == ("a", "b")


@pytest.mark.parametrize(
    ("constraint", "features"),
    [
        ("a,b", ("a", "b")),
        ("[rack1|rack2]", ("[rack1|rack2]",)),
        ("[rack1|rack2]&a", ("[rack1|rack2]", "a")),
        ("a|b&c", ("a|b", "c")),
        ("(a&b)|c", ("a|c", "b|c")),
        ("[gpu*1&big*4]", ("big", "gpu*1")),
        ("[(a&b)*2&(c&d)*4]", ("a*2", "b*2", "c", "d")),
    ],
)
def test_constraints_become_what_each_node_needs(constraint, features):
    assert resources.required_features(constraint, nodes=4) == features


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("gpu:rtx8000:8(S:0-1),shard:16", {"rtx8000": 8}),
        ("gpu:2080:2(S:0,1),gpu:1g.5gb:7", {"2080": 2, "1g.5gb": 7}),
        ("gpu:4(S:0)", {"": 4}),
        ("gres:gpu", {"": 1}),
        ("gres/gpu:a100", {"a100": 1}),
        ("cpu=8,gres/gpu=4,gres/gpu:a100=4,gres/gpumem=1G", {"": 4, "a100": 4}),
    ],
)
def test_gpus_are_counted_by_type(text, gpus):
    assert resources.gpus_in(text) == gpus


@pytest.mark.parametrize(
    ("text", "gres"),
    [
        ("gres:shard:2", {"shard": 2}),
        ("gres/shard:a100:2,gres/nic", {"shard:a100": 2, "nic": 1}),
        ("cpu=2,gres/gpu:1g.5gb=1", {"gpu:1g.5gb": 1}),
        ("gres/bandwidth:lustre:2K", {"bandwidth:lustre": 2048}),
        ("N/A", {}),
    ],
)
def test_generic_resources_are_named_with_their_type(text, gres):
    assert resources.gres_in(text) == gres


@pytest.mark.parametrize(
    ("cpus", "nodes", "shape"),
    [
        ("8 8 8 8", (1, 20), (3, 7, [])),
        ("8 8 8 8", (4, 4), (4, 5, [])),
        ("16 8 8 8", (1, 20), (3, 7, [])),
        ("16 8 8 8", (2, 2), (2, 4, [16])),
        ("16 2 2", (1, 20), (3, 2, [16])),
        ("8", (1, 20), (3, 7, [])),
        ("8", (1, 1), (1, 20, [])),
        ("", (1, 20), (2, 10, [])),
    ],
)
def test_twenty_tasks_get_a_width_that_the_partition_could_run(cpus, nodes, shape):
    def kinds(sizes):
        counts = Counter(map(int, sizes.split()))
        return Counter({SlurmNode((), (), "", "", n, 1000, 0, (), ()): counts[n] for n in counts})

    needs = Needs(*nodes, parts=20, in_all={"cpu": 20}, on_each={"cpu": 1})
    found = spread(needs, kinds(cpus), kinds("4 12"))
    assert (found.nodes, needs.of_node(found)["cpu"], [k.cpus for k in found.larger]) == shape


def test_limits_that_cannot_be_read_are_unknown_demand(tmp_path):
    env = replaying("24.11", tmp_path)
    (tmp_path / "flags=assoc,qos.txt").unlink()
    assert observe(slurm_driver(env)).problems[0].unread_demand == ("a", "b")


@given(st.text("0123456789-:,%*&|()[]=GMgpu/ .", max_size=30))
def test_any_notation_is_read_or_refused(text):
    assert all(resources.required_features(text, 2))
    assert min(resources.gpus_in(text).values(), default=0) >= 0
    for parse in (resources.array_tasks, resources.seconds, resources.mebibytes):
        with suppress(ValueError):
            parse(text)
