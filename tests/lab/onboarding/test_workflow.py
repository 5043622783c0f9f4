"""The pipelines that `init` writes, played with real git and their own commands."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.lab.base import CACHE, sh
from tests.support.site import COMMAND, ROOT, Site
from tests.support.slurm import with_tools

GITHUB = ".github/workflows/reconcile.yml"


class Forge:
    """A bare repository and a runner. Each job has a new clone, and only the job's variables."""

    def __init__(self, site, ssh, folder, kind):
        self.site, self.folder, self.kind = site, folder, kind
        self.origin, self.comment = folder / "site.git", folder / "comment.md"
        self.production = folder / "production.git"
        self.plan = folder / "plan.json"
        # The forge's own client is all that is stood in for.
        post = f"cp plan.md {self.comment}"
        path = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
        self.env = with_tools(path, folder, gh=post, curl=post) | {
            "HOME": str(folder),
            "RECONCILE_SSH_KEY": ssh.key.read_text(),
            "RECONCILE_KNOWN_HOSTS": ssh.known_hosts.read_text(),
            "RECONCILE_SSH_USER": "root",
            "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
            "CI_SERVER_PROTOCOL": "forge",
            "CI_PROJECT_PATH": "site",
            "CI_COMMIT_REF_PROTECTED": "true",
        }
        (folder / ".gitconfig").write_text(
            "[user]\nname = test\nemail = test@localhost\n[init]\ndefaultBranch = main\n"
            f'[url "{folder}"]\ninsteadOf = forge://ci:@\n'
        )
        self.git("init", "--bare", self.origin)
        self.git("init", "--bare", self.production)
        self.git("init")
        self.git("remote", "add", "origin", self.origin)

    def git(self, *arguments):
        return sh("git", *arguments, cwd=self.site.folder, env=self.env)

    def push(self, branch="main"):
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Edit")
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")

    def approve(self):
        if self.kind == "gitlab":
            return self.run("production")
        self.git("push", self.production, "HEAD:refs/heads/main")
        return self.run("production", origin=self.production)

    def schedule(self):
        if self.kind == "gitlab":
            return self.run("converge", "approved")
        return self.run("production", origin=self.production, event="schedule")

    def run(self, job, branch="main", origin=None, event="push"):
        """`passed`, `waiting`, `stuck but allowed`, or `failed` with the job's log."""
        clone = Path(sh("mktemp", "-d", "-p", self.folder).strip())
        self.git("clone", "--branch", branch, origin or self.origin, clone)
        (clone / "plan.json").symlink_to(self.plan)
        env = self.env | {"CI_COMMIT_BRANCH": branch, "GITHUB_EVENT_NAME": event}
        script, tolerated = self._script(clone, job)
        done = subprocess.run(
            ["bash", "-ec", script], cwd=clone, env=env, capture_output=True, text=True
        )
        if done.returncode and done.returncode not in tolerated:
            return f"failed: {done.stdout}{done.stderr}"
        if done.returncode == 5 or "title=Stuck" in done.stdout:
            return "stuck but allowed"
        return "waiting" if done.returncode or "title=Waiting" in done.stdout else "passed"

    def _script(self, clone, job):
        if self.kind == "github":
            steps = yaml.safe_load((clone / GITHUB).read_text())["jobs"][job]["steps"]
            return "\n".join(step["run"] for step in steps if "run" in step), []
        found = yaml.safe_load((clone / ".gitlab-ci.yml").read_text())[job]
        codes = found.get("allow_failure", {}).get("exit_codes", [])
        return "\n".join(found["script"]), codes if isinstance(codes, list) else [codes]


@pytest.fixture(params=["github", "gitlab"])
def forge(request, site, slurm, ssh, tmp_path_factory):
    site.run("init", "--from-slurm", "head")
    site.write("ci/ssh_config", f"Host head\n  HostName 127.1.0.1\n  Port {slurm.sshd.port}\n")
    return Forge(site, ssh, tmp_path_factory.mktemp("forge"), request.param)


def edit(site, name, *changes):
    path = site.folder / name
    text = path.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)


def favour_a(site):
    split = ("algorithm: deadline", "algorithm: static, split: {a: 6, b: rest}")
    edit(site, "policies/main.yaml", ("loans: {max: 0}", "loans: {max: 2}"), split)


