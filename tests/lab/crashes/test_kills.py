import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.base import until
from tests.lab.servers.slurm import STATE

THERE = {"a": "n2,n4,n5", "b": "n6,n7,n8", "render": "n1,n3"}
BACK = {"a": "n1,n3", "b": "n5,n6,n7,n8", "render": "n2,n4"}
# Odd, so that kills come before a write and after one in turn.
STRIDE = 1 if os.environ.get("RECONCILE_KILLS") == "writes" else 3


def die_at(instant, site):
    dying = Path(__file__).with_name("dying.py")
    command = [sys.executable, dying, str(instant), "--ssh-config", site.ssh_config, "--yes"]
    done = subprocess.run(command, cwd=site.folder, env=os.environ | site.env, capture_output=True)
    assert done.returncode in (0, -signal.SIGKILL), done
    return done.returncode != 0


def lock_is_free():
    return subprocess.run(["flock", "-n", STATE / "lab/lock", "true"]).returncode == 0


def test_a_new_runner_converges_after_a_kill_before_or_after_any_write(mixed):
    """Each plan has n5 change partition under a job, and an idle and a busy node go each way."""
    slurm = mixed.slurm
    mixed.site(BACK).apply()
    throughout = slurm.occupy("n5")
    for instant, homes in zip(itertools.count(step=STRIDE), itertools.cycle([THERE, BACK])):
        leaving_slurm, leaving_worker = ("n3", "n4") if homes is THERE else ("n4", "n3")
        job = slurm.occupy(leaving_slurm)
        worker = mixed.machines[leaving_worker]
        worker.flag("render", "job").touch()

        print(f"instant {instant}", flush=True)
        killed = die_at(instant, mixed.site(homes))
        mixed.check_one_system_each()
        # The host needs a moment to notice the kill, though far less than a missed heartbeat's.
        until(lock_is_free, timeout=30)

        # Its output goes to pytest, which shows it whichever wait or check fails.
        with mixed.site(homes).start("--yes", "--wait", "2m", stdout=None, stderr=None) as recovery:
            mixed.await_drain(leaving_slurm)
            until(worker.flag("render", "paused").exists)
            worker.flag("render", "job").unlink()
            slurm.finish(job)
        assert recovery.returncode == 0
        mixed.check_at_rest(homes)
        if not killed:
            break
    assert instant >= 20
    slurm.finish(throughout)
