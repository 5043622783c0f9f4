"""`-v`, through the real command."""

import os
import shutil
from contextlib import suppress

import pytest

from tests.support.workers import Workers


@pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")
def test_output_that_may_hold_a_secret_is_shown_on_a_terminal(site):
    workers = Workers(site)
    workers.define("token=sesame")
    workers.declare("x", add="echo {{ node.vars.token }} | tr a-z A-Z; exit 4")
    ours, theirs = os.openpty()
    with site.start("--yes", "-v", stderr=theirs) as run, os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        shown = b""
        # Linux ends a terminal's output with an error.
        with suppress(OSError):
            while data := terminal.read(1 << 16):
                shown += data
        assert b"the add hook: exit 4: SESAME" in shown and "SESAME" not in run.stdout.read()
