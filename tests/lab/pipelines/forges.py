"""A site's repository, with act or gitlab-ci-local playing the pipeline that each event starts."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

from tests.lab.base import CACHE, scratch, sh
from tests.lab.pipelines.api import NUMBER, PROJECT, REPOSITORY, TOKEN, GitHubApi, GitLabApi
from tests.support.site import COMMAND

TOOLS = CACHE / "pipelines/bin"
PATH = f"{COMMAND.parent}:{TOOLS}:{os.environ['PATH']}"

CHECKOUT = """
name: A stand-in for actions/checkout, which can't be downloaded
inputs: {ref: {default: ""}}
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        git clone --quiet "$HOME/$GITHUB_REPOSITORY.git" .
        git checkout --quiet "${{ inputs.ref || github.sha }}"
"""


@dataclass
class Pipeline:
    jobs: dict
    """Of each job that ran: `passed`, `warned` or `failed`."""
    log: str


class Forge:
    """Repositories are bare, under `home`. A job gets only what the forge would give it."""

    def __init__(self, site, ssh, api):
        self.site, self.api, self.home = site, api, scratch("forge")
        self.key = ssh.key.read_text()
        self.login = {
            "RECONCILE_KNOWN_HOSTS": ssh.known_hosts.read_text(),
            "RECONCILE_SSH_USER": "root",
        }
        self.env = {"PATH": PATH, "HOME": str(self.home)}
        (self.home / ".gitconfig").write_text(
            "[user]\nname = test\nemail = test@localhost\n[init]\ndefaultBranch = main\n"
            f'[url "{self.home}/"]\ninsteadOf = https://ci:{TOKEN}@forge.invalid/\n'
        )
        self.git("init")
        self.git("remote", "add", "origin", self.create(REPOSITORY))

    def create(self, repository):
        self.git("init", "--bare", bare := self.home / f"{repository}.git")
        return bare

    def git(self, *arguments):
        return sh("git", *arguments, cwd=self.site.folder, env=self.env).strip()

    def push(self, branch="main"):
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Edit")
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", "HEAD")

    def _clone(self, repository, branch):
        clone = scratch("clone")
        self.git("clone", "--branch", branch, self.home / f"{repository}.git", clone)
        return clone

    def _play(self, clone, *command):
        done = subprocess.run(
            list(map(str, command)),
            cwd=clone,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        print(done.stdout)
        pipeline = Pipeline(self._outcomes(done.stdout), done.stdout)
        assert not done.returncode or "failed" in pipeline.jobs.values()
        assert TOKEN not in pipeline.log and self.key.splitlines()[2] not in pipeline.log
        return pipeline


class GitHub(Forge):
    API, FILE, SCHEDULED = GitHubApi, ".github/workflows/reconcile.yml", "production"
    PRODUCTION = "hpc/production"

    def __init__(self, site, ssh, api):
        super().__init__(site, ssh, api)
        self._production = self.create(self.PRODUCTION)
        (self.home / "checkout").mkdir()
        (self.home / "checkout/action.yml").write_text(CHECKOUT)

    def request(self, source=REPOSITORY):
        self.api.last_commit = self.push("edit")
        head = {"sha": self.api.last_commit, "ref": "edit", "repo": {"full_name": source}}
        event = {"number": NUMBER, "pull_request": {"number": NUMBER, "head": head}}
        return self.play("pull_request", REPOSITORY, "edit", event)

    def merge(self):
        self.push()
        return self.play("push", REPOSITORY)

    def approve(self):
        self.git("push", self._production, "HEAD:refs/heads/main")
        return self.play("push", self.PRODUCTION)

    def schedule(self):
        return self.play("schedule", self.PRODUCTION)

    def play(self, name, repository, branch="main", event=None):
        variables, keys = self.login, ["REVIEW", "STAGING"]
        if repository == self.PRODUCTION:
            variables, keys = self.login | {"RECONCILE_PRODUCTION": repository}, ["PRODUCTION"]
        secrets = {f"RECONCILE_{key}_KEY": self.key for key in keys} | {"GITHUB_TOKEN": TOKEN}
        env = {"GITHUB_API_URL": self.api.url, "GITHUB_REPOSITORY": repository}
        options = []
        for option, document in {
            "var-file": variables,
            "secret-file": secrets,
            "env-file": env,
            "eventpath": event or {"ref": f"refs/heads/{branch}"},
        }.items():
            (path := self.home / f"{option}.yml").write_text(json.dumps(document))
            options.append(f"--{option}={path}")
        return self._play(
            self._clone(repository, branch),
            *("env", "ACT_DISABLE_VERSION_CHECK=1", TOOLS / "act", name, "--json", *options),
            *("-P", "ubuntu-latest=-self-hosted", "-P", "self-hosted=-self-hosted"),
            *("--container-daemon-socket=-", "--no-cache-server", "--action-offline-mode"),
            *("--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1"),
            *("--no-skip-checkout", f"--local-repository=actions/checkout@v4={self.home}/checkout"),
        )

    def _outcomes(self, log):
        lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
        noted = {line["jobID"] for line in lines if re.search("::(notice|warning) ", line["msg"])}
        ends = {line["jobID"]: line["jobResult"] for line in lines if "jobResult" in line}
        return {
            job: "failed" if end != "success" else "warned" if job in noted else "passed"
            for job, end in ends.items()
        }


class GitLab(Forge):
    API, FILE, SCHEDULED = GitLabApi, ".gitlab-ci.yml", "converge"

    def request(self):
        self.api.last_commit = self.push("edit")
        request = {"CI_MERGE_REQUEST_PROJECT_ID": PROJECT, "CI_MERGE_REQUEST_IID": NUMBER}
        clone = self._clone(REPOSITORY, "edit")
        return self.play(clone, "merge_request_event", "", protected=False, more=request)

    def merge(self):
        self.push()
        self._merged = self._clone(REPOSITORY, "main")
        return self.play(self._merged, "push", "main")

    def approve(self):
        """Starts the manual job of the last merge's pipeline."""
        return self.play(self._merged, "push", "main", "production")

    def schedule(self, protected=True):
        clone = self._clone(REPOSITORY, "approved")
        return self.play(clone, "schedule", "approved", protected=protected)

    def play(self, clone, source, branch, *jobs, protected=True, more=()):
        scopes = ["review", "staging", "production"] if protected else ["review"]
        scoped = {
            name: {"values": dict.fromkeys(scopes, value), "type": "variable"}
            for name, value in (self.login | {"RECONCILE_SSH_KEY": self.key}).items()
        }
        scoped["RECONCILE_NOTE_TOKEN"] = {"values": {"review": TOKEN}}
        if protected:
            scoped["RECONCILE_PUSH_TOKEN"] = {"values": {"production": TOKEN}}
        predefined = {
            "CI_API_V4_URL": self.api.url,
            "CI_COMMIT_BRANCH": branch,
            "CI_COMMIT_REF_PROTECTED": str(protected).lower(),
            "CI_DEFAULT_BRANCH": "main",
            "CI_PIPELINE_SOURCE": source,
            "CI_PROJECT_PATH": REPOSITORY,
            "CI_SERVER_FQDN": "forge.invalid",
            "CI_SERVER_PROTOCOL": "https",
            **dict(more),
        }
        (self.home / ".gitlab-ci-local").mkdir(exist_ok=True)
        (self.home / ".gitlab-ci-local/variables.yml").write_text(json.dumps({"global": scoped}))
        return self._play(
            clone,
            *(TOOLS / "gitlab-ci-local", *jobs, "--force-shell-executor", "--shell-isolation"),
            # The schema takes a second to load, so only the test of the linters checks it.
            *("--no-color", "--no-json-schema-validation"),
            *(f"--variable={name}={value}" for name, value in predefined.items()),
        )

    def _outcomes(self, log):
        words = {"PASS": "passed", "WARN": "warned", "FAIL": "failed"}
        ends = re.findall(r"^ (PASS|WARN|FAIL)  (\w+) *(?:$|pre_script)", log, re.M)
        return {job: words[end] for end, job in ends}
