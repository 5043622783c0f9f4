"""A site's folder, and the real command run in it as a child process."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = Path(os.environ.get("RECONCILE_COMMAND") or Path(sys.executable).with_name("reconcile"))
"""The variable tries the tests on another release."""


@dataclass
class Site:
    folder: Path
    ssh_config: Path | None = None
    env: dict = field(default_factory=dict)
    command: Path = COMMAND

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def inventory(self, text, name="hosts.ini"):
        self.env["RECONCILE_INVENTORY"] = name
        return self.write(name, text)

    def policy(self, text, name="policy.yaml"):
        """`text` is YAML, or a dict."""
        self.env["RECONCILE_POLICY"] = name
        return self.write(name, json.dumps(text, indent=1) if isinstance(text, dict) else text)

    def start(self, *arguments, **settings):
        ssh = ["--ssh-config", self.ssh_config] if self.ssh_config else []
        return subprocess.Popen(
            [self.command, *ssh, *map(str, arguments)],
            **{
                "cwd": self.folder,
                "env": os.environ | self.env,
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "text": True,
            }
            | settings,
        )

    def run(self, *arguments, code=0, timeout=180):
        """Run the command and check its exit code, unless `code` is None."""
        with self.start(*arguments) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert "Traceback" not in err, err
        assert code in (None, process.returncode), f"exit {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--format", "json", code=code).stdout)

    def plan(self, *arguments, code=0):
        return self.json("--dry-run", *arguments, code=code)

    def apply(self, *arguments, code=0):
        return self.json("--yes", *arguments, code=code)
