"""`reconcile simulate` and the demo, through the real command."""

import json
import re

import pytest

from tests.support.site import ROOT

DEMO_POLICY = (ROOT / "policies/demo.yaml").read_text()
SAMPLE = ROOT / "reconciler/simulation/demo/sample.swf"
MARKUP = "</script><b>*x*</b>"
TRACE = f"""\
JobID|User|Partition|Submit|ElapsedRaw|NCPUS
1|ann|batch|2027-01-04T09:00:00|600|64
2|{MARKUP}|render|2027-01-04T09:00:30|600|320
3|bob|elsewhere|2027-01-04T09:00:40|600|1
"""


@pytest.fixture
def demo(site):
    site.inventory((ROOT / "inventories/demo.ini").read_text())
    site.policy(DEMO_POLICY, "demo.yaml")
    site.write("jobs.txt", TRACE)
    return site


def test_the_demo_shows_demand_and_drains_and_then_stays_converged(demo):
    shown = demo.plan()
    assert not (demo.folder / ".simulated").exists()
    assert {move["cause"] for move in shown["moves"]} == {"demand", "split"}
    assert any(move["busy"] for move in shown["moves"])
    assert demo.apply("--wait", "1h")["status"] == "converged"
    assert demo.json("--check")["groups"]["render"]["waiting"] == 0


def test_policies_stand_beside_the_references_on_the_same_jobs(demo):
    demo.write("slow.yaml", DEMO_POLICY + "guards: {per_hour: 1}\n")
    outcome = demo.json("simulate", "-p", "demo.yaml", "-p", "slow.yaml", "--trace", "jobs.txt")
    results = outcome["results"]
    assert list(results) == ["demo", "slow", "current", "fixed", "threshold", "merged"]
    assert {result["jobs"] for result in results.values()} == {2}
    assert results["slow"]["mean_wait_s"] > results["demo"]["mean_wait_s"] > 0
    assert (results["merged"]["mean_wait_s"], results["merged"]["moves"]) == (0, 0)
    assert results["demo"]["groups"]["render"]["moves"] == results["demo"]["moves"] > 0
    assert outcome["skipped"] == {
        'whose partition "elsewhere" is no group (see --map and --scavenger)': 1
    }


def test_the_same_seed_gives_the_same_result(demo):
    demo.policy(DEMO_POLICY + "placement: {algorithm: random}\n")
    # Among like nodes, which one is chosen would show in no figure.
    unlike = "".join(f"n{i} reconcile_cpus={32 * (1 + i % 3)}\n" for i in range(1, 13))
    demo.inventory(f"head\n[cpu]\n{unlike}[gpu]\ng[1:2] reconcile_cpus=32\n")
    demo.write("day.swf", "\n".join(SAMPLE.read_text().splitlines()[:250]))

    def results(seed, hashing):
        demo.env["PYTHONHASHSEED"] = hashing
        return demo.json("simulate", "--trace", "day.swf", "--seed", seed)["results"]

    first = results(1, "1")
    assert first == results(1, "2") != results(2, "1")


def test_on_the_shipped_sample_the_demo_policy_beats_the_fixed_split(demo):
    results = demo.json("simulate", "--trace", "sample")["results"]
    assert results["demo"]["mean_wait_s"] < results["fixed"]["mean_wait_s"] / 2


def test_names_stay_text_and_the_report_needs_no_network(demo):
    demo.policy(DEMO_POLICY, "<i>mine.yaml")
    shown = demo.run("simulate", "--trace", "jobs.txt", "--format", "markdown", "--html", "r.html")
    page = (demo.folder / "r.html").read_text()
    assert "<b>" not in shown.stdout and "<i>" not in shown.stdout
    assert MARKUP not in page and "<i>mine" not in page and "&lt;/script&gt;&lt;b&gt;" in page
    assert "default-src 'none'" in page and "<script src" not in page
    figures = re.findall(r'<script type="application/json">(.*?)</script>', page)
    names = [{line["name"] for line in json.loads(figure)["data"]} for figure in figures]
    lines = {"&lt;i&gt;mine", "current", "fixed", "threshold", "merged"}
    assert names == [lines, lines, {"batch", "debug", "render"}]


def test_hardware_that_the_inventory_lacks_is_named_or_taken_from_a_snapshot(demo):
    demo.inventory("head\n[cpu]\nn[1:9]\n[gpu]\ng[1:2]\n")
    assert "11 nodes have no reconcile_cpus" in demo.run("simulate", "--trace", "jobs.txt").stdout
    names = [*(f"n{i}" for i in range(1, 10)), "g1", "g2"]
    nodes = [{"name": name, "state": "idle", "cpus": 8} for name in names]
    demo.write(
        "now.json", json.dumps({"version": 1, "time": "2027-01-04T10:00:00Z", "nodes": nodes})
    )
    outcome = demo.json("simulate", "--trace", "jobs.txt", "--snapshot", "now.json")
    assert "too large for the nodes that may join render" in outcome["skipped"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--load", "0"], "--load must be"),
        (["--map", "x=rendr"], 'Did you mean "render"?'),
        (["--timezone", "Mars/Olympus"], "is no time zone"),
        (["--html", "nowhere/r.html"], "--html"),
        (["-p", "demo.yaml", "-p", "demo.yaml"], "Give each policy once"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_replayed(demo, arguments, cause):
    assert cause in demo.run("simulate", "--trace", "jobs.txt", *arguments, code=2).stderr


def test_power_is_in_a_saved_plan_explain_status_and_a_backtest(site):
    site.inventory("head\n[compute]\nn[1:2]\n[all:vars]\nansible_connection=simulated\n")
    site.policy(
        {
            "version": 1,
            "nodes": "compute",
            "groups": {"batch": {"driver": "slurm", "controller": "head", "min": 0}},
            "pools": {"main": {"share": "100%", "algorithm": "deadline"}},
            "power": {"method": "commands", "on": "up", "status": "ask", "off_after": "0s"},
        }
    )
    assert "spare: power off" in site.run("--dry-run", "--out", "plan.json").stdout
    site.apply("--plan", "plan.json")
    assert "n1 stays off" in site.run("explain", "n1").stdout
    assert re.search(r"\boff\b", site.run("status").stdout)
    header = TRACE.splitlines()[0]
    jobs = [f"{at}|ann|batch|2027-01-04T{at}:00:00|7200|32" for at in (10, 11)]
    site.write("jobs.txt", "\n".join([header, *jobs]))
    result = site.json("simulate", "--trace", "jobs.txt", "--boot-time", "10m")["results"]["policy"]
    saving = result["power"]
    assert (saving["off_node_s"], saving["boots"], saving["added_wait_s"]) == (3600, 1, 300)


def test_an_entry_added_to_the_simulated_queue_is_submitted_once_with_new_ids(demo):
    def waiting():
        jobs = demo.json("snapshot")["jobs"]
        return sorted(int(job["id"]) for job in jobs if job["user"] == "late")

    demo.apply()
    hosts = demo.folder / "hosts.ini"
    hosts.write_text(hosts.read_text().replace("8x3h ann", "8x3h ann, debug 2x1d late"))
    demo.apply()
    assert waiting() == [31, 32]
