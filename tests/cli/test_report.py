import csv
import io
import os
from collections import Counter
from datetime import datetime

import pytest

from tests.support.days import Days
from tests.support.site import Site

DAYS = int(os.environ.get("RECONCILE_REPORT_DAYS", "1"))
OUTAGE_H = 3


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    """The loop is down for some hours in the middle."""
    site = Site(tmp_path_factory.mktemp("site"))
    days = Days(site, DAYS + 1)
    days.watch(DAYS * 12)
    days.cluster.advance(OUTAGE_H * 3600)
    days.watch(DAYS * 12)
    period = "--since", days.start.isoformat(), "--until", days.cluster.time.isoformat()
    return site, days, period


def test_the_report_agrees_with_the_simulated_clusters_own_hours(lived):
    site, days, period = lived
    report = site.json("report", *period)
    found = {(name, None): each for name, each in report["groups"].items()}
    found |= {(each["borrower"], each["owner"]): each for each in report["loans"]}
    for key, seconds in (("node_hours", days.node_s), ("gpu_hours", days.gpu_s)):
        truth = Counter()
        for (group, owner), some in seconds.items():
            truth[group or "spare", None] += some / 3600
            if owner and group not in (owner, None):
                truth[group, owner] += some / 3600
        assert {pair: each[key] for pair, each in found.items()} == pytest.approx(truth, rel=1e-6)
    assert report["loans"] and report["moves"] > 10
    assert (report["observed_hours"], report["unobserved_hours"]) == (DAYS * 24, OUTAGE_H)
    assert [gap["unobserved_hours"] for gap in report["gaps"]] == [OUTAGE_H]
    # A job that ends between two runs counts until the second.
    busy = sum(each["states"]["busy"] for each in report["groups"].values())
    assert busy == pytest.approx(days.busy_s.total() / 3600, rel=0.05)


def test_every_format_shows_the_loans_and_the_time_that_was_not_observed(lived):
    site, days, period = lived
    text = site.run("report", *period, "--html", "report.html").stdout
    for view in (text, (site.folder / "report.html").read_text()):
        assert "3.0 not observed" in view and "lent to" in view.lower()
    *rows, last = csv.DictReader(io.StringIO(site.run("report", *period, "--format", "csv").stdout))
    assert sum(float(row["node_hours"]) for row in rows) == pytest.approx(
        DAYS * 24 * len(days.fleet)
    )
    assert (last["state"], float(last["unobserved_hours"])) == ("unobserved", OUTAGE_H)


def test_a_long_wait_is_observed_and_a_damaged_hour_is_not(simulated):
    simulated.inventory((simulated.folder / "hosts.ini").read_text().replace("=1h", "=3h"))
    simulated.split(0, 4)
    simulated.run("--yes", "--wait", "4h", "--allow", "max_change")
    report = simulated.json("report", "--since", "1d")
    assert report["observed_hours"] == pytest.approx(3, abs=0.01)
    assert report["unobserved_hours"] < 0.1
    assert report["groups"]["batch"]["states"]["draining"] == pytest.approx(3, abs=0.01)
    assert report["groups"]["render"]["node_hours"] == pytest.approx(9, abs=0.03)

    for month in simulated.folder.rglob("usage-*.jsonl"):
        month.write_bytes(month.read_bytes()[:-9])
    done = simulated.run("report", "--since", "1d")
    assert "is damaged" in done.stderr and "3.0 hours observed" not in done.stdout


@pytest.mark.parametrize("period", [("--since", "soon"), ("--since", "1d", "--until", "2d")])
def test_a_period_that_makes_no_sense_is_refused(simulated, period):
    assert "--since" in simulated.run("report", *period, code=2).stderr


def test_a_state_host_keeps_the_ledger_and_an_hour_that_cannot_be_stored_fails_no_run(switches):
    site = switches.site(on="n1,n2")
    site.env["PATH"] = f"{site.folder}/bin:{os.environ['PATH']}"
    (switches.state / "usage-2001-08.jsonl").mkdir(parents=True)
    for time in ("08-31T23:50", "09-01T00:10", "09-01T00:38", "09-01T01:05"):
        seconds = datetime.fromisoformat(f"2001-{time}Z").timestamp()
        site.write("bin/date", f"#!/bin/sh\necho {seconds}").chmod(0o755)
        assert site.apply()["status"] == "converged"
    report = site.json("report", "--since", "2001-09-01", "--until", "2001-09-01T01:00")
    assert (report["observed_hours"], report["groups"]["on"]["node_hours"]) == (1, 2)
