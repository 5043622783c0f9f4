"""Views of the status and of usage: their size, and other people's text in them."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from reconciler.model.alerts import Alert, News
from reconciler.model.overview import GroupStatus, Loan, MoveStatus, Overview
from reconciler.model.snapshot import NodeState, Stuck
from reconciler.model.usage import Interval, Usage, Use
from reconciler.report.news import render_news
from reconciler.report.pages import status_page, usage_page
from reconciler.report.screen import Screen
from reconciler.report.status import render
from reconciler.report.stuck import stuck_lines
from reconciler.report.usage import render_usage

NOW = datetime(2027, 1, 4, 12, tzinfo=UTC)
ODD = """=1+1"><script>x</script><!channel> @here ``` <https://a|b> & \x1b[2J\n*b*"""


def overview(size, groups, word=""):
    group = GroupStatus("slurm", size, size, 0.5, 7, 60, 3600, {"busy": size, "held": 1})
    names = [f"{word}g{i}" for i in range(groups)]
    nodes = [
        NodeState(f"{word}n{i}", "held", names[i % groups], reason=word, block=f"{word}{i % 9}")
        for i in range(size)
    ]
    return Overview(
        NOW,
        "stuck",
        word,
        alerts=tuple(Alert("stuck", n.name, f"{word}{n.name} " * 9, NOW) for n in nodes[::7]),
        groups=dict.fromkeys(names, group),
        loans=tuple(Loan(names[0], name, (nodes[0].name,), NOW) for name in names),
        moves=tuple(
            MoveStatus(n.name, n.group, None, "waiting", "split", word, 60, f"job 1 of {n.name}")
            for n in nodes[::3]
        ),
        nodes=tuple(nodes),
        schedule=word,
    )


def usage(word):
    hour = Interval(NOW, 1, 1, 0, {word: {"busy": 1}})
    return Usage(
        NOW, NOW + timedelta(hours=1), 1, 0, 0, (Use(word, f"@{word}", "busy", 1, 0),), (), (hour,)
    )


@pytest.mark.parametrize(
    "screen", [Screen(), Screen(width=80, height=24), Screen(width=50, height=40)]
)
@pytest.mark.parametrize("groups", [3, 200])
def test_ten_thousand_nodes_fit_one_screen_with_something_of_each_section(screen, groups):
    lines = render(overview(10_000, groups), "text", screen=screen).splitlines()
    assert len(lines) < max(screen.height, 24)
    assert not screen.width or max(map(len, lines)) <= screen.width
    assert {"stuck", "waiting", "lent", "g0", "…"} <= {line.partition(" ")[0] for line in lines}


def test_other_peoples_text_adds_no_tag_or_attribute_to_a_page():
    def shape(page):
        found, parser = [], HTMLParser()
        parser.handle_starttag = lambda tag, attributes: found.append((tag, *dict(attributes)))
        parser.feed(page)
        return found

    for draw in (
        lambda w: status_page(overview(5, 2, w), usage(w)),
        lambda w: usage_page(usage(w)),
    ):
        assert shape(draw(ODD)) == shape(draw("x")) and "&lt;script&gt;" in draw(ODD)
        assert not re.search(r"<script|src=|href=\"http|\x1b", draw(ODD))


def test_other_peoples_text_is_no_formula_in_the_csv():
    _, row, _ = csv.reader(io.StringIO(render_usage(usage(ODD), "csv")))
    assert row[2].startswith("'=1+1") and row[3].startswith("'@=") and len(row) == 8


def test_other_peoples_text_is_no_markup_or_mention_in_a_message():
    alerts = overview(5000, 2, ODD).alerts
    text = render_news(News(alerts, alerts), ODD, NOW)
    _, code, after = text.split("```")
    assert not after and not re.search(r"[<>`\x1b]|@here", code) and "&lt;!channel&gt;" in code
    assert len(text) < 4000


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_other_peoples_text_gives_a_terminal_no_order(format):
    assert "\x1b" not in render(overview(5, 2, ODD), format) + render_usage(usage(ODD), format)


def test_lines_that_differ_only_in_a_job_id_are_one():
    stuck = [Stuck(str(job), f"Job {job} of a can't start.") for job in (7, 8, 9, 12)]
    lines = stuck_lines([*stuck, Stuck("13", "Job 13 of b can't start.")])
    assert lines == ["Job [7-9,12] of a can't start.", "Job 13 of b can't start."]
