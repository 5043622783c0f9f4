"""A webhook on loopback that keeps what it is sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "T0-hunter2"
NOTIFY = {"webhook_env": "HOOK", "stuck_after": "0s"}


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/services/{SECRET}"
        self.texts, self.code, self.answering = [], 200, threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def naming(self, subject):
        """What each line that is about it says it is: `stuck`, `cleared, was stuck` and so on."""
        lines = (line.partition(": ") for text in self.texts for line in text.splitlines()[3:-1])
        about = (f"{subject}:", f"{subject} ", f"Job {subject} ")
        return [kind for kind, _, words in lines if words.startswith(about)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.code == 200:
            self.server.texts.append(body["text"])
        self.server.answering.wait()
        self.send_response(self.server.code)
        self.send_header("Location", "/")
        self.end_headers()

    def log_message(self, *_):
        pass
