import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.allocator.network import Machine, parse_network
from reconciler.model.errors import InputError
from tests.support.networks import LAB

PATH = [{1: 1}, {0: 1, 2: 1}, {1: 1}]


def test_machine_lines_give_names_memory_and_cpu_per_second():
    network = parse_network(LAB, "lab")
    assert network.machines[2] == Machine("db", 40, 50)
    assert network.links == [{2: 90, 1: 1}, {4: 70, 0: 1}, {0: 90}, {}, {1: 70}]


@pytest.mark.parametrize(
    ("text", "cpus"),
    [
        ("3 2\n2\n1 3\n2", [1, 1, 1]),
        (
            "% METIS\r\n\r\n3 2 000\r\n2 % first\r\n\r\n# Chaco\r\n1\t3 the middle\r\n2\r\n\r\n",
            [1] * 3,
        ),
        ("3 2 10\n5 2\n6 1 3\n7.5 2\n", [5, 6, 7.5]),
        ("3 2 010 2\n5 9 2\n6 9 1 3\n7 9 2\n", [5, 6, 7]),
        ("3 2 110\n1 5 2\n2 6 1\n2 3\n3 7 2\n", [5, 6, 7]),
        ("3 2 100\n8 2\n8 1 3\n4 2\n", [1, 1, 1]),
        ("3 2 1\n2 1\n/* a remark */\n1 1 3 1\n2 1\n", [1, 1, 1]),
    ],
)
def test_plain_chaco_and_metis_graphs_load(text, cpus):
    network = parse_network(text, "g")
    assert network.links == PATH
    assert network.machines == [Machine(str(n), cpu, 0) for n, cpu in enumerate(cpus, 1)]


def test_a_blank_line_is_a_vertex_without_edges():
    assert parse_network("4 1\n3\n\n1\n\n\n", "g").links == [{2: 1}, {}, {0: 1}, {}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "g:1: there is no header"),
        ("2 1 2\n2\n1", "g:1: the flag"),
        ("999999999 0\n", "g:1: a network may have 250,000 machines"),
        ("3 1\n2\n1", "g:1: the header says 3 vertices"),
        ("2 1\n2\n1\n1", "g:4: the header says 2 vertices"),
        ("2 3\n2\n1", "g:1: the header says 3 edges, but there are 1"),
        ("2 1\n2\n3", "g:3: 3 is not a vertex"),
        ("2 1\n1\n1", "g:2: vertex 1 lists itself"),
        ("2 1\n2 2\n1", "g:2: vertex 1 lists 2 twice"),
        ("3 1\n2\n3\n2", "g:2: vertex 1 has an edge to 2, but line 3 doesn't list it"),
        ("2 1 1\n2 5\n1 6", "gives it the weight 6"),
        ("2 1 1\n2\n1 6", "g:2: the edge to 2 has no weight"),
        ("1 0 10\n2,5", "g:2: '2,5' is not a number"),
        ("1 0 10\n-2", "g:2: numbers must be from 0"),
        (LAB.replace("#- 4 dns 10 100 10\n", ""), 'g:5: vertex 4 has no "#- " line'),
        (LAB.replace("dns", "db"), "g:4: an earlier #- line"),
        (LAB.replace("dns 10 100 10", "dns 10 100"), "g:4: expected"),
        (LAB.replace("\n4 10\n", "\n"), "g:10: expected vertex 4, not 5"),
    ],
)
def test_a_malformed_graph_is_refused_with_its_line(text, message):
    with pytest.raises(InputError) as caught:
        parse_network(text, "g")
    assert message in str(caught.value)


WORDS = [
    "0",
    "1",
    "2",
    "3",
    "10",
    "111",
    "1e999",
    ".5",
    "-1",
    "#- ",
    "%",
    "/*",
    "*/",
    "x",
    "²",
    "\n",
]


@settings(max_examples=400)
@given(st.integers(0, len(LAB)), st.integers(0, 200), st.lists(st.sampled_from(WORDS)))
def test_a_damaged_graph_loads_whole_or_is_refused(start, length, words):
    try:
        network = parse_network(LAB[:start] + " ".join(words) + LAB[start + length :], "g")
    except InputError as error:
        assert error.mistakes[0].line
    else:
        assert len(network.machines) == len(network.links)
