#!/usr/bin/env python3
"""Shows the plan in one comment on a pull or merge request, and updates it after every push.

Options go to reconcile. Exits as reconcile does, or with 1 if the comment can't be written.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from http.client import HTTPException
from itertools import count
from pathlib import Path
from typing import Any
from urllib.request import HTTPRedirectHandler, Request, build_opener

MARK = "<!-- reconcile: plan for production -->"
NO_PLAN = "### reconcile: no plan\n\nThe log of the job `review` says why."


def setting(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not value or not value.isascii() or not value.isprintable():
        sys.exit(f"ci/review: set {name}, to one line of ASCII.")
    return value


class NoRedirects(HTTPRedirectHandler):
    """A redirect would take the token along, and turn a POST into a GET that seems to succeed."""

    def redirect_request(self, *_: object) -> None:
        return None


class Api:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def call(self, path: str, method: str = "GET", body: str = "") -> tuple[Any, bool]:
        """The answer, and whether another page follows. On GitLab one can follow a short page."""
        data = json.dumps({"body": body}).encode() if body else None
        request = Request(self.url + path, data, self.headers, method=method)
        try:
            with build_opener(NoRedirects).open(request, timeout=60) as answer:
                return json.load(answer), 'rel="next"' in answer.headers.get("Link", "")
        except (OSError, HTTPException, ValueError) as error:
            sys.exit(f"ci/review: the comment was not written. {method} {self.url}{path}: {error}")

    def get(self, path: str) -> Any:
        return self.call(path)[0]

    def each(self, path: str) -> Iterator[Any]:
        for page in count(1):
            items, more = self.call(f"{path}?per_page=100&page={page}")
            yield from items
            if not more:
                return


class GitHub:
    def __init__(self) -> None:
        self.api = Api(setting("GITHUB_API_URL"), setting("GITHUB_TOKEN"))
        event = json.loads(Path(setting("GITHUB_EVENT_PATH")).read_bytes())["pull_request"]
        self.commit: str = event["head"]["sha"]
        self.repository = f"/repos/{setting('GITHUB_REPOSITORY')}"
        self.request = f"{self.repository}/pulls/{event['number']}"
        self.comments = f"{self.repository}/issues/{event['number']}/comments"

    def last_commit(self) -> str:
        return str(self.api.get(self.request)["head"]["sha"])

    def own_comments(self) -> Iterator[Any]:
        # A job's token can't ask who it is, and a deleted account is null.
        found = self.api.each(self.comments)
        return (one for one in found if (one["user"] or {}).get("login") == "github-actions[bot]")

    def update(self, comment: int, body: str) -> None:
        self.api.call(f"{self.repository}/issues/comments/{comment}", "PATCH", body)


class GitLab:
    def __init__(self) -> None:
        self.api = Api(setting("CI_API_V4_URL"), setting("RECONCILE_NOTE_TOKEN"))
        # Only a pipeline for merged results has the first, and there the second is the merge.
        source = os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")
        self.commit = source or setting("CI_COMMIT_SHA")
        project, number = setting("CI_MERGE_REQUEST_PROJECT_ID"), setting("CI_MERGE_REQUEST_IID")
        self.request = f"/projects/{project}/merge_requests/{number}"
        self.comments = f"{self.request}/notes"

    def last_commit(self) -> str:
        return str(self.api.get(self.request)["sha"])

    def own_comments(self) -> Iterator[Any]:
        account = self.api.get("/user")["id"]
        return (one for one in self.api.each(self.comments) if one["author"]["id"] == account)

    def update(self, comment: int, body: str) -> None:
        self.api.call(f"{self.comments}/{comment}", "PUT", body)


def post(forge: GitHub | GitLab, plan: str) -> None:
    body = f"{MARK}\n\nThe plan for production at {forge.commit}:\n\n{plan}"
    earlier = next((one for one in forge.own_comments() if one["body"].startswith(MARK)), None)
    if forge.last_commit() != forge.commit:
        sys.stderr.write("ci/review: a later commit was pushed, so the comment is left to it.\n")
    elif earlier:
        forge.update(earlier["id"], body)
    else:
        forge.api.call(forge.comments, "POST", body)


def main() -> int:
    reconcile = Path(__file__).absolute().with_name("reconcile")
    command = [str(reconcile), "--dry-run", "--format", "markdown", *sys.argv[1:]]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    sys.stdout.buffer.write(done.stdout)
    sys.stdout.flush()
    forge = GitHub() if os.environ.get("GITHUB_ACTIONS") else GitLab()
    # Also after a failure, or an earlier commit's plan would pass for this one's.
    post(forge, done.stdout.decode(errors="replace") or NO_PLAN)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
