"""Hooks that fail, mislead or print a secret, through the real command."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.workers import Workers

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")


@pytest.fixture
def workers(site):
    return Workers(site)


def all_that_was_told(site):
    """The output of an apply, each form of the next plan, and all that they stored."""
    runs = [["--yes", "-v"], *(["--dry-run", "--format", form] for form in ("json", "markdown"))]
    told = [(done := site.run(*each, code=None)).stdout + done.stderr for each in runs]
    for path in filter(Path.is_file, (site.folder / "state").rglob("*")):
        data = path.read_bytes()
        told.append((gzip.decompress(data) if path.suffix == ".gz" else data).decode())
    return " ".join(" ".join(told).split())


def test_a_busy_hook_that_raises_kills_no_job(workers):
    workers.set("x.member", "x.job")
    run = workers.apply("y", code=None, busy=f"{sys.executable} -c 'raise OSError'")
    assert workers.facts() == {"x.member", "x.job"}
    assert run["held"][0]["state"] == "unknown" and "OSError" in run["held"][0]["reason"]


def test_a_check_that_cannot_connect_leaves_a_member_where_it_is(workers):
    workers.apply("x")
    run = workers.apply("x", code=None, check="echo connection refused; exit 1")
    assert [(node["state"], node["group"]) for node in run["held"]] == [("unknown", "x")]
    assert not run["moves"]


def test_a_member_that_vanishes_in_silence_is_not_handed_to_another_system(workers):
    workers.apply("x")
    for _ in range(2):
        assert workers.apply("y", code=None, extra={"check": "false"})["held"]
    assert workers.facts() == {"x.member"}


def test_a_node_that_the_queue_lists_as_running_work_is_busy_whatever_its_hook_says(workers):
    workers.set("x.member", "x.job")
    job = {"id": "frame", "state": "running", "runs_on": ["n1"]}
    workers.site.write("queue.json", json.dumps([job]))
    run = workers.apply("y", busy="false", extra={"demand": {"file": "queue.json"}})
    assert run["status"] == "waiting" and "x.member" in workers.facts()


def test_an_empty_queue_from_a_pipeline_that_failed_is_no_answer(workers):
    demand = {"host": "head", "command": "cat /nonesuch | { cat; echo []; }"}
    (problem,) = workers.apply("x", code=1, extra={"demand": demand})["problems"]
    assert "/nonesuch" in json.dumps(problem)


@pytest.mark.parametrize(
    "add",
    [
        "printf %s {{ node.vars.token }} | sed 's,/,%2F,'; exit 4",
        ": {% filter replace('/', '%2F') %}{{ node.vars.token }}{% endfilter %}; exit 4",
    ],
)
def test_a_secret_is_neither_stored_nor_shown_in_another_encoding(workers, add):
    workers.define("token=S3cr/et+pa")
    workers.declare("x", add=add)
    told = all_that_was_told(workers.site)
    assert "the add hook: exit 4" in told and "S3cr" not in told


def test_no_hooks_output_is_stored_or_shown_where_the_workers_files_hold_a_secret(workers):
    workers.define("token=S3cr/et+pa")
    workers.site.write("env.j2", "{{ node.vars.token }}")
    files = {f"{workers.folder}/x.env": "env.j2"}
    workers.declare("x", add="sed 's,/,%2F,' F.env; exit 4", extra={"files": files})
    told = all_that_was_told(workers.site)
    assert "the add hook: exit 4" in told and "S3cr" not in told


@pytest.mark.parametrize("token", ["a{{S3cr}}", "a{{b S3cr}}", "a{%S3cr%}", "a{{b|S3cr}}"])
def test_a_secret_that_looks_like_a_template_is_not_quoted_in_the_error(workers, token):
    workers.define(f"token='{token}'")
    workers.declare("x", add=": {{ node.vars.token }}")
    told = all_that_was_told(workers.site)
    assert "hosts.ini:3" in told and "S3cr" not in told
