"""Each fault strikes while n1 is on its way from the worker to Slurm, and n2 the other way."""

from contextlib import contextmanager

import pytest

from tests.lab.base import scratch, sh, until

BEFORE = {"a": "n2,n3,n4", "b": "n5,n6,n7,n8", "render": "n1"}
AFTER = {"a": "n1,n3,n4", "b": "n5,n6,n7,n8", "render": "n2"}
# The drain hook stays for as long as the test leaves `gate` in place.
GATED = (
    "cd /var/lib/workers/render; touch reached; while [ -e gate ]; do sleep 0.1; done;"
    "workerctl render pause"
)


@contextmanager
def in_mid_apply(mixed, said, **settings):
    mixed.site(BEFORE, settings.get("state")).apply()
    gate = mixed.machines["n1"].flag("render", "gate")
    gate.touch()
    with mixed.site(AFTER, drain=GATED, **settings).start("--yes") as run:
        try:
            until(gate.with_name("reached").exists)
            yield run
        finally:
            gate.unlink()
        said.append("".join(run.communicate()))
    assert "Traceback" not in said[0]
    mixed.check_one_system_each()
    print(said[0])


def converges(mixed, state=None):
    # After a restart of the controller, a node is held until it has registered.
    mixed.slurm.await_nodes()
    assert mixed.site(AFTER, state).apply("--wait", "1m")["status"] == "converged"
    mixed.check_at_rest(AFTER)


def test_a_controller_that_restarts_is_ridden_out(mixed):
    with in_mid_apply(mixed, said := []) as run:
        mixed.slurm.restart_controller()
    assert run.returncode == 0, said
    converges(mixed)


def test_a_controller_that_stays_down_fails_the_moves_that_need_it(mixed):
    with in_mid_apply(mixed, said := []) as run:
        mixed.slurm.stop_controller()
    assert run.returncode == 1 and "controller" in said[0]
    mixed.slurm.start_controller()
    converges(mixed)


def test_a_host_that_is_cut_off_fails_its_own_move_only(mixed):
    rules = "table inet t { chain c { type filter hook output priority 0; ip daddr %s drop; }; }"
    try:
        with in_mid_apply(mixed, said := [], timeout="15s") as run:
            sh("nft", "-f", "-", input=rules % "10.77.0.11")
    finally:
        sh("nft", "flush", "ruleset")
    assert run.returncode == 1 and "failed" in said[0]
    assert "n2" in mixed.machines.members()
    converges(mixed)


def test_a_hung_command_times_out(mixed):
    with in_mid_apply(mixed, said := [], timeout="3s") as run:
        run.wait()
    assert run.returncode == 1 and "timed out" in said[0]
    converges(mixed)


@pytest.fixture
def small_disk():
    folder = scratch("disk")
    sh("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", folder)
    return folder


def test_a_full_disk_on_the_state_host_stops_the_run_and_loses_no_history(mixed, small_disk):
    state = {"host": "head", "path": str(small_disk)}
    with in_mid_apply(mixed, said := [], state=state) as run, pytest.raises(OSError, match="space"):
        (small_disk / "filler").write_bytes(bytes(1 << 20))
    assert run.returncode == 1 and "No space left on device" in said[0]
    (small_disk / "filler").unlink()
    converges(mixed, state)
    statuses = [each["status"] for each in mixed.site(AFTER, state).json("history")["runs"]]
    assert statuses == ["converged", None, "converged"]


def test_an_administrator_who_drains_a_node_during_our_drain_keeps_it(mixed):
    slurm = mixed.slurm
    job = slurm.occupy("n1")
    site = mixed.site(BEFORE)
    with site.start("--yes", "--wait", "2m") as run:
        mixed.await_drain("n1")
        slurm.drain("n1", "bad DIMM")
        slurm.finish(job)
        said, _ = run.communicate()
    assert run.returncode == 4 and "bad DIMM" in said
    for homes in (BEFORE, {"a": "n1,n2,n3,n4", "b": "n5,n6,n7,n8"}):
        assert mixed.site(homes).apply()["moves"] == []
        assert "DRAIN" in slurm.state("n1") and slurm.reason("n1") == "bad DIMM"
    assert mixed.machines["n1"].events() == []
