"""The comments of one pull request, behind the REST API of GitHub or GitLab, on loopback.

As on the forges, the token may edit anyone's comment, so only the client keeps it from that.
"""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "token-hunter2"
REPOSITORY, PROJECT, NUMBER = "hpc/site", 31, 7


@dataclass
class Comment:
    id: int
    author: str | None
    body: str


class Api(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.PREFIX}"
        self.comments, self.last_commit = [], None
        self.failures = {}
        """The status to answer a method with."""
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, author, body):
        self.comments.append(Comment(1000 + len(self.comments), author, body))
        return self.comments[-1]

    def answer(self, method, path, query, body):
        """The status, the document, and the number of the next page if there is one."""
        if method in self.failures:
            return self.failures[method], {}, None
        if body is not None and not 0 < len(body) <= self.LONGEST:
            return 422, {}, None
        if method == "GET" and path in self.documents():
            return 200, self.documents()[path], None
        if (method, path) == ("GET", self.COMMENTS):
            size, page = min(int(query.get("per_page", self.PAGE)), 100), int(query.get("page", 1))
            following = page + 1 if page * size < len(self.comments) else None
            return 200, self.page(slice((page - 1) * size, page * size)), following
        if (method, path) == ("POST", self.COMMENTS):
            return 201, self.shown(self.add(self.ACCOUNT, body)), None
        if edit := re.fullmatch(self.EDIT, f"{method} {path}"):
            (comment,) = (one for one in self.comments if one.id == int(edit[1]))
            comment.body = body
            return 200, self.shown(comment), None
        return 404, {}, None


class GitHubApi(Api):
    PREFIX, ACCOUNT, PAGE, LONGEST = "/api/v3", "github-actions[bot]", 30, 65_536
    COMMENTS = f"/repos/{REPOSITORY}/issues/{NUMBER}/comments"
    EDIT = rf"PATCH /repos/{REPOSITORY}/issues/comments/(\d+)"

    def documents(self):
        return {f"/repos/{REPOSITORY}/pulls/{NUMBER}": {"head": {"sha": self.last_commit}}}

    def page(self, part):
        return [self.shown(one) for one in self.comments[part]]

    def shown(self, one):
        return {"id": one.id, "body": one.body, "user": one.author and {"login": one.author}}


class GitLabApi(Api):
    PREFIX, ACCOUNT, PAGE, LONGEST = "/api/v4", "project_31_bot", 20, 1_000_000
    COMMENTS = f"/projects/{PROJECT}/merge_requests/{NUMBER}/notes"
    EDIT = rf"PUT {COMMENTS}/(\d+)"

    def documents(self):
        request = self.COMMENTS.removesuffix("/notes")
        return {"/user": {"id": hash(self.ACCOUNT)}, request: {"sha": self.last_commit}}

    def page(self, part):
        """Newest first. Notes that the token may not see are dropped after the page is cut."""
        return [self.shown(one) for one in self.comments[::-1][part] if one.author]

    def shown(self, one):
        return {"id": one.id, "body": one.body, "author": {"id": hash(one.author)}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers["Content-Length"] or 0))
        is_json = self.headers["Content-Type"] == "application/json"
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            status, document, following = 401, {}, None
        else:
            status, document, following = self.server.answer(
                self.command,
                url.path.removeprefix(self.server.PREFIX),
                dict(parse_qsl(url.query)),
                (json.loads(sent)["body"] if is_json else "") if sent else None,
            )
        self.send_response(status)
        if following:
            self.send_header("Link", f'<{url.path}?page={following}>; rel="next"')
        if 300 <= status < 400:
            self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_POST = do_PATCH = do_PUT = do_GET

    def log_message(self, *_):
        pass
