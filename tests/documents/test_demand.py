import json
from datetime import UTC, datetime

import pytest
from hypothesis import given

from reconciler.documents.demand import parse_jobs
from reconciler.model.errors import InputError
from reconciler.model.snapshot import Job
from tests.support.fuzz import changed_bytes, changed_values
from tests.support.policies import mistake, mistakes

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
JOBS = [
    Job("1", "render", "pending", count=40, runtime_s=600, deadline=NOON, features=("a", "b")),
    Job("2", "render", "running"),
]
LISTED = [
    {"id": 1, "count": 40, "runtime_s": 600, "deadline": NOON.isoformat(), "features": ["a", "b"]},
    {"id": "2", "state": "running"},
]
CSV = "id,state,count,runtime_s,deadline,features\n1,,40,600,2027-01-04T12:00Z,a b\n2,running,,,,\n"


def jobs(text):
    return parse_jobs(text.encode(), "queue", "render")


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(LISTED),
        "\ufeff\r\n" + json.dumps({"version": 1, "jobs": LISTED}),
        json.dumps([job | {"name": "shot: 10", "comment": None, "project": 7} for job in LISTED]),
        json.dumps([job | {"name": "shot: 10"} for job in LISTED]).replace("t: ", "t\\u003a "),
        CSV,
        CSV.replace("\n", ",Notes\n"),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", "),
        CSV.replace(",", ";").replace("600", "600,0"),
        "sep=;\n" + CSV.replace(",", ";"),
        "\n" + CSV.replace("\n", ",\n,,,,,,\n"),
        CSV.replace("id,state", "ID,State").replace("runtime_s", "Runtime S"),
        CSV.replace("a b", '"a, b"').replace("running", "RUNNING").replace("600", "10m"),
    ],
)
def test_a_queue_is_the_same_however_it_is_saved(text):
    assert jobs(text) == JOBS


@pytest.mark.parametrize("text", ["[]", '{"jobs": []}', "id,count\n"])
def test_a_queue_may_say_that_it_is_empty(text):
    assert jobs(text) == []


@pytest.mark.parametrize(
    "text", ["", " \n", "\ufeff", "null", "{}", ",,\n", "Error: no such queue"]
)
def test_output_that_is_no_queue_is_never_taken_for_an_empty_one(text):
    assert mistakes(jobs, text)


def test_a_jobs_running_tasks_may_be_listed_beside_its_pending_ones():
    assert len(jobs("id,state\n1,pending\n1,running\n1,running\n")) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,cuont\n1,2", '1: unknown column "cuont". Did you mean "count"?'),
        ("id,count,count\n1,2,3", '1: the column "count" is repeated'),
        ("count\n2", '1: the column "id" is missing'),
        ("The queue on Monday\nid\n1", "1: expected a JSON list, or a CSV header"),
        ("id,count\n\n1,-2", "3: count: must be at least 0"),
        ("id;count\n1;1.000", '2: count: "1.000" is ambiguous'),
        ("id;cpus\n1;0,5,5", "2: cpus: expected a number such as 4096 or 0.5"),
        ("id,count\n1,1,000", "2: has 3 cells, but the header has 2"),
        ("id,count\n1", "2: has 1 cells"),
        ("id,count,\n1,2,3", "2: has a value in a column with no name"),
        ("id,count\n,2", "2: id: is empty"),
        ("id,count\n1,2\nTotal,2", "3: this looks like a row of totals"),
        ("id\n1\nid", "3: the header is repeated"),
        ("id,deadline\n1,01/02/2027", "is not a date"),
        ('id,user\n1,"open', "not valid CSV"),
        ("id\n1\n1", '3: the pending job "render/1" is listed twice'),
        ('[{"id": 1},\n{"id": "1"}]', '2: [1]: the pending job "render/1" is listed twice'),
        ('[{"id": 1, "count": 40,\n"count": 0}]', "2: [0].count: this key is repeated"),
        ('[{"id": 1, "count": 40, "count": "4"}]', "1: [0].count: this key is repeated"),
        ('{"jobs": [{"id": 1}],\n"jobs": []}', "2: jobs: this key is repeated"),
        ('[{"id": 1, "tasks": 40}]', '1: [0]: unknown key "tasks"'),
        ('[{"id": 1},\n{"id": 2', "2: not valid JSON"),
    ],
)
def test_a_faulty_queue_is_named_with_its_line_and_cause(text, expected):
    assert expected in mistake(jobs, text)


@given(
    changed_bytes(CSV.encode())
    | changed_bytes(json.dumps(LISTED).encode())
    | changed_values(LISTED, ["cpus", "regions", "exclusive"]).map(json.dumps).map(str.encode)
)
def test_a_damaged_queue_is_refused_or_holds_sane_jobs(data):
    try:
        read = parse_jobs(data, "queue", "render")
    except InputError:
        return
    assert all(job.id and job.count >= 0 and job.nodes >= 1 for job in read)


@pytest.mark.parametrize(("opening", "record"), [("[", "{},"), ("id\n", "1\n")])
def test_more_records_than_the_limit_are_refused_unread(opening, record):
    assert "limit of 2,000,000 records" in mistake(jobs, opening + record * 2_000_001)
