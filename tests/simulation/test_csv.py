from dataclasses import replace
from datetime import UTC

import pytest

from reconciler.model.errors import InputError
from reconciler.simulation.traces import load_traces, parse_trace
from reconciler.simulation.traces.records import Record
from reconciler.simulation.workload import Selection, workload
from tests.support.simulation import fleet_of, policy_of, slurm

PLAIN = "id,submit,runtime,gpus\nx,100,90,2\n"
JOB = Record("x", 100, 90, 2, partition="jobs", gpus=2)


def parsed(text, **columns):
    return parse_trace(text, "in/jobs.csv.gz", UTC, columns)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", "\t").replace("\n", "\r\n"),
        "Jobs, by day\n\n" + PLAIN + ",,,\nTotal,100,90,2\n" + PLAIN.splitlines()[0],
        '"Job ID","Submission Time",note,Duration,num_gpu\nx,100,"a,\nb",1m30s,2.0\n',
        "id;submit;runtime;gpus\nx;100,0;00:01:30;2\n",
        "id,submit,runtime,gpus\nx,1970-01-01 00:01:40,9e1,2\n",
        "id,submit,runtime,gpus\nx,1 Jan 1970 00:01:40,90,2\n",
        "id,submit,runtime,limit,gpus\nx,100,90,Partition_Limit,2\n",
    ],
)
def test_a_csv_gives_one_job_however_it_was_saved(text):
    assert parsed(text).records == [JOB]


def test_column_names_any_header_and_wins_over_the_usual_one():
    text = "At,From,To,Cards,gpus,Team,id\n100,130,220,2,9,vision,x\n100,,,1,9,vision,y\n"
    trace = parsed(text, submit="at", start="From", end="To", gpus="Cards", partition="Team")
    assert trace.records == [replace(JOB, partition="vision", waited_s=30)]
    assert trace.skipped == {"never started": 1}


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("when,length,size\n1,2,3\n", {}, "--column NAME=HEADER"),
        ("when,length,size\n1,2,3\n", {"submit": "when"}, ":1: no column gives the run time"),
        (PLAIN, {"cpus": "gpu"}, 'no "gpu", for --column cpus. Did you mean "gpus"?'),
        ("submit,runtime,duration,cpus\n1,2,3,4\n", {}, "could each be runtime"),
        (PLAIN + "y,01/02/2027,5,1\n", {}, ':3: "01/02/2027" is not a date'),
        (PLAIN + "y,31 Feb 2027 14:00:00,5,1\n", {}, "Write it like 2027-01-04"),
        ("Title\n" + PLAIN + "y,5,5,1.000\n", {}, ':4: "1.000" is ambiguous'),
        (PLAIN + "y,1799053200000,5,1\n", {}, "out of range"),
        (PLAIN.replace("100", "46401.375"), {}, "a spreadsheet's count of days"),
        ("submit,runtime,cpus,memory\n1,2,3,4294967296\n", {}, "MiB, not bytes"),
        (PLAIN + "y,5,5\n", {}, "has 3 cells"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_line(text, columns, cause):
    with pytest.raises(InputError) as raised:
        parsed(text, **columns)
    assert cause in str(raised.value)


def test_a_folder_has_a_file_for_each_group_and_jobs_spread_for_their_gpus(tmp_path):
    (tmp_path / "a.csv").write_text("submit,runtime,gpus\n5,60,16\n")
    (tmp_path / "b.csv").write_text("submit,runtime,nodes\n1,60,2\n")
    (tmp_path / "LICENSE").write_text("MIT")
    fleet = {n: replace(node, gpus=8) for n, node in fleet_of(None, None, cpus=64).items()}
    policy = policy_of(fleet, slurm("a", fleet), slurm("b", fleet))
    trace = load_traces([tmp_path, tmp_path / "a.csv"], UTC, {})
    jobs = [each.job for each in workload(trace, policy, fleet, Selection()).arrivals]
    shapes = [(job.group, job.nodes, job.cpus, job.gpus) for job in jobs]
    assert shapes == [("b", 2, 64, 0), ("a", 2, 8, 8)]
