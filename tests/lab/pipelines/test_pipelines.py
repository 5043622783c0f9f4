"""The pipelines that `init` writes, played by act and gitlab-ci-local against real Slurm."""

import pytest
import yaml

from tests.lab.base import sh
from tests.lab.pipelines.api import REPOSITORY
from tests.lab.pipelines.forges import PATH, TOOLS, GitHub, GitLab
from tests.support.site import ROOT, Site

POLICY = "policies/main.yaml"
MERGED = {"validate": "passed", "staging": "passed", "plan": "passed"}


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, site, slurm, ssh):
    site.run("init", "--from-slurm", "head")
    site.write("ci/ssh_config", f"Host head\n  HostName 127.1.0.1\n  Port {slurm.sshd.port}\n")
    with request.param.API() as api:
        yield request.param(site, ssh, api)


def edit(site, name, *changes):
    path = site.folder / name
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def favour_a(site):
    split = ("algorithm: deadline", "algorithm: static, split: {a: 6, b: rest}")
    edit(site, POLICY, ("loans: {max: 0}", "loans: {max: 2}"), split)


def stage_on_the_real_cluster(site):
    site.write("inventories/staging.ini", (site.folder / "inventories/production.ini").read_text())


def test_a_request_has_one_comment_which_follows_its_last_commit(forge, site, slurm):
    forge.push()
    favour_a(site)
    assert forge.request().jobs == {"validate": "passed", "review": "passed"}
    (comment,) = forge.api.comments
    assert "2 moves" in comment.body and forge.api.last_commit in comment.body
    assert len(slurm.members("a")) == 4

    edit(site, POLICY, ("{a: 6", "{typo: 6"))
    assert forge.request().jobs == {"validate": "failed", "review": "failed"}
    assert forge.api.comments == [comment]
    assert "no plan" in comment.body and "2 moves" not in comment.body


def test_a_merge_is_applied_to_staging_and_so_is_its_revert(forge, site, slurm):
    stage_on_the_real_cluster(site)
    forge.push()
    favour_a(site)
    assert forge.merge().jobs == MERGED
    assert len(slurm.members("a")) == 6

    forge.git("revert", "--no-edit", "HEAD")
    assert forge.merge().jobs == MERGED
    assert len(slurm.members("a")) == 4
    assert forge.api.comments == []


def test_production_and_the_schedule_follow_only_what_was_approved(forge, site, slurm):
    favour_a(site)
    assert forge.merge().jobs == MERGED
    assert len(slurm.members("a")) == 4
    assert forge.approve().jobs == {"production": "passed"}
    assert len(slurm.members("a")) == 6

    forge.git("rm", POLICY)
    forge.push()
    slurm.update("PartitionName=a", "Nodes=n[1-4]")
    assert forge.schedule().jobs == {forge.SCHEDULED: "passed"}
    assert len(slurm.members("a")) == 6


def test_what_is_stuck_warns_on_staging_and_fails_production(forge, site):
    stage_on_the_real_cluster(site)
    edit(site, POLICY, ("algorithm: deadline", "algorithm: static, split: {b: 5}"))
    assert forge.merge().jobs == MERGED | {"staging": "warned"}
    for pipeline in (forge.approve(), forge.schedule()):
        assert list(pipeline.jobs.values()) == ["failed"] and "Stuck: " in pipeline.log


def test_moves_that_wait_for_work_do_not_fail_the_pipeline(forge, site, slurm):
    stage_on_the_real_cluster(site)
    favour_a(site)
    edit(site, POLICY, ("  b:\n    driver", "  b:\n    exclusive: true\n    driver"))
    edit(site, forge.FILE, ("--wait 30m", "--wait 1s"))
    slurm.occupy("n[5-8]", "-N4")
    pipeline = forge.merge()
    assert pipeline.jobs == MERGED | {"staging": "warned"} and "Stuck: " not in pipeline.log


@pytest.mark.parametrize("forge", [GitLab], indirect=True)
def test_a_branch_that_any_developer_could_push_is_not_applied(forge, site):
    forge.push("approved")
    pipeline = forge.schedule(protected=False)
    assert pipeline.jobs == {"converge": "failed"}
    assert '> Protect the branch "approved"' in pipeline.log


@pytest.mark.parametrize("forge", [GitHub], indirect=True)
def test_on_github_a_fork_gets_no_key_and_only_the_second_repository_reaches_production(forge):
    forge.push()
    assert forge.request(source="stranger/site").jobs == {"validate": "passed"}
    assert forge.play("schedule", REPOSITORY).jobs == {}
    jobs = yaml.safe_load((forge.site.folder / GitHub.FILE).read_text())["jobs"]
    assert [name for name, job in jobs.items() if "PRODUCTION_KEY" in str(job)] == ["production"]
    for job in jobs.values():
        # Some plans have no environments, and no job's token can pass a branch's protection.
        assert "environment" not in job and job.get("permissions", {}).get("contents") != "write"


def test_the_pipelines_pass_their_linters_and_the_hook_catches_a_typo(tmp_path):
    site = Site(tmp_path)
    site.run("init")
    sh(TOOLS / "actionlint", tmp_path / GitHub.FILE, *ROOT.glob(".github/workflows/*.yml"))
    sh(TOOLS / "gitlab-ci-local", "--list", cwd=tmp_path, env={"PATH": PATH, "HOME": tmp_path})
    sh("shellcheck", tmp_path / "ci/reconcile", tmp_path / "ci/apply")
    hooks = yaml.safe_load((tmp_path / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    commands = [hook["entry"].split()[1:] for hook in hooks]
    for command in commands:
        site.run(*command)
    edit(site, "policies/demo.yaml", ("batch: 50%", "bacth: 50%"))
    assert 'Did you mean "batch"' in site.run(*commands[0], code=2).stderr
