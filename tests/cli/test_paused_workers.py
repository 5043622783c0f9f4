"""Workers that a colleague has paused by hand, through the real command."""

import shutil
import subprocess

import pytest

from tests.support.waiting import until
from tests.support.workers import Workers

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")

DRAINED = "test -e F.paused"


@pytest.fixture
def workers(site):
    return Workers(site)


def test_a_conflict_is_resolved_without_resuming_the_worker_that_stays(workers):
    workers.set("x.member", "x.paused", "x.job", "y.member", "y.job")
    assert workers.apply("x")["status"] == "waiting"
    (workers.folder / "y.job").unlink()
    assert workers.apply("x")["status"] == "converged"
    assert workers.facts() == {"x.member", "x.paused", "x.job", "y.paused"}


def test_a_worker_that_was_paused_by_hand_is_held_until_it_is_resumed(workers):
    workers.set("x.member", "x.paused")
    (held,) = workers.apply("y", drained=DRAINED)["held"]
    assert held["reason"] == "drained by someone else"
    assert workers.facts() == {"x.member", "x.paused"}
    (workers.folder / "x.paused").unlink()
    workers.apply("y", drained=DRAINED)
    assert workers.facts() == {"x.paused", "y.member"}


def test_our_own_drain_holds_no_worker(workers):
    workers.set("x.member", "x.job")
    for _ in range(2):
        assert workers.apply("y", drained=DRAINED)["status"] == "waiting"
    workers.apply("x", drained=DRAINED)
    assert workers.facts() == {"x.member", "x.job"}


@pytest.mark.parametrize("home", "xy")
def test_a_pause_on_top_of_our_drain_holds_a_worker_that_can_tell_them_apart(workers, home):
    drained = f"if test -e F.by-hand; then echo paused-by-hand; else {DRAINED}; fi"
    workers.set("x.member", "x.job")
    workers.apply("y", drained=drained)
    (workers.folder / "x.job").rename(workers.folder / "x.by-hand")
    assert workers.apply(home, drained=drained)["held"]
    assert workers.facts() == {"x.member", "x.paused", "x.by-hand"}


def test_a_policy_that_could_not_see_a_pause_is_refused_with_the_line_to_add(workers):
    workers.set("x.member", "x.paused")
    workers.declare("y", drained=None)
    assert 'add "drained: none"' in workers.site.run("--yes", code=2).stderr
    assert workers.facts() == {"x.member", "x.paused"}


def test_a_pause_made_just_before_our_drain_never_becomes_ours(workers):
    workers.set("x.member")
    pausing_after_the_first_look = f"{DRAINED} || {{ touch F.paused; false; }}"
    workers.apply("y", drained=pausing_after_the_first_look)
    assert workers.apply("x", drained=DRAINED)["held"]
    assert workers.facts() == {"x.member", "x.paused"}


@pytest.mark.parametrize("hooks", [{}, {"drained": DRAINED}])
def test_our_own_drain_is_lifted_in_a_group_that_was_renamed_meanwhile(workers, hooks):
    workers.set("x.member", "x.job")
    workers.apply("y", **hooks)
    policy = workers.site.folder / "policy.yaml"
    policy.write_text(
        policy.read_text().replace('"x"', '"z"').replace('"y": "rest"', '"z": "rest"')
    )
    assert workers.site.apply("--allow", "orphans")["status"] == "converged"
    assert workers.facts() == {"x.member", "x.job"}


def test_a_retirement_that_fails_does_not_resume_a_worker_that_was_paused_by_hand(workers):
    workers.set("x.member", "x.paused")
    workers.retire(True)
    workers.apply("x", code=1, drained=DRAINED, remove="false")
    assert workers.facts() == {"x.member", "x.paused"}
    workers.retire(False)
    assert workers.apply("x", drained=DRAINED)["held"]
    assert workers.facts() == {"x.member", "x.paused"}


@pytest.mark.parametrize("work", [(), ("x.job",)])
def test_a_pause_made_by_hand_outlasts_a_retirement(workers, work):
    workers.set("x.member", "x.paused", *work)
    for retired in (True, True, False, False):
        workers.retire(retired)
        run = workers.apply("x", drained=DRAINED)
        assert workers.facts() == ({"x.member", "x.paused", *work} if work else {"x.paused"})
    assert "drained by someone else" in run["held"][0]["reason"]


@pytest.mark.parametrize("by_command", [True, False])
def test_a_hold_that_outlasted_a_retirement_ends_when_someone_puts_the_node_back(
    workers, by_command
):
    workers.set("x.member", "x.paused")
    for retired in (True, False):
        workers.retire(retired)
        workers.apply("x", drained=DRAINED)
    if by_command:
        workers.site.run("node", "add", "n1", "--yes")
    else:
        (workers.folder / "x.paused").rename(workers.folder / "x.member")
    assert workers.facts() == {"x.member"}
    for _ in range(2):
        assert not workers.apply("y", drained=DRAINED)["held"]
    assert workers.facts() == {"x.paused", "y.member"}


@pytest.mark.parametrize(
    ("old", "new"), [("n1", "n1.lab"), ("n1.lab", "n1"), ("n1", "big reconcile_name=n1")]
)
def test_a_removal_by_hand_follows_a_node_to_its_new_name(workers, old, new):
    hosts = workers.site.folder / "hosts.ini"
    hosts.write_text(hosts.read_text().replace("n1", old))
    workers.apply("x")
    workers.site.run("node", "remove", old, "--yes", "--allow", "max_change")
    hosts.write_text(hosts.read_text().replace(old, new))
    assert workers.apply("x")["held"] and workers.facts() == {"x.paused"}
    workers.site.run("node", "add", new.split()[0], "--yes")
    assert not workers.apply("x")["held"] and workers.facts() == {"x.member"}


def test_our_own_drain_does_not_outlast_a_retirement(workers):
    workers.set("x.member", "x.job")
    workers.retire(True)
    workers.apply("x", drained=DRAINED)
    (workers.folder / "x.job").unlink()
    workers.apply("x", drained=DRAINED)
    workers.retire(False)
    workers.apply("x", drained=DRAINED)
    assert workers.facts() == {"x.member"}


def test_a_pause_made_during_a_freeze_is_not_taken_for_a_drain_that_we_never_began(workers):
    workers.set("x.member")
    freeze = workers.site.folder / "state/freeze"
    workers.apply("y", code=3, drained=DRAINED, busy=f"touch {freeze}; false")
    workers.set("x.paused")
    workers.site.run("freeze", "--lift")
    assert workers.apply("x", drained=DRAINED)["held"]
    assert workers.facts() == {"x.member", "x.paused"}


def test_a_wait_does_not_move_a_node_that_the_inventory_has_held_meanwhile(workers):
    hosts = workers.site.folder / "hosts.ini"
    with workers.start_waiting() as run:
        until(workers.is_waited_for)
        hosts.write_text(hosts.read_text().replace("n1", "n1 reconcile_hold=true"))
        (workers.folder / "x.job").unlink()
        assert "was edited" in run.communicate()[0]
    assert run.returncode == 4 and workers.facts() == {"x.member", "x.paused"}


def test_a_wait_outlasts_an_edit_of_hosts_that_it_does_not_use(workers):
    hosts = workers.site.folder / "hosts.ini"
    with workers.start_waiting("--allow", "max_change") as run:
        until(workers.is_waited_for)
        hosts.write_text(f"{hosts.read_text()}\n[web]\nweb1 ansible_connection=winrm")
        (workers.folder / "x.job").unlink()
        run.communicate()
    assert run.returncode == 0 and workers.facts() == {"x.paused", "y.member"}


@pytest.mark.parametrize(("option", "file"), [("-i", "hosts.ini"), ("-p", "policy.yaml")])
def test_a_wait_does_not_take_a_pipe_that_it_has_read_for_an_edit(workers, option, file):
    with workers.start_waiting(option, "/dev/stdin", stdin=subprocess.PIPE) as run:
        run.stdin.write((workers.site.folder / file).read_text())
        run.stdin.close()
        until(workers.is_waited_for)
        (workers.folder / "x.job").unlink()
        run.stdout.read()
    assert run.returncode == 0 and workers.facts() == {"x.paused", "y.member"}


@pytest.mark.parametrize("connection", ["winrm", "simulated"])
def test_a_loop_keeps_the_last_inventory_that_says_how_to_reach_its_hosts(workers, connection):
    workers.apply("x")
    hosts, log = workers.site.folder / "hosts.ini", workers.site.folder / "log"
    wrong = hosts.read_text().replace("n1", f"n1 ansible_connection={connection}")
    flags = ["--yes", "--watch", "0.1s"]
    with log.open("w") as file, workers.site.start(*flags, stdout=file, stderr=file) as loop:
        try:
            until(lambda: "converged" in log.read_text())
            workers.site.write("next.ini", wrong).replace(hosts)
            until(lambda: "hosts.ini:" in log.read_text())
            assert "The edit is broken" in log.read_text()
            workers.set("y.member")
            until(lambda: "y.member" not in workers.facts())
        finally:
            loop.terminate()
