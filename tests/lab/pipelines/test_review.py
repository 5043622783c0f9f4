"""`ci/review` by itself, on a simulated site, against each forge's API."""

import html
import json
import subprocess

import pytest

from tests.lab.pipelines.api import NUMBER, PROJECT, REPOSITORY, TOKEN, GitHubApi, GitLabApi
from tests.lab.pipelines.forges import PATH
from tests.support.site import Site

COMMIT = "c0ffee" * 6 + "c0de"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"))
    site.run("init")
    return site


@pytest.fixture(params=[GitHubApi, GitLabApi])
def api(request):
    with request.param() as api:
        api.last_commit = COMMIT
        yield api


@pytest.fixture
def review(demo, api):
    if isinstance(api, GitHubApi):
        event = {"pull_request": {"number": NUMBER, "head": {"sha": COMMIT}}}
        env = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": api.url,
            "GITHUB_EVENT_PATH": str(demo.write("event.json", json.dumps(event))),
            "GITHUB_REPOSITORY": REPOSITORY,
        }
    else:
        env = {
            "CI_API_V4_URL": api.url,
            "CI_COMMIT_SHA": "the merged result",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": COMMIT,
            "CI_MERGE_REQUEST_PROJECT_ID": str(PROJECT),
            "CI_MERGE_REQUEST_IID": str(NUMBER),
        }

    def run(*options, code=0, token=TOKEN):
        secrets = {"GITHUB_TOKEN": token, "RECONCILE_NOTE_TOKEN": token}
        done = subprocess.run(
            [demo.folder / "ci/review", *options],
            env=env | secrets | {"PATH": PATH},
            capture_output=True,
            text=True,
        )
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr
        assert TOKEN not in done.stdout + done.stderr
        return done

    return run


def test_our_comment_is_found_among_hundreds_and_no_other_is_touched(api, review):
    review()
    (first,) = api.comments
    api.comments.clear()

    def others():
        api.add("colleague", first.body)
        api.add(api.ACCOUNT, f"Another job of the same account quotes it:\n{first.body}")
        for number in range(120):
            api.add("colleague" if number % 10 else None, f"Remark {number}")

    others()
    ours = api.add(api.ACCOUNT, first.body + "and an older plan")
    others()
    expected = [first.body if one is ours else one.body for one in api.comments]
    review()
    assert [one.body for one in api.comments] == expected


def test_a_job_of_an_older_commit_leaves_the_comment_alone(api, review):
    api.last_commit = "a later one"
    assert "a later commit" in review().stderr
    assert api.comments == []


@pytest.mark.parametrize(("method", "status"), [("GET", 502), ("POST", 302)])
def test_an_error_of_the_forge_fails_the_job_and_the_log_has_the_plan(api, review, method, status):
    api.failures[method] = status
    done = review(code=1)
    assert f"HTTP Error {status}" in done.stderr and "### reconcile: changes" in done.stdout
    assert api.comments == []


def test_a_token_that_was_pasted_badly_is_named_and_not_shown(review):
    assert "_TOKEN, to one line" in review(code=1, token=f"{TOKEN}\nand more").stderr


def test_a_plan_too_long_for_a_comment_is_cut_and_says_so(demo, api, review):
    names = [f"group{number:02}" + "_" * 50 for number in range(60)]
    slurm = {"driver": "slurm", "controller": "head"}
    groups = {name: slurm | {"on_join": [{"command": name + "<" * 40}] * 12} for name in names}
    pool = {"share": "100%", "algorithm": "static", "split": dict.fromkeys(names, 1)}
    policy = {"version": 1, "nodes": "cpu", "groups": groups, "pools": {"p" + "_" * 60: pool}}
    demo.write("long/policy.yaml", json.dumps(policy))
    nodes = "n[01:60] reconcile_cpus=1 reconcile_memory=1G"
    demo.write("long/hosts", f"head\n[cpu]\n{nodes}\n[all:vars]\nansible_connection=simulated\n")
    review("-i", "long/hosts", "-p", "long/policy.yaml")
    (comment,) = api.comments
    assert comment.body.endswith("… and more. --format json lists everything.\n")


def test_a_drain_reason_stays_text(demo, api, review):
    reason = "défaut\n/merge\n@all <img src=x> [a](http://b) | $(touch made) `id`"
    demo.write("text/hosts.ini", (demo.folder / "inventories/demo.ini").read_text())
    demo.write("text/host_vars/n16.json", json.dumps({"simulated_held": reason}))
    review("-i", "text/hosts.ini")
    (comment,) = api.comments
    (row,) = (line for line in comment.body.splitlines() if "défaut" in line)
    assert reason.replace("\n", " ") in html.unescape(row)
    # On GitLab, a line that starts with a slash is a command.
    assert not any(markup in comment.body for markup in ("\n/", "@all", "<img", "](", "`id`"))
    assert not (demo.folder / "made").exists()
