"""What the driver makes of the API server's answers."""

import json

import pytest

from reconciler.model.fleet import Node
from reconciler.model.snapshot import Resource
from tests.support.kubernetes import LABEL, kubernetes_driver
from tests.support.slurm import observe, with_tools

UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SIZE = {"cpu": "8", "memory": "16Gi", "pods": "110"}


def node(name, labels=None, ready="True", ours=False, taints=(), size=SIZE, allocatable=None):
    fence = {"key": "reconcile/fence", "value": "00000000", "effect": "NoSchedule"}
    return {
        "metadata": {"name": name, "labels": labels or {}},
        "spec": {"taints": [*taints, fence] if ours else taints},
        "status": {
            "capacity": size,
            "allocatable": allocatable or size,
            "conditions": [{"type": "Ready", "status": ready}],
        },
    }


def asks(always=False, **requests):
    return {"resources": {"requests": requests}} | ({"restartPolicy": "Always"} if always else {})


def pod(owner="Job", **spec):
    owners = [{"kind": owner, "controller": True}]
    return {
        "metadata": {"name": "p", "namespace": "team", "ownerReferences": owners},
        "spec": {"containers": [asks(cpu="1")]} | spec,
        "status": {"conditions": [] if "nodeName" in spec else [UNSCHEDULABLE]},
    }


def affinity(*terms):
    """Each term is one expression, such as `zone In east west`."""
    words = (term.split() for term in terms)
    listed = [{"key": key, "operator": how, "values": values} for key, how, *values in words]
    selector = {"nodeSelectorTerms": [{"matchExpressions": [one]} for one in listed]}
    return {"affinity": {"nodeAffinity": {REQUIRED: selector}}}


@pytest.fixture
def read(tmp_path):
    def read(nodes, *pods, fleet=("n1", "n2", "n3"), kubectl=None):
        for kind, items in {"nodes": nodes, "pods": pods}.items():
            (tmp_path / kind).write_text(json.dumps({"metadata": {}, "items": items}))
        kubectl = kubectl or f'path=${{3%%\\?*}}; cat "{tmp_path}/${{path##*/}}"'
        env = with_tools({"PATH": "/usr/bin:/bin"}, tmp_path, kubectl=kubectl)
        return observe(kubernetes_driver(env, fleet))

    return read


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        (
            {"containers": [asks(cpu="250m", memory="1Gi"), asks(cpu="1", memory="1G")]},
            (1.25, 1978),
        ),
        ({"initContainers": [asks(cpu="3"), asks(cpu="2", memory="1e6")]}, (3, 1)),
        ({"initContainers": [asks(cpu="2"), asks(True, cpu="2"), asks(cpu="3")]}, (5, 0)),
        ({"initContainers": [asks(True, cpu="2")], "overhead": {"cpu": "500m"}}, (3.5, 0)),
        (asks(cpu="4", memory="2048Ki"), (4, 2)),
    ],
)
def test_a_pod_asks_for_what_the_scheduler_would_reserve(read, spec, wanted):
    (job,) = read([node("n1")], pod(**spec)).jobs
    assert (job.cpus, job.memory_mib) == wanted


@pytest.mark.parametrize(
    ("spec", "groups", "only_on"),
    [
        ({}, "ab", "n1 n2"),
        ({"nodeSelector": {LABEL: "b"}, "tolerations": [{"operator": "Exists"}]}, "b", ""),
        ({"tolerations": [{"key": "gpu", "value": "no"}]}, "ab", "n1 n2"),
        (affinity(f"{LABEL} NotIn a"), "b", "n1 n2"),
        (affinity("zone In east"), "ab", "n1"),
        (affinity("zone DoesNotExist"), "ab", "n2"),
        (affinity("generation Gt 3", "zone Exists"), "ab", "n1 n2"),
        (affinity("generation Lt 3", f"{LABEL} In infra"), "", ""),
        (
            {"containers": [asks(**{"nvidia.com/gpu": "2"})], "tolerations": [{"key": "gpu"}]},
            "ab",
            "n3",
        ),
        ({"owner": "DaemonSet"}, "", ""),
    ],
)
def test_a_waiting_pod_is_demand_once_for_the_nodes_that_could_run_it(read, spec, groups, only_on):
    gpu_taint = {"key": "gpu", "effect": "NoSchedule"}
    nodes = [
        node("n1", {LABEL: "a", "zone": "east"}),
        node("n2", {"generation": "4"}, ours=True),
        node("n3", taints=[gpu_taint], size=SIZE | {"nvidia.com/gpu": "4"}),
    ]
    jobs = read(nodes, pod(**spec)).jobs
    found = [(job.state, job.group + "".join(job.also_in), " ".join(job.only_on)) for job in jobs]
    assert found == ([("pending", groups, only_on)] if groups else [])


