"""The manual's sacct command, on a real slurmdbd."""

import re
import shlex
from datetime import UTC

from reconciler.simulation.traces import parse_trace
from reconciler.simulation.traces.columns import EXPORT
from tests.lab.base import until
from tests.support.site import ROOT


def test_it_exports_every_run_of_a_requeued_job_with_its_gpus(campus):
    manual = (ROOT / "docs/simulate.md").read_text().replace("\\\n", "")
    command = shlex.split(re.search(r"^\$ (sacct .*) > jobs.txt", manual, re.MULTILINE)[1])
    assert command == shlex.split(EXPORT)

    def runs(column=""):
        text = campus.run(*command[:-1], command[-1] + column, "--jobs", job)
        return parse_trace(text, "jobs.txt", UTC).records if job in text else []

    job = campus.occupy("g01", "-p", "gpu", "--gres=gpu:2", "--requeue", "--job-name=a|b")
    # slurmdbd tells runs apart by the second of their submission.
    until(lambda: campus.run("squeue", "-hj", job, "-o", "%M").strip() > "0:01")
    campus.run("scontrol", "requeue", job)
    campus.wait_for(job, "PENDING")
    campus.update(f"JobId={job}", "StartTime=now")
    campus.wait_for(job, "RUNNING")
    campus.finish(job)
    until(lambda: len(runs()) == 2)
    assert [run.gpus for run in runs()] == [2, 2]
    assert runs(",JobName,Account,Constraints") == runs()
