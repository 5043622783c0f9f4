import gzip
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.errors import InputError
from reconciler.model.fleet import Node
from reconciler.simulation.traces import TRACE_LIMIT_MIB, load_trace, parse_trace
from reconciler.simulation.traces.records import Record

NINE = datetime(2027, 1, 4, 9, tzinfo=UTC).timestamp()
SWF = """\
; UnixStartTime: 1000
; Partition: 1 batch
 1  10 -1 300  4 -1 -1  8 600 2048 1  7 1 -1  2  1 -1 -1
 2  20  5  30 -1 -1 -1  2  -1   -1 0 -1 1 -1 -1 -1 -1 -1  extra 42
 3  30 -1  -1  4 -1 -1  4  -1   -1 1  7 1 -1 -1  1 -1 -1
 4  40 -1   0  4 -1 -1  4  -1   -1 5  7 1 -1 -1  1 -1 -1
 5  50 -1  60 -1 -1 -1 -1  -1   -1 1  7 1 -1 -1  1 -1 -1
 1  10 -1 100  4 -1 -1  8 600 2048 2  7 1 -1  2  1 -1 -1
"""
HEADER = "JobID|JobName|User|Partition|Submit|Start|End|Timelimit|AllocTRES|State\n"
TIMES = "2027-01-04T09:00:00|2027-01-04T09:05:00|2027-01-04T10:05:00"
ROW = f"17|train|ann|gpu|{TIMES}|1-00:00:00|cpu=8,gres/gpu=2,mem=16G,node=1|COMPLETED\n"
JOB = Record("17", NINE, 3600, 8, "ann", "gpu", "", 86400, 16384, 2, 1, waited_s=300)


def parsed(text, zone=UTC):
    return parse_trace(text, "trace", zone)


def complaint(text):
    with pytest.raises(InputError) as raised:
        parsed(text)
    return str(raised.value)


def test_swf_takes_extra_columns_and_counts_what_it_skips():
    trace = parsed(SWF)
    assert trace.records == [
        Record("1", 1010, 300, 4, "7", "1", "2", 600, 8),
        Record("2", 1020, 30, 2, waited_s=5),
    ]
    assert trace.names == {("partition", "1"): "batch"}
    assert trace.skipped == {
        "with no run time": 1,
        "never started": 1,
        "with no processor count": 1,
        "part of a job that has its own line": 1,
    }


def test_a_trace_may_be_gzipped_under_any_name_and_saved_on_windows(tmp_path):
    path = tmp_path / "jobs"
    path.write_bytes(gzip.compress(SWF.replace("\n", "\r\n").encode("utf-8-sig")))
    assert load_trace(path, UTC).records == parsed(SWF).records


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROW,
        (HEADER + ROW).replace("\n", "|\n"),
        (HEADER + ROW).replace("\n", "\r\n\r\n"),
        "sacct: warning: something\n" + HEADER.lower() + ROW,
        (HEADER + ROW).replace("|", ";"),
        (HEADER + ROW).replace("|", "\t"),
        (HEADER + ROW).replace("|cpu", '|"cpu').replace("node=1", 'node=1"').replace("|", ","),
        HEADER + ROW + ROW.replace("17|", "17.batch|") + ROW.replace("17|", "17.0|"),
        HEADER + ROW.replace("train", "a|b|c"),
        HEADER.replace("\n", "|SubmitLine\n") + ROW.replace("\n", "|sbatch --wrap 'a | b\nc'\n"),
        HEADER.replace("\n", "|SubmitLine\n") + ROW.replace("train", "a|b").replace("\n", "|x\n"),
        HEADER + ROW.replace("train", "two\nlines"),
        HEADER + ROW.replace("gres/gpu=2", "gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G"),
        HEADER + ROW.replace("gres/gpu=2", "gres/gpu:a100=1,gres/gpu:v100=1"),
        HEADER + ROW.replace("COMPLETED", "CANCELLED by 1001"),
        HEADER + ROW.replace(TIMES, f"{NINE:.0f}|{NINE + 300:.0f}|{NINE + 3900:.0f}"),
        HEADER + ROW.replace("COMPLETED", "RUNNING") + HEADER + ROW + HEADER + ROW,
    ],
)
def test_sacct_gives_one_job_however_it_was_exported(text):
    trace = parsed(text)
    assert (trace.records, trace.skipped) == ([JOB], {})


@pytest.mark.parametrize(
    ("columns", "values", "expected"),
    [
        ("NCPUS|NNodes|ReqMem", "8|2|100Mc", {"nodes": 2, "memory_mib": 800}),
        ("NCPUS|NNodes|ReqMem", "8|2|1Gn", {"nodes": 2, "memory_mib": 2048}),
        ("NCPUS|ReqMem|Timelimit", "8|0?|Partition_Limit", {}),
        ("AllocCPUS|NNodes", "8|2K", {"nodes": 2048}),
        ("NCPUS|TimelimitRaw", "8|90", {"limit_s": 5400}),
        ("NCPUS|Timelimit", "8|05:00", {"limit_s": 300}),
        ("NCPUS|Partition|QOS", "8|a,b|high", {"partition": "a", "queue": "high"}),
        ("NCPUS|Eligible", "8|2027-01-04T09:30:00", {"submitted": NINE + 1800}),
    ],
)
def test_sacct_columns_are_read_in_each_of_their_spellings(columns, values, expected):
    text = f"JobIDRaw|Submit|Elapsed|{columns}\n1|2027-01-04T09:00:00|00:01:00|{values}"
    assert parsed(text).records == [replace(Record("1", NINE, 60, 8), **expected)]


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("Constraints|User|Partition|NCPUS|WorkDir", "zen3|zen4|ann|gpu|8|/home/ann"),
        ("WorkDir|User|Partition|Constraints|NCPUS", "/home/ann|ann|gpu|[zen3|zen4]&ib|8"),
        ("JobName|User|Partition|Constraints|NCPUS", "train|ann|gpu|zen3|zen4|8"),
        ("JobName|User|Partition|Constraints|NCPUS", "a|b|ann|gpu||8"),
        ("JobName|NCPUS|User|Partition|Constraints", "a|b|8|ann|gpu|zen3|zen4"),
        ("Extra|NCPUS|SystemComment|User|Partition", "a|b|8|c|d|ann|gpu"),
    ],
)
def test_a_bar_is_read_whichever_free_text_has_it(columns, values):
    text = f"JobID|Submit|Elapsed|{columns}\n1|2027-01-04T09:00:00|60|{values}"
    assert parsed(text).records == [Record("1", NINE, 60, 8, "ann", "gpu")]


