"""Two exports of the same jobs, from Slurm 22.05.8 with slurmdbd."""

from datetime import UTC
from pathlib import Path

import pytest

from reconciler.simulation.traces import load_trace

# Run time, CPUs, nodes, time limit and partition.
JOBS = {
    "1": (2, 4, 1, 90 * 60, "a"),
    "2": (3, 6, 3, 36 * 3600, "b"),
    "3_1": (2, 1, 1, 300, "a"),
    "3_2": (2, 1, 1, 300, "a"),
    "3_3": (2, 1, 1, 300, "a"),
    "4": (2, 1, 1, 0, "a"),
    "5": (1, 1, 1, 365 * 86400, "a"),
    "9+0": (2, 2, 1, 0, "a"),
    "9+1": (2, 1, 1, 0, "a"),
    "11": (2, 8, 1, 365 * 86400, "a"),
    "14": (2, 1, 1, 0, "a"),
}


@pytest.mark.parametrize("name", ["sacct-as-documented.txt", "sacct-with-steps.txt"])
def test_arrays_heterogeneous_failed_cancelled_and_requeued_jobs_are_each_read_once(name):
    trace = load_trace(Path(__file__).with_name("recorded") / name, UTC)
    read = [
        (job.id, (job.runtime_s, job.processors, job.nodes, job.limit_s, job.partition))
        for job in trace.records
    ]
    assert sorted(read) == sorted(JOBS.items())
    assert trace.skipped == {"still running when the trace was exported": 1}
