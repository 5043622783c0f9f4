"""What every server of the lab stands on."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.waiting import until

__all__ = ["CACHE", "LAB", "scratch", "sh", "until"]

LAB = Path(os.environ["RECONCILE_LAB"])
CACHE = Path(os.environ["RECONCILE_LAB_CACHE"])


def scratch(name):
    """A new folder that goes with the lab, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix=f"{name}.", dir=LAB))
    folder.chmod(0o755)
    return folder


def sh(*command, **settings):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", **settings
    )
    assert done.returncode == 0, f"{command}: exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout
