import gzip
import os
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")


def test_a_run_is_recorded_with_its_commit_actor_commands_and_a_snapshot_that_replays(switches):
    site = switches.site(on="n1,n2")
    site.env["GITHUB_ACTOR"] = "pipeline"
    git = ["git", "-C", site.folder, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Policy"]):
        subprocess.run([*git, *arguments], check=True)
    applied = site.apply()
    site.apply()

    (run,) = site.json("history")["runs"]
    assert run["commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert run["actor"].startswith("pipeline@") and run["status"] == "converged"
    in_full = site.run("history", "--run", run["run"]).stdout
    assert "touch on/n1" in in_full and "() {" not in in_full
    assert [move["nodes"] for move in site.json("history", "n2")["runs"][0]["moves"]] == [["n2"]]
    assert site.json("history", "n3")["runs"] == []

    site.write("then.json", site.run("history", "--run", "last", "--snapshot").stdout)
    replayed = site.json("--snapshot", "then.json")
    for move in applied["moves"]:
        move["outcome"] = None
    assert [{"outcome": None} | move for move in replayed["moves"]] == applied["moves"]


def test_a_torn_last_record_loses_nothing_before_it(switches):
    site = switches.site(on="n1")
    site.apply()
    (journal,) = switches.state.glob("journal/*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    switches.edit(site, on="n2")
    site.apply()
    newer, torn = site.json("history")["runs"]
    assert (newer["status"], torn["status"]) == ("converged", None)
    assert [action["type"] for action in torn["actions"]] == ["step", "command"]


def test_the_oldest_runs_make_room_for_new_ones(switches):
    site = switches.site(on="n1")
    (switches.state / "journal").mkdir(parents=True)
    old = [switches.state / f"journal/20200101-{i:06}.jsonl" for i in range(1003)]
    for path in old:
        path.touch()
    site.apply()
    assert [path.exists() for path in old] == [False] * 4 + [True] * 999
    with old[500].open("w") as huge:
        huge.truncate(300 << 20)
    switches.edit(site, on="n2")
    site.apply()
    assert [path.exists() for path in old] == [False] * 501 + [True] * 502


def test_a_secret_reaches_no_output_and_no_stored_file(switches):
    site = switches.site(on="n1", add="echo rejected {{ node.vars.token }} >&2; exit 1")
    done = site.run("--yes", "-v", code=1)
    assert "the add hook: exit 1" in done.stdout and "rejected" not in done.stdout
    stored = [gzip.decompress(d) if p.suffix == ".gz" else d for p, d in switches.stored().items()]
    assert not any(b"hunter2" in data for data in [*stored, (done.stdout + done.stderr).encode()])


def test_a_nodes_history_tells_a_failed_move_from_none(switches):
    site = switches.site(on="n1", add="exit 1")
    site.run("--yes", code=1)
    assert "(1 failed)" in site.run("history", "n1").stdout
    assert site.run("history", "n2").stdout == "No recorded run has moved n2.\n"


def two_runs(switches):
    """The site, and the two runs' records, the older first."""
    site = switches.site(on="n1")
    site.apply()
    switches.edit(site, on="n2")
    site.apply()
    return site, sorted(switches.state.glob("journal/*.jsonl"))


def test_a_damaged_file_is_named_and_the_rest_is_shown(switches):
    site, (older, newer) = two_runs(switches)
    began, _, *rest = older.read_bytes().splitlines(keepends=True)
    older.write_bytes(b"".join([began, b"\0\xff\n", *rest]))
    (switches.state / "journal/20200101-000000.jsonl").write_text("<html>")
    (switches.state / "journal/20200102-000000.jsonl").mkdir()
    shown = site.run("history")
    assert older.stem in shown.stdout and newer.stem in shown.stdout
    assert all(name in shown.stderr for name in (f"{older.name}:2", "20200101", "20200102"))
    assert len(site.json("history")["damaged"]) == 3

    snapshot = newer.with_suffix(".snapshot.json.gz")
    snapshot.write_bytes(snapshot.read_bytes()[:30])
    assert f"{snapshot.name} is cut short" in site.run("history", "--snapshot", code=1).stderr


def test_a_run_that_was_stored_with_a_fast_clock_is_not_taken_for_the_last(switches):
    site, (older, newer) = two_runs(switches)
    older.rename(older.with_name("29990101-000000-0000000.jsonl"))
    assert site.json("history", "--run", "last")["runs"][0]["run"] == newer.stem


def test_every_time_is_the_state_host_s(switches):
    site = switches.site(on="n1")
    site.write("bin/date", "#!/bin/sh\necho 1000000000.5").chmod(0o755)
    site.env["PATH"] = f"{site.folder}/bin:{os.environ['PATH']}"
    assert site.apply()["time"].startswith("2001-09-09")
    assert site.json("history")["runs"][0]["run"].startswith("20010909-")
    assert b'"since":"2001-09-09' in (switches.state / "state.json").read_bytes()
    assert "at 2001-09-09" in site.json("freeze")["frozen"]


def test_a_timer_that_is_refused_again_and_again_leaves_one_record(switches):
    site = switches.site(on="n1")
    site.run("freeze")
    for _ in range(2):
        site.run("--yes", code=3)
    assert len(site.json("history")["runs"]) == 1
