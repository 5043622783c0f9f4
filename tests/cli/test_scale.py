"""`scale` with a command, through the real command. The lab has Prometheus."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.config.policy.lint import lint
from reconciler.drivers.prometheus import selectors
from reconciler.drivers.scale import read_values, scale_probes
from reconciler.model.scale import Scale
from reconciler.model.specs import DemandCommand
from tests.support.policies import Policies, mistake
from tests.support.services import Recorder, template

WORKER = "driver: systemd, unit: w, stop_is_safe: true"


def test_it_grows_at_once_remembers_its_cooldown_and_plans_offline(site):
    site.inventory("head\n[compute]\nn[1:3]\n[all:vars]\nansible_connection=local")
    flag = f"{site.folder}/{{{{ node.name }}}}"
    ci = {"check": f"test -e {flag}", "add": f"touch {flag}", "remove": f"rm {flag}"}
    scale = {"host": "head", "command": f"cat {site.folder}/value", "per_node": 4}
    site.policy(
        {
            "version": 1,
            "nodes": "compute",
            "groups": {"ci": {"driver": "command", "stop_is_safe": True, "scale": scale, **ci}},
            "pools": {"main": {"share": "100%", "algorithm": "deadline"}},
            "state": {"host": "head", "path": str(site.folder / "state")},
        }
    )
    site.write("value", "9\n")
    assert len(site.apply()["moves"]) == 3
    site.write("value", "2\n")
    assert not site.apply()["moves"]
    stored = (site.folder / "state/state.json").read_bytes()
    snapshot = json.loads(site.run("snapshot").stdout)
    assert snapshot["scales"][0]["lows"] == json.loads(stored)["lows"]["ci"]
    snapshot["time"] = (datetime.now(UTC) + timedelta(minutes=6)).isoformat()
    plan = site.plan("--snapshot", site.write("later.json", json.dumps(snapshot)))
    assert (len(plan["moves"]), plan["groups"]["ci"]["wanted"]) == (2, 1)
    site.write("value", "NaN\n")
    assert not site.apply(code=1)["moves"]
    assert "lows" not in json.loads((site.folder / "state/state.json").read_bytes())


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("echo ' 12 '", 12),
        ("echo 1.5e3; echo warning >&2", 1500),
        ("echo 0", 0),
        ("true", "printed nothing"),
        ("echo 1; echo 2", 'printed "1 2"'),
        ("echo 1,000", 'printed "1,000"'),
        ("echo -1", "the value is -1"),
        ("echo 1e999", "the value is inf"),
        ("echo 3; exit 1", "exit 1"),
        ("cat /no/such/queue | wc -l", "wrote to stderr"),
    ],
)
def test_only_one_number_of_zero_or_more_is_an_answer(command, outcome):
    scales = {"ci": Scale(DemandCommand("head", template(command)))}
    probes = list(scale_probes(scales).values())
    value = read_values(scales, dict(zip(probes, Recorder(["head"]).run(probes), strict=True)))[
        "ci"
    ]
    if isinstance(outcome, str):
        assert outcome in value.message and value.unread_demand == ("ci",)
    else:
        assert value == outcome


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        ("prometheus: 'http://prom'", 'give "prometheus" and "query"'),
        ("prometheus: 'http://prom', query: up, host: head", 'give "prometheus" and "query"'),
        ("host: head, command: x, max_age: 1m", 'give "prometheus" and "query"'),
        ("host: head, command: x, per_node: 0", "per_node"),
        ("prometheus: 'u:hunter2@prom', query: up", "must be the server's URL"),
        ("prometheus: 'http://u:hunter2/x@prom', query: up", "must be the server's URL"),
        ("prometheus: 'http://prom?token=hunter2', query: up", "must be the server's URL"),
        ("prometheus: 'file:///etc', query: up", "must be the server's URL"),
    ],
)
def test_a_mistake_is_named_and_shows_no_password(tmp_path, scale, cause):
    said = mistake(Policies(tmp_path).group, f"{WORKER}, scale: {{{scale}}}")
    assert cause in said and "hunter2" not in said


def test_validate_notes_a_scale_that_no_pool_serves_and_servers_taken_for_desks(tmp_path):
    ci = f"{{{WORKER}, intermittent: true, scale: {{host: head, command: x}}}}"
    policy = Policies(tmp_path).load(
        groups=f"{{batch: {{driver: slurm, controller: head}}, ci: {ci}}}",
        pools="{main: {share: 100%, algorithm: static, split: {batch: rest}}}",
    )
    unserved, shared = lint(policy)
    assert "no split or pool" in unserved and "shares nodes with batch" in shared


@pytest.mark.parametrize(
    ("query", "read"),
    [
        ("sum(ci_jobs)", ["ci_jobs"]),
        ('sum by (a, b) (rate(x:y{q="}, z"}[5m] offset 1h)) * 1e3', ['x:y{q="}, z"}']),
        ("a / on (job) group_left (v) b > bool 0 or vector(0) # c", ["a", "b"]),
        ('label_replace({job="x"}, "d", "$1", "s", "(.*)") unless order', ['{job="x"}', "order"]),
        ("max_over_time(sum(info)without(a)[10m:1m])", ["info"]),
    ],
)
def test_the_series_that_a_query_reads_are_found(query, read):
    assert selectors(query) == read
