from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.allocator.allocate import allocate
from reconciler.allocator.request import ALGORITHMS
from reconciler.model.errors import FailedError
from tests.support.networks import HOSTS, LAB, hosts, network

THREE = hosts((10, 10), (10, 10), (10, 10))


def places(allocation):
    return [int(vm.hostname[1:]) for vm in allocation.vms]


def cut(allocation):
    return sum(vm.nw for vm in allocation.vms) / 2


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [("first_fit", [0, 1, 0, 1]), ("last_fit", [2, 1, 2, 1]), ("round_next_fit", [0, 1, 2, 0])],
)
def test_each_fit_tries_hosts_in_its_own_order(algorithm, expected):
    machines = network([(6, 1), (6, 1), (4, 1), (4, 1)])
    assert places(allocate(machines, THREE, 1, algorithm)) == expected


def test_round_next_fit_goes_on_where_the_last_answer_stopped():
    two = network([(1, 1)] * 2)
    first = allocate(two, THREE, 1, "round_next_fit")
    second = allocate(two, THREE, 1, "round_next_fit", first.additional_info)
    assert (places(first), places(second), second.additional_info) == ([0, 1], [2, 0], "1")


def test_random_follows_its_seed():
    many = network([(0.1, 0)] * 30)
    one, again, other = (places(allocate(many, THREE, 1, "random", seed)) for seed in "112")
    assert one == again != other


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_target_load_rises_just_enough_and_never_falls(algorithm):
    four = network([(4, 0)] * 4)
    assert allocate(four, THREE, 0.5, algorithm).target_load == 0.8
    assert allocate(four, THREE, 0.9, algorithm).target_load == 0.9


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_memory_that_does_not_fit_ends_the_search_when_no_cpu_is_asked_for(algorithm):
    with pytest.raises(FailedError, match="Memory is short"):
        allocate(network([(0, 6)] * 3), hosts((10, 10), (10, 10)), 0, algorithm)


def test_a_machine_that_exactly_fills_the_target_load_fits():
    assert allocate(network([(29, 0)]), hosts((100, 0)), 0.29, "first_fit").target_load == 0.29


def test_above_a_load_of_one_the_cpu_is_shared():
    allocation = allocate(network([(15, 1), (5, 1)]), hosts((10, 10)), 1, "best")
    assert allocation.target_load == 2
    assert [(vm.cpu, vm.completion_rate) for vm in allocation.vms] == [(7.5, 0.5), (2.5, 0.5)]


@pytest.mark.parametrize(
    ("memories", "message"),
    [([11], 'machine "v0" asks for 11'), ([8] * 4, "short by 2"), ([6] * 4, "enough in total")],
)
def test_memory_is_never_overcommitted(memories, message):
    with pytest.raises(FailedError, match=message):
        allocate(network([(1, memory) for memory in memories]), THREE, 1, "best")


def test_best_uses_fewer_hosts_than_first_fit():
    machines = network([(cpu, 0) for cpu in (4, 4, 3, 3, 3, 3)])
    assert len(set(places(allocate(machines, THREE, 1, "first_fit")))) == 3
    assert len(set(places(allocate(machines, THREE, 1, "best")))) == 2


@pytest.mark.parametrize("size", [(1, 0), (0, 1)])
def test_best_finds_shuffled_clusters_that_exactly_fill_their_hosts(size):
    order = Random(1).sample(range(120), 120)
    clusters = [order[start : start + 20] for start in range(0, 120, 20)]
    inside = [(a, b, 10) for cluster in clusters for a in cluster for b in cluster[:4]]
    between = [(clusters[n][9], clusters[n - 1][10], 1) for n in range(6)]
    allocation = allocate(
        network([size] * 120, inside + between), hosts(*[(20, 20)] * 9), 1, "best"
    )
    assert (len(set(places(allocation))), cut(allocation)) == (6, 6)


