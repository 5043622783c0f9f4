"""Who is running us, and from which commit."""

import getpass
import os
import shutil
import socket
import subprocess
from pathlib import Path

from reconciler.documents.journal import Origin


def actor() -> str:
    in_ci = os.environ.get("GITHUB_ACTOR") or os.environ.get("GITLAB_USER_LOGIN")
    try:
        name = in_ci or getpass.getuser()
    except (KeyError, OSError):  # A container may run under an id that has no name.
        name = f"uid {os.getuid()}"
    return f"{name}@{socket.gethostname()}"


def origin(policy_file: str, arguments: tuple[str, ...]) -> Origin:
    return Origin(actor(), _commit(Path(policy_file).parent), arguments)


def _commit(folder: Path) -> str | None:
    if not shutil.which("git"):
        return None
    describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    done = subprocess.run(describe, cwd=folder, capture_output=True, text=True, check=False)
    return done.stdout.strip() or None
