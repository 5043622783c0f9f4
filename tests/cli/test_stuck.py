import socket
import urllib.request

import pytest

from tests.support.plugins import balancer
from tests.support.waiting import until


@pytest.fixture
def stuck(simulated):
    """The policy wants more nodes in `render` than the fleet has."""
    simulated.split(0, 4)
    simulated.run("--yes", "--wait", "2h", "--allow", "max_change")
    simulated.split(0, 5)
    return simulated


def test_what_is_stuck_shows_in_every_format_and_fails_a_check_or_a_wait(stuck):
    text = stuck.run("--check", code=4).stdout
    assert "\nstuck: " in text and text.endswith("No moves, 1 stuck. Nothing was changed.\n")
    assert "- **Stuck:** " in stuck.run("--dry-run", "--format", "markdown").stdout
    result = stuck.apply("--wait", "1h", code=4)
    assert result["status"] == "stuck"
    assert stuck.json("history")["runs"][0]["stuck"] == result["stuck"]
    assert result["stuck"][0]["reason"] in stuck.run("history", "--run", "last").stdout
    assert result["stuck"][0]["reason"][:40] in stuck.run("history").stdout


def test_a_loop_tells_and_records_once_that_something_is_stuck_and_counts_it(stuck):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def page():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
            return dict(line.rsplit(" ", 1) for line in answer.read().decode().splitlines())

    log = stuck.folder / "log"
    flags = ["--yes", "--watch", "0.05s", "--metrics", port]
    with log.open("w") as file, stuck.start(*flags, stdout=file) as loop:
        try:
            until(log.read_text)
            until(lambda: float(page().get('reconcile_cycles_total{status="stuck"}', 0)) > 2)
            assert page()["reconcile_stuck"] == "1.0"
        finally:
            loop.terminate()
    assert log.read_text().count("stuck: ") == 1
    assert [run["status"] for run in stuck.json("history")["runs"]] == ["stuck", "converged"]


@pytest.mark.parametrize(("logged", "code"), [("KeyError: 'farm'", 1), ("no farm", 4)])
def test_a_plugin_that_answers_nothing_while_jobs_wait_is_stuck(simulated, logged, code):
    plugin = balancer(simulated, f"ClientUtils.LogText({logged!r})\nreturn targets()")
    simulated.split(4, 0, pools={"main": {"share": "100%", "algorithm": {"plugin": str(plugin)}}})
    hosts = simulated.folder / "hosts.ini"
    hosts.write_text(f"{hosts.read_text()}simulated_queue=render 23x1h\n")
    result = simulated.json("--check", code=code)
    (stuck,) = result["stuck"]
    assert stuck["subject"] == "main" and "with 23 " in stuck["reason"]
    assert [logged in each["message"] for each in result["problems"]] == [True] * (code == 1)
    assert not result["moves"]