@settings(max_examples=250)
@given(
    sizes=st.lists(st.tuples(st.integers(0, 400).map(lambda n: n / 10), st.integers(0, 20))),
    rooms=st.lists(st.tuples(st.integers(1, 60), st.integers(0, 120)), min_size=1, max_size=8),
    load=st.integers(0, 150).map(lambda percent: percent / 100),
    algorithm=st.sampled_from(ALGORITHMS),
    seed=st.integers(0, 99),
)
def test_no_host_is_ever_over_its_memory_or_the_returned_load(sizes, rooms, load, algorithm, seed):
    pick = Random(seed).randrange
    machines = network(sizes, [(pick(len(sizes)), pick(len(sizes)), pick(9)) for _ in sizes * 2])
    try:
        allocation = allocate(machines, hosts(*rooms), load, algorithm, str(seed))
    except FailedError:
        assert sum(memory for _, memory in sizes) > max(memory for _, memory in rooms)
        return
    where, asked, given, memory = places(allocation), Counter(), Counter(), Counter()
    for host, size, edges, vm in zip(where, sizes, machines.links, allocation.vms, strict=True):
        asked[host] += size[0]
        given[host] += vm.cpu
        memory[host] += size[1]
        assert vm.cpu == pytest.approx(size[0] * vm.completion_rate, rel=1e-4)
        assert vm.nw == sum(weight for other, weight in edges.items() if where[other] != host)
    assert allocation.target_load >= load
    for host, room in enumerate(rooms):
        assert memory[host] <= room[1]
        assert asked[host] <= room[0] * allocation.target_load + 1e-9
        assert given[host] <= room[0] + 1e-9


def test_the_command_keeps_linked_machines_together(site):
    files = site.write("lab", LAB), site.write("hosts", HOSTS)
    answer = site.json("allocate", *files)
    on = {vm["name"]: vm["hostname"] for vm in answer["vms"]}
    assert on["web"] == on["db"] != on["mail"] == on["spam"]
    assert answer["vms"][0] == {
        "name": "web",
        "cpu": 30,
        "memory": 40,
        "nw": 1,
        "completion_rate": 1,
        "hostname": on["web"],
    }
    text = site.run("allocate", *files, "--target-load", "10%", "--algorithm", "5").stdout
    assert "Target load 0.6, raised from 0.1." in text


def test_a_high_load_that_an_answer_gave_can_be_asked_for_again(site):
    files = site.write("lab", "1 0 10\n80\n"), site.write("hosts", "h1 reconcile_cpus=1")
    load = site.json("allocate", *files)["target_load"]
    assert site.json("allocate", *files, "--target-load", str(load))["target_load"] == 80


def test_held_hosts_get_no_machines(site):
    files = site.write("lab", LAB), site.write("hosts", HOSTS + "h1 reconcile_hold=true")
    answer = site.json("allocate", *files, "--algorithm", "first-fit")
    assert {vm["hostname"] for vm in answer["vms"]} == {"h2", "h3"}


@pytest.mark.parametrize(
    ("inventory", "options", "code", "message"),
    [
        ("h[1:3] reconcile_cpus=9", [], 2, '"h1" and 2 more have no reconcile_memory'),
        ("h1 reconcile_cpus=9 reconcile_memory=60", [], 1, "Memory is short by 110"),
        (HOSTS, ["--algorithm", "bset"], 2, 'Did you mean "best"?'),
        (HOSTS, ["--target-load", "nan"], 2, "such as 0.8"),
        (HOSTS, ["--target-load", "80"], 2, "write 80% or 0.8"),
        (HOSTS, ["--algorithm", "3", "--info", "x"], 2, "takes a whole number"),
    ],
)
def test_the_command_says_what_is_wrong(site, inventory, options, code, message):
    files = site.write("lab", LAB), site.write("hosts", inventory)
    assert message in site.run("allocate", *files, *options, code=code).stderr
