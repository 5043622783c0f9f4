import urllib.error
import urllib.request

import pytest

from tests.support.watching import watching
from tests.support.webhook import NOTIFY


def test_a_waiting_move_has_its_age_job_user_and_end_and_nothing_is_written(simulated):
    simulated.split(0, 4)
    simulated.run("--yes", "--wait", "20m", "--allow", "max_change", code=4)
    before = {path: path.read_bytes() for path in simulated.folder.rglob("*") if path.is_file()}
    status = simulated.json("status")
    (move,) = status["moves"]
    assert (move["node"], move["to"], move["job"], move["user"]) == ("n1", "render", "1", "user1")
    assert move["age_s"] >= 1200 and move["ends"] > status["time"]
    assert (status["status"], status["groups"]["render"]["nodes"]) == ("waiting", 3)
    assert "batch → render  n1: job 1 of user1 ends by" in simulated.run("status").stdout
    assert before == {path: path.read_bytes() for path in before}


def test_a_loop_serves_the_page_and_only_reads(simulated):
    simulated.split(5, 0, notify=NOTIFY)
    with watching(simulated, "0.2s") as loop:
        loop.sees("batch", clear=lambda: mend(simulated))
        assert 'title="n1: busy"' in loop.get("/")
        for request, code in (("/state.json", 404), ("/", 501)):
            with pytest.raises(urllib.error.HTTPError, match=str(code)):
                urllib.request.urlopen(loop.url + request, b"" if code == 501 else None)


def mend(site):
    policy = site.folder / "policy.yaml"
    site.write("next.yaml", policy.read_text().replace('"batch": 5', '"batch": 4')).replace(policy)


def test_what_cannot_be_read_is_shown_as_that_and_fails_the_command(simulated):
    simulated.run("--yes")
    next(simulated.folder.rglob("state.json")).write_text("?")
    status = simulated.json("status", "--html", "page.html", code=1)
    assert status["groups"] == {} and "is damaged" in status["failed"][0]["reason"]
    assert "is damaged" in (simulated.folder / "page.html").read_text()


def test_history_lists_the_runs_since_a_time(simulated):
    simulated.split(3, 1)
    simulated.run("--yes")
    simulated.split(0, 4)
    simulated.run("--yes", "--wait", "2h", "--allow", "max_change")
    simulated.split(1, 3)
    simulated.run("--yes")
    counts = [len(simulated.json("history", "--since", s)["runs"]) for s in ("30m", "2020-01-01")]
    assert counts == [1, 3]
