"""The example rules and dashboard, checked by Prometheus's own tool against a real loop."""

import json
import re
import subprocess

from tests.lab.base import sh
from tests.support.days import HOSTS, POLICY
from tests.support.site import ROOT, Site
from tests.support.watching import watching

EXAMPLES = ROOT / "examples/monitoring"


def test_every_alert_has_a_test_and_passes_it():
    sh("promtool", "test", "rules", EXAMPLES / "alerts.test.yml")
    alerts = re.findall(r"alert: (\w+)", (EXAMPLES / "alerts.yml").read_text())
    assert set(alerts) == set(
        re.findall(r"alertname: (\w+)", (EXAMPLES / "alerts.test.yml").read_text())
    )


def test_the_rules_and_the_dashboard_ask_only_for_metrics_that_a_loop_serves(tmp_path):
    site = Site(tmp_path)
    site.inventory(HOSTS)
    site.policy(POLICY)
    with watching(site, "1s") as loop:
        loop.cycles(1)
        served = loop.get("/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=served, text=True, check=True)
    panels = json.loads((EXAMPLES / "grafana.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    rules = [{"record": f"q{at}", "expr": query} for at, query in enumerate(queries)]
    file = site.write("rules.json", json.dumps({"groups": [{"name": "panels", "rules": rules}]}))
    sh("promtool", "check", "rules", file)
    asked = re.findall(r"reconcile_\w+", " ".join(queries) + (EXAMPLES / "alerts.yml").read_text())
    assert set(asked) <= set(re.findall(r"reconcile_\w+", served))
