import fcntl
import re
import signal
import time

import pytest

from tests.lab.base import scratch, until
from tests.support.switches import Switches


@pytest.fixture
def switches(ssh):
    ssh.serve("head", "n1", "n2", "n3", "n4", "n5")
    return Switches(scratch("switches"), ssh.config)


def test_of_five_runs_started_at_once_only_one_writes_at_a_time(switches):
    sites = [switches.site(on=f"n{i}") for i in range(1, 6)]
    switches.gate.touch()
    runs = [site.start("--yes") for site in sites]
    until(lambda: sum(run.poll() is not None for run in runs) == 4)
    assert len(until(switches.log)) == 1
    switches.gate.unlink()
    said = {run: run.communicate()[0] for run in runs}
    assert sorted(run.returncode for run in runs) == [0, 3, 3, 3, 3]
    for run in (run for run in runs if run.returncode):
        assert re.search(r"holds the lock: root@\S+, since 20\d\d-", said[run])
    assert len(switches.members()) == 1


def test_a_run_that_comes_a_moment_too_late_is_still_told_who_holds_the_lock(switches):
    lock, site = switches.state / "lock", switches.site(on="n1")
    switches.state.mkdir()
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with site.start("--yes") as run:
            until((switches.state / "journal").exists)
            time.sleep(0.3)
            lock.write_text("a colleague")
            assert "holds the lock: a colleague" in run.communicate()[0]


def test_a_dry_run_needs_no_lock_and_a_killed_run_frees_it_at_once(switches):
    site = switches.site(on="n1")
    switches.gate.touch()
    with site.start("--yes") as run:
        until(switches.log)
        assert site.plan()["status"] == "changes"
        run.kill()
    # Well before its heartbeat would be missed.
    until(switches.lock_is_free, timeout=30)
    switches.gate.unlink()
    until(switches.members)
    assert site.apply()["status"] == "converged"


def test_a_silent_run_loses_the_lock_and_writes_no_more_while_a_slow_one_keeps_it(switches, ssh):
    other = Switches(scratch("switches"), ssh.config)
    for each in (switches, other):
        each.gate.touch()
    silent = switches.site(on="n1", timeout="5m").start("--yes")
    slow = other.site(on="n1", timeout="5m").start("--yes")
    until(lambda: switches.log() and other.log())
    silent.send_signal(signal.SIGSTOP)
    switches.gate.unlink()
    successor = switches.site(on="n2")
    successor.run("--yes", code=3)
    until(switches.lock_is_free, timeout=90)
    successor.apply()
    other.site(on="n2").run("--yes", code=3)
    before = switches.stored()

    silent.send_signal(signal.SIGCONT)
    other.gate.unlink()
    assert "was lost" in silent.communicate()[0] and silent.returncode == 1
    assert switches.stored() == before and switches.members() == ["n2"]
    slow.communicate()
    assert slow.returncode == 0
