import json
import socket

import pytest

import reconciler
from tests.support.switches import Switches
from tests.support.webhook import NOTIFY, SECRET, Webhook


@pytest.fixture
def webhook(simulated, monkeypatch):
    simulated.split(5, 0, notify=NOTIFY)
    with Webhook() as server:
        simulated.env["HOOK"] = server.url
        monkeypatch.setenv("HOOK", server.url)
        yield server


def load(site):
    return reconciler.load_site(
        site.folder / site.env["RECONCILE_INVENTORY"], site.folder / "policy.yaml"
    )


def apply(site, **settings):
    with reconciler.connect(load(site)) as cluster:
        return cluster.apply(**settings)


@pytest.mark.parametrize("fault", [500, 302, "unset", "no URL"])
def test_what_could_not_be_posted_fails_no_run_and_arrives_later_in_order(
    simulated, webhook, fault, monkeypatch, caplog
):
    with monkeypatch.context() as broken:
        if isinstance(fault, int):
            webhook.code = fault
        else:
            broken.setenv("HOOK", "" if fault == "unset" else f"http://127.0.0.1:1/{SECRET} x")
        assert apply(simulated).status == "stuck"
        simulated.split(4, 0, notify=NOTIFY)
        assert apply(simulated).status == "converged"
    webhook.code = 200
    for _ in range(2):
        apply(simulated)
    assert webhook.naming("batch") == ["stuck", "cleared, was stuck"]
    stored = (path.read_bytes() for path in simulated.folder.rglob("*") if path.is_file())
    assert "HOOK" in caplog.text and SECRET not in caplog.text + repr(list(stored))


def test_a_run_ends_although_the_webhook_never_answers(simulated, webhook):
    webhook.answering.clear()
    done = simulated.run("--yes", "-v")
    assert "has not answered" in done.stderr and SECRET not in done.stdout + done.stderr
    apply(simulated)
    assert webhook.naming("batch") == ["stuck"]


def test_a_dry_run_posts_nothing_and_a_limited_run_clears_nothing(simulated, webhook):
    with reconciler.connect(load(simulated)) as cluster:
        cluster.preview()
    assert not webhook.texts
    apply(simulated)
    simulated.split(4, 0, notify=NOTIFY)
    apply(simulated, limit="n1")
    assert webhook.naming("batch") == ["stuck"]


def test_a_policy_that_would_orphan_nodes_is_posted_and_shown(simulated, webhook):
    simulated.split(4, 0, notify=NOTIFY)
    apply(simulated)
    policy = json.loads((simulated.folder / "policy.yaml").read_text())
    policy["groups"]["batch"]["partition"] = "other"
    simulated.policy(policy)
    assert [apply(simulated).status for _ in range(2)] == ["refused"] * 2
    with reconciler.connect(load(simulated)) as cluster:
        status = cluster.status()
    assert status.groups and "orphans" in [each.subject for each in status.alerts]
    simulated.split(4, 0, notify=NOTIFY)
    apply(simulated)
    assert webhook.naming("orphans") == ["refused", "cleared, was refused"]


def test_a_loop_posts_once_that_its_state_cannot_be_read(tmp_path, monkeypatch):
    switches = Switches(tmp_path)
    site = switches.site(on="n1")
    site.policy(json.loads((site.folder / "policy.yaml").read_text()) | {"notify": NOTIFY})
    with Webhook() as webhook:
        monkeypatch.setenv("HOOK", webhook.url)
        with reconciler.connect(load(site)) as cluster:
            cluster.apply()
            state = (switches.state / "state.json").read_bytes()
            (switches.state / "state.json").write_text("?")
            assert [cluster.apply().status for _ in range(3)] == ["failed"] * 3
            (switches.state / "state.json").write_bytes(state)
            cluster.apply()
    assert webhook.naming("the run") == ["failed", "cleared, was failed"]


def test_a_run_ends_although_the_webhook_never_shakes_hands_and_keeps_its_message(tmp_path):
    switches = Switches(tmp_path)
    site = switches.site(on="n1", add="exit 1")
    site.policy(json.loads((site.folder / "policy.yaml").read_text()) | {"notify": NOTIFY})
    assert "HOOK is not set" in site.run("doctor").stdout
    # As a plugin might, which leaves ssl unpatched.
    site.env["PYTHONPATH"] = str(site.write("early/sitecustomize.py", "import ssl").parent)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        site.env["HOOK"] = f"https://127.0.0.1:{silent.getsockname()[1]}/{SECRET}"
        assert "can't be reached in time" in site.run("--yes", code=1).stderr
    assert "failed: n1" in (switches.state / "outbox").read_text()
