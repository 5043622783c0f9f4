import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given

from reconciler.documents.snapshot import dump_snapshot, load_snapshot, parse_snapshot
from reconciler.model.errors import InputError
from reconciler.model.snapshot import Job, NodeState
from tests.support.fuzz import changed_bytes, changed_values
from tests.support.policies import mistake, mistakes

STORED = Path(__file__).with_name("version1") / "snapshot.json"


def snapshot(nodes="", jobs=""):
    """The nodes are on line 2, and the jobs on line 3."""
    text = (
        f'{{"version": 1, "time": "2027-01-04T10:00:00Z",\n"nodes": [{nodes}],\n"jobs": [{jobs}]}}'
    )
    return parse_snapshot(text.encode(), "now.json")


def job(keys):
    return snapshot(jobs=f'{{"id": "1", "group": "a", "state": "pending", {keys}}}').jobs[0]


def test_a_version_1_snapshot_is_read_and_written_without_loss():
    stored = load_snapshot(STORED)
    assert stored.nodes[0].lease.user == "u1"
    assert stored.jobs[1].deadline == datetime(2027, 1, 4, 12, tzinfo=UTC)
    assert parse_snapshot(dump_snapshot(stored), "again") == stored


def test_a_very_large_snapshot_reads_the_same_and_is_as_strict():
    def padded(text):
        return parse_snapshot(text + b" " * (65 << 20), "now.json")

    assert padded(STORED.read_bytes()) == load_snapshot(STORED)
    with pytest.raises(InputError, match='unknown key "usr"'):
        padded(STORED.read_bytes().replace(b'"submitted"', b'"usr"'))


def test_a_reason_with_any_characters_survives_the_round_trip():
    nodes = (NodeState("n1", "held", reason='a\nb,\n"c" \\ \x1b é'),)
    held = replace(load_snapshot(STORED), nodes=nodes)
    assert parse_snapshot(dump_snapshot(held), "again") == held


def test_only_names_and_states_are_needed_and_an_id_may_be_a_number():
    read = snapshot(
        '{"name": "n1", "state": "idle"}', '{"id": 7, "group": "a", "state": "pending"}'
    )
    assert (read.nodes, read.jobs) == ((NodeState("n1", "idle"),), (Job("7", "a", "pending"),))


def test_a_spare_node_is_written_with_a_group_of_null():
    assert json.loads(dump_snapshot(load_snapshot(STORED)))["nodes"][3]["group"] is None


def test_a_byte_order_mark_and_crlf_change_nothing():
    saved = b"\xef\xbb\xbf" + STORED.read_bytes().replace(b"\n", b"\r\n")
    assert parse_snapshot(saved, "saved") == load_snapshot(STORED)


def test_what_scripts_write_loosely_is_read_as_it_was_meant():
    loose = job('"count": "4", "nodes": 2.0, "user": null, "memory_mib": "2G", "features": "a,b"')
    assert loose == Job("1", "a", "pending", count=4, nodes=2, memory_mib=2048, features=("a", "b"))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ('"count": -1', "3: jobs[0].count: must be at least 0, not -1."),
        ('"nodes": 0', "must be at least 1"),
        ('"count": 1.5', "expected a whole number"),
        ('"count": true', "expected a number"),
        ('"count": 99999999999999999999999', "must be at most"),
        ('\n\n"cuont": 1', '5: jobs[0]: unknown key "cuont". Did you mean "count"?'),
        ('"deadline": "2027-01-04T12:00:00"', "has no time zone"),
        ('"deadline": "0001-01-01T00:00:00Z"', "too far from the present"),
        ('"cpus": NaN', '3: not valid JSON: invalid character at "NaN'),
        ('"cpus": 1,', "3: not valid JSON: trailing comma"),
        (f'"features": {"[" * 100_000}', "nested too deeply"),
    ],
    ids=lambda value: value[:24],
)
def test_a_faulty_job_is_named_with_its_line_and_cause(keys, expected):
    assert expected in mistake(job, keys)


def test_every_mistake_comes_at_once():
    assert mistakes(snapshot, '{"name": "n1", "state": "bsy"}', '{"id": "1", "group": "a"}') == [
        "2: nodes[0].state: expected busy or draining or held or idle or off or unknown, "
        'not "bsy". '
        'Did you mean "busy"?',
        '3: jobs[0]: "state" is missing.',
    ]


def test_a_fault_on_every_line_is_reported_only_for_the_first_few():
    found = mistakes(snapshot, ",\n".join(['{"name": "n"}'] * 500))
    assert (len(found), found[-1]) == (21, "None: only the first 20 mistakes are shown.")


def test_a_node_may_be_listed_only_once():
    twice = ",\n".join(['{"name": "n1", "state": "idle"}'] * 2)
    assert mistake(snapshot, twice) == '3: nodes[1]: the node "n1" is listed twice.'


def test_a_newer_version_says_to_upgrade_and_nothing_else():
    assert "not 2. Upgrade" in mistake(parse_snapshot, b'{"novelty": 1, "version": 2}', "new")


@given(
    changed_bytes(STORED.read_bytes())
    | changed_values(json.loads(STORED.read_text()), ["id", "time"]).map(json.dumps).map(str.encode)
)
def test_a_damaged_snapshot_is_refused_or_can_be_written_again(data):
    try:
        read = parse_snapshot(data, "damaged")
    except InputError:
        return
    assert parse_snapshot(dump_snapshot(read), "again") == read


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ('"count": 1, "count": 1', "count"),
        ('"count": 40, "c\\u006funt" : 0', "count"),
        ('"reason": "a \\"b\\": {c, \\\\", "id": "2"', "id"),
    ],
)
def test_a_repeated_key_is_found_in_a_snapshot_of_any_size(keys, key):
    padded = f'"user": "{"u" * (5 << 20)}", {keys}'
    assert mistake(job, padded) == f"3: jobs[0].{key}: this key is repeated."


def test_a_key_repeated_in_a_nested_record_is_found():
    node = '{"name": "n1", "state": "idle", "barred": [{"group": "a", "reason": "", "group": "b"}]}'
    assert mistake(snapshot, node) == "2: nodes[0].barred[0].group: this key is repeated."


@pytest.mark.parametrize(
    ("keys", "key"),
    [
        ('"count": 1, "count": 2', "count"),
        ('"count": 40, "c\\u006funt" : 0', "count"),
        ('"user": "x{", "user": "},{"', "user"),
        ('"user": "u", "resources": [{"name": "a", "count": 1}], "user": "u"', "user"),
    ],
)
def test_a_repeated_key_is_found_among_many_records_that_look_alike(keys, key):
    record = '{"id": "%d", "group": "a", "state": "pending", %s}'
    jobs = [record % (n, keys if n == 9000 else '"count": 1') for n in range(15_000)]
    assert mistake(snapshot, "", ", ".join(jobs)) == f"3: jobs[9000].{key}: this key is repeated."