def stage_on_the_real_cluster(site):
    site.write("inventories/staging.ini", (site.folder / "inventories/production.ini").read_text())


def test_an_edit_is_reviewed_applied_to_staging_and_reverted(forge, site, slurm):
    stage_on_the_real_cluster(site)
    forge.push()
    favour_a(site)
    forge.push("edit")
    assert forge.run("validate", "edit") == forge.run("review", "edit") == "passed"
    assert "2 moves" in forge.comment.read_text()
    site.run("--check", code=4)

    forge.git("push", "origin", "main")
    assert forge.run("staging") == "passed"
    assert len(slurm.members("a")) == 6
    site.run("--check")

    forge.git("revert", "--no-edit", "HEAD")
    forge.git("push", "origin", "main")
    assert forge.run("staging") == "passed"
    assert len(slurm.members("a")) == 4
    site.run("--check")


def test_production_and_the_schedule_follow_only_what_was_approved(forge, site, slurm):
    favour_a(site)
    forge.push()
    assert [forge.run(job) for job in ("staging", "plan")] == ["passed"] * 2
    assert len(slurm.members("a")) == 4
    assert forge.approve() == "passed"
    assert len(slurm.members("a")) == 6

    forge.git("rm", "policies/main.yaml")
    forge.push()
    slurm.update("PartitionName=a", "Nodes=n[1-4]")
    assert forge.schedule() == "passed"
    assert len(slurm.members("a")) == 6


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_a_branch_that_any_developer_could_push_is_not_applied(forge, site, slurm):
    favour_a(site)
    forge.push("approved")
    forge.env["CI_COMMIT_REF_PROTECTED"] = "false"
    assert 'Protect the branch "approved"' in forge.schedule()
    assert len(slurm.members("a")) == 4


def test_on_github_only_the_repository_that_was_set_up_for_it_can_reach_production(tmp_path):
    Site(tmp_path).run("init")
    jobs = yaml.safe_load((tmp_path / GITHUB).read_text())["jobs"]
    production = jobs.pop("production")
    assert production["if"].endswith("&& vars.RECONCILE_PRODUCTION == github.repository")
    assert "PRODUCTION_KEY" not in str(jobs)
    for job in (production, *jobs.values()):
        # Some plans have no environments, and no job's token can pass a branch's protection.
        assert "environment" not in job and job.get("permissions", {}).get("contents") != "write"


def test_what_is_stuck_warns_on_staging_and_fails_production(forge, site, slurm):
    stage_on_the_real_cluster(site)
    edit(site, "policies/main.yaml", ("algorithm: deadline", "algorithm: static, split: {b: 5}"))
    forge.push()
    assert (forge.run("staging"), forge.run("plan")) == ("stuck but allowed", "passed")
    for outcome in (forge.approve(), forge.schedule()):
        assert outcome.startswith("failed") and "\nStuck: " in outcome


def test_moves_that_wait_for_work_do_not_fail_the_pipeline(forge, site, slurm):
    stage_on_the_real_cluster(site)
    favour_a(site)
    edit(site, "policies/main.yaml", ("  b:\n    driver", "  b:\n    exclusive: true\n    driver"))
    for pipeline in (GITHUB, ".gitlab-ci.yml"):
        edit(site, pipeline, ("--wait 30m", "--wait 1s"))
    slurm.occupy("n[5-8]", "-N4")
    forge.push()
    assert forge.run("staging") == "waiting"


def test_the_pipelines_pass_their_linters_and_the_hook_catches_a_typo(tmp_path):
    site = Site(tmp_path)
    site.run("init")
    workflows = [tmp_path / GITHUB, *ROOT.glob(".github/workflows/*.yml")]
    sh(CACHE / "actionlint/bin/actionlint", *workflows)
    sh("shellcheck", tmp_path / "ci/reconcile", tmp_path / "ci/apply")
    hooks = yaml.safe_load((tmp_path / ".pre-commit-config.yaml").read_text())["repos"][0]["hooks"]
    commands = [hook["entry"].split()[1:] for hook in hooks]
    for command in commands:
        site.run(*command)
    edit(site, "policies/demo.yaml", ("batch: 50%", "bacth: 50%"))
    assert 'Did you mean "batch"' in site.run(*commands[0], code=2).stderr
