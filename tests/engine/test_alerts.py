"""When something is news, on the simulated cluster's clock."""

from reconciler.model.snapshot import Job
from tests.support.engine import Rig

NOTIFY = {"webhook_env": "HOOK"}


def cycles(rig, minutes, every=5, **request):
    """Each minute at which there was news, with its kind and subject."""
    told = []
    for minute in range(0, minutes, every):
        seen = []
        rig.apply(seen=seen.append, **request)
        news = seen[0].news
        told += [(minute, each.kind, each.subject) for each in news.raised]
        told += [(minute, "cleared", each.subject) for each in news.cleared]
        rig.world.advance(every * 60)
    return told


def test_what_is_stuck_is_news_after_half_an_hour_and_not_at_all_if_it_passes_sooner():
    rig = Rig("a", "a", split={"a": 2}, notify=NOTIFY)
    rig.world.hold("n1", "bad DIMM")
    assert cycles(rig, 25) == []
    rig.world.release("n1")
    assert cycles(rig, 10) == []
    rig.world.hold("n1", "bad DIMM")
    assert cycles(rig, 120) == [(30, "stuck", "a")]


def test_a_move_that_fails_at_every_try_is_news_once_and_clears_when_it_works():
    rig = Rig("a", split={"render": 1}, notify=NOTIFY)
    rig.world.faults.failing.add(("add", "n1"))
    assert [each for each in cycles(rig, 60) if each[2] == "n1"] == [(0, "failed", "n1")]
    rig.world.faults.failing.clear()
    assert [each[1] for each in cycles(rig, 30) if each[2] == "n1"] == ["cleared"]


def test_what_cannot_be_seen_during_an_outage_has_not_cleared():
    pools = {"main": {"share": "100%", "algorithm": "deadline"}}
    rig = Rig("a", "render", pools=pools, notify=NOTIFY | {"stuck_after": "0s"})
    rig.world.submit(Job("7", "a", "pending", gpus=8), 60)
    assert cycles(rig, 10) == [(0, "stuck", "7")]
    rig.world.faults.unreadable.add("a")
    assert [each for each in cycles(rig, 10) if each[1] != "stuck"] == [(0, "failed", "the run")]
    rig.world.faults.unreadable.clear()
    assert [each for each in cycles(rig, 10) if each[2] in ("7", "the run")] == [
        (0, "cleared", "the run")
    ]


def test_what_was_stuck_before_notify_was_added_is_news_then():
    rig = Rig("a", split={"a": 2})
    assert cycles(rig, 60) == []
    rig.edit(split={"a": 2}, notify=NOTIFY)
    assert cycles(rig, 10) == [(0, "stuck", "a")]