def test_other_rows_tell_a_user_from_the_end_of_a_jobs_name():
    text = "JobID|Submit|Elapsed|NCPUS|JobName|User|Constraints\n"
    text += "1|1799020800|9|1|a|b|ann|zen3\n2|1799020800|9|1|c|ann|\n"
    assert [job.user for job in parsed(text).records] == ["ann", "ann"]


def test_a_trace_with_no_gpus_is_pointed_out_on_a_fleet_that_has_some():
    without = parsed(HEADER + ROW.replace("gres/gpu=2,", ""))
    (note,) = without.notes({"g1": Node("g1", gpus=4)})
    assert "AccountingStorageTRES" in note
    assert not list(without.notes({"n1": Node("n1")}))
    assert not list(parsed(HEADER + ROW).notes({"g1": Node("g1", gpus=4)}))


def test_sacct_times_are_in_the_given_zone():
    assert parsed(HEADER + ROW, ZoneInfo("Europe/Berlin")).records[0].submitted == NINE - 3600


def test_jobs_that_have_not_run_to_an_end_are_skipped_with_the_reason():
    rows = [
        "1|x|u|p|2027-01-04T09:00:00|Unknown|Unknown|UNLIMITED||PENDING",
        "2|x|u|p|2027-01-04T09:00:00|None|2027-01-04T09:01:00|UNLIMITED||CANCELLED by 0",
        "3|x|u|p|2027-01-04T09:00:00|2027-01-04T09:00:00|Unknown|UNLIMITED|cpu=1|RUNNING",
    ]
    skipped = parsed(HEADER + "\n".join(rows)).skipped
    assert skipped == {"never started": 2, "still running when the trace was exported": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no jobs"),
        (HEADER, "holds no jobs"),
        (HEADER + ROW.replace("17|", "17.0|", 1), "has only steps of jobs"),
        ("JobID|Submit|Elapsed|NCPUS\n1|2027-01-04T09:00:00|60|2.048", '"2.048" is ambiguous'),
        (ROW, "trace:1: looks like sacct's output with no header"),
        ("JobID   User\n-----   ----\n17  ann\n", "--parsable2"),
        ("JobID|User|Elapsed\n", "trace:1: the header lacks Submit; NCPUS or AllocTRES"),
        (HEADER + ROW.replace("2027-01-04T09:00:00", "01/04/27 09:00"), "SLURM_TIME_FORMAT"),
        (HEADER + "\n" + ROW[:30], "trace:3: has 5 fields, and the header has 10"),
        (SWF.replace("300", "nan"), "trace:3: run time: 'nan' is out of range"),
        ((HEADER + ROW).replace("|", ","), "trace:2: has 13 fields"),
        (HEADER + ROW + "Total" + "|" * 9, "trace:3: 'Total' is not a job's id"),
        (
            "JobID|Submit|Elapsed|JobName|NCPUS|Comment\n1|1799020800|9|a|4|8|b",
            "JobName and Comment",
        ),
        (SWF + "6 60 1", "trace:9: an SWF job has 18 fields"),
        ("1 x\n" * 1000, "was not read further"),
        ("1" * 100_000, "longer than the limit"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_trace_is_refused_with_the_line_and_the_cause(text, cause):
    assert cause in complaint(text)


def test_a_gzip_bomb_and_a_torn_gzip_file_are_refused(tmp_path):
    path = tmp_path / "jobs.swf.gz"
    path.write_bytes(gzip.compress(b" " * 2**20) * 40 * TRACE_LIMIT_MIB)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        load_trace(path, UTC)
    path.write_bytes(gzip.compress(SWF.encode())[:-20])
    with pytest.raises(InputError, match="damaged gzip"):
        load_trace(path, UTC)


_ODD = st.text(max_size=6) | st.sampled_from(
    ["|", "\n", "-1", "1e999", "K", "²", ":", "=", "9" * 30]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([SWF, HEADER + ROW]), st.lists(st.tuples(st.floats(0, 1), _ODD), max_size=4))
def test_any_text_gives_sound_jobs_or_an_input_error(text, edits):
    for where, odd in edits:
        cut = int(where * len(text))
        text = text[:cut] + odd + text[cut + len(odd) :]
    try:
        records = parsed(text).records
    except InputError as error:
        assert all(mistake.source == "trace" for mistake in error.mistakes)
    else:
        assert all(job.runtime_s >= 0 and job.processors > 0 for job in records)