def test_gpus_priority_and_a_need_for_an_empty_node_carry_over(read):
    apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": "kubernetes.io/hostname"}]}}
    urgent = pod(containers=[asks(**{"amd.com/gpu": "2"})], priority=999, affinity=apart)
    seen = read([node("n1", size=SIZE | {"amd.com/gpu": "4"})], urgent, pod(priority=-9))
    assert [(j.gpus, j.priority, j.exclusive) for j in seen.jobs] == [(2, 65, True), (0, 45, False)]
    assert (seen.nodes["n1"].cpus, seen.nodes["n1"].memory_mib, seen.nodes["n1"].gpus) == (
        8,
        16384,
        4,
    )


def test_a_busy_members_jobs_leave_only_the_room_that_the_scheduler_has(read):
    member = node("n1", {LABEL: "a"}, allocatable=SIZE | {"cpu": "7500m"})
    pods = [pod(owner, nodeName="n1") for owner in ("Job", "DaemonSet", "Job")]
    assert [(job.state, job.runs_on, job.cpus) for job in read([member], *pods).jobs] == [
        ("running", ("n1",), 2.5),
        ("running", ("n1",), 1),
    ]


def test_a_node_that_is_not_ready_is_held_unless_it_has_left_the_cluster_to_work_elsewhere(read):
    doomed = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    nodes = [
        node("n1", {LABEL: "a"}, ready="Unknown"),
        node("n2", ready="Unknown", ours=True),
        node("n3", {LABEL: "a"}, taints=[doomed]),
    ]
    member, away, tainted = read(nodes).nodes.values()
    assert member.held and member.absent and member.groups == ("a",)
    assert not away.held and [bar.group for bar in away.barred] == ["a", "b"]
    assert tainted.held and not tainted.absent


def test_nodes_are_found_by_their_given_short_and_lower_case_names(read):
    fleet = [Node("one", "n1"), "N2.example.org", "n3.east", "n3.west", "n4"]
    seen = read([node(f"n{i}") for i in (1, 2, 3)], fleet=fleet).nodes
    assert [name for name, one in seen.items() if one.open] == ["one", "N2.example.org"]
    assert seen["n3.east"].unknown and seen["n3.west"].unknown and seen["n4"].barred


@pytest.mark.parametrize("kubectl", ["exit 127", "true", "echo '{}'", "echo '{\"items\": ['"])
def test_an_answer_that_is_not_a_whole_list_leaves_the_groups_unread(read, kubectl):
    seen = read([], kubectl=kubectl)
    assert not seen.nodes and seen.problems[0].unread_groups == ("a", "b")


def test_a_stranger_is_not_lent_while_it_could_be_a_node_that_no_host_matches(read):
    fleet = ["N1", "stranger"]
    assert not read([node("n1")], fleet=fleet).nodes["stranger"].anchored
    seen = read([node("n1"), node("ip-10-0-0-7")], fleet=fleet).nodes
    assert "ip-10-0-0-7: set reconcile_name, or leave it out" in seen["stranger"].anchored
    assert not seen["N1"].anchored


def test_nodes_and_pods_carry_whatever_else_the_scheduler_counts(read):
    counted = {"nvidia.com/mig-1g.10gb": "7", "hugepages-2Mi": "4Mi", "ephemeral-storage": "9k"}
    member = node(
        "n1", {LABEL: "a"}, size=SIZE | counted, allocatable=SIZE | counted | {"pods": "9"}
    )
    sliced = pod(nodeName="n1", containers=[asks(**{"nvidia.com/mig-1g.10gb": "2"})])
    seen = read([member], sliced, pod("DaemonSet", nodeName="n1"))
    assert {one.name: one.count for one in seen.nodes["n1"].resources} == {
        "nvidia.com/mig-1g.10gb": 7,
        "hugepages-2Mi": 4 * 2**20,
        "ephemeral-storage": 9000,
        "pods": 9,
    }
    (job,) = seen.jobs
    assert job.resources == (Resource("nvidia.com/mig-1g.10gb", 2), Resource("pods", 2))


@pytest.mark.parametrize(
    ("reported", "declared", "state"),
    [
        ({}, 4, "pending"),
        ({"nvidia.com/gpu": "0"}, 4, "pending"),
        ({}, None, "blocked"),
        ({}, 1, "blocked"),
        ({"amd.com/gpu": "0"}, 4, "blocked"),
        ({"nvidia.com/gpu": "0", "nvidia.com/mig-1g.10gb": "7"}, 4, "blocked"),
    ],
)
def test_the_inventorys_gpus_count_while_a_node_reports_none(read, reported, declared, state):
    lent = node("n1", ours=True, size=SIZE | reported)
    wants = pod(containers=[asks(**{"nvidia.com/gpu": "2"})])
    (job,) = read([lent], wants, fleet=[Node("n1", gpus=declared)]).jobs
    assert (job.state, job.unschedulable) == (state, True)


def test_a_pod_of_a_gang_may_have_room_although_it_is_refused(read):
    one_of_many = pod()
    one_of_many["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "train"}
    jobs = read([node("n1")], pod(), one_of_many).jobs
    assert [job.unschedulable for job in jobs] == [True, False]
