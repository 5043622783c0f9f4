import json
from dataclasses import replace
from datetime import UTC, datetime
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reconciler.model.plan import GroupPlan, Move, Plan, Refusal
from reconciler.model.run import Outcome, Run
from reconciler.model.snapshot import NodeState, Problem, Stuck
from reconciler.report.plan import render, render_outcomes, render_proposal
from reconciler.report.screen import Screen
from reconciler.report.words import folded, markdown, printable

NOW = datetime(2027, 1, 4, tzinfo=UTC)
FORMATS = ["text", "json", "markdown"]
HOSTILE = "\x1b[2J\r|<img src=x> [a](http://example.com) @all `$(id)` **b**\n# c\u202e"
PLAN = Plan(
    NOW,
    {"batch": GroupPlan("slurm", 412, 380), "render": GroupPlan("systemd", 88, 120, 1940)},
    moves=tuple(
        Move(f"n{n}", "batch", "render", "split", "main: 24%", busy=n > 128, drains=True)
        for n in range(101, 133)
    ),
    sidelined=tuple(NodeState(n, "held", reason="bad DIMM") for n in ("n007", "n311")),
)


def everything(count, text):
    """A run with `count` of each thing that a plan can hold, each with its own words."""
    moves = [Move(f"n{n * 2}", f"g{n % 50}", f"g{n % 7}", "demand", text(n)) for n in range(count)]
    plan = Plan(
        NOW,
        {f"g{n}": GroupPlan("slurm", n, 2 * n, regions={text(n): 1}) for n in range(50)},
        moves=tuple(moves),
        deferred=tuple(moves),
        sidelined=tuple(NodeState(text(n), "held", reason=text(n)) for n in range(count)),
        refusals=(Refusal("freeze", text(0)),),
        problems=tuple(Problem(text(n)) for n in range(count)),
        notes=tuple(text(n) for n in range(count)),
        schedule=text(0),
        stuck=tuple(Stuck(text(n), text(n)) for n in range(count)),
    )
    return Run(
        plan, True, {move.node: Outcome("failed", move.reason) for move in moves}, (text(0),)
    )


def html(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text)


def test_a_dry_run_shows_the_groups_then_folded_moves_then_that_nothing_changed():
    assert render(Run(PLAN), "text").split("\n") == [
        "GROUP   DRIVER   NOW  TARGET  WAITING",
        "batch   slurm    412     380        0",
        "render  systemd   88     120    1,940",
        "",
        "batch → render   n[101-128]   28 idle                  main: 24%",
        "batch → render   n[129-132]    4 busy, drained first   main: 24%",
        "held             n[007,311]    2                       bad DIMM",
        "",
        "32 moves. Nothing was changed (dry run).",
    ]


def test_a_proposal_does_not_say_that_nothing_was_changed():
    assert render_proposal(PLAN).endswith("bad DIMM\n\n32 moves.")


def test_after_an_apply_failures_come_first_and_say_why():
    outcomes = {move.node: Outcome("done") for move in PLAN.moves}
    outcomes |= {"n131": Outcome("waiting", "job 7 runs"), "n132": Outcome("failed", "no unit")}
    lines = [
        line.split()
        for line in render_outcomes(Run(PLAN, True, outcomes), PLAN).split("\n")
        if line
    ]
    assert [line[:2] for line in lines[:3]] == [
        ["failed", "n132"],
        ["waiting", "n131"],
        ["done", "n[101-130]"],
    ]
    assert lines[0][-2:] == ["no", "unit"]
    assert " ".join(lines[3]).startswith("30 done, 1 failed, 1 waiting.")


def test_json_has_each_move_with_its_ends_and_its_outcome():
    plan = replace(PLAN, moves=(Move("n1", "batch", None, "idle", "idle for 1 h"),))
    document = json.loads(render(Run(plan, True, {"n1": Outcome("waiting", "busy")}), "json"))
    (move,) = document["moves"]
    assert (document["version"], document["status"], document["deferred"]) == (1, "waiting", [])
    assert (move["node"], move["from"], move["to"]) == ("n1", "batch", None)
    assert move["outcome"] == {"state": "waiting", "detail": "busy"}


def test_a_node_that_becomes_spare_shows_in_the_table():
    plan = replace(PLAN, moves=(Move("n1", "batch", None, "idle", "idle"),), spare=3)
    assert ["spare", "2", "3"] in [line.split() for line in render(Run(plan), "text").split("\n")]


def test_the_nodes_that_are_spare_now_are_not_swayed_by_deferred_moves_or_retirements():
    retired, deferred = (
        Move("n1", "batch", None, "retire", ""),
        Move("n2", "batch", None, "split", ""),
    )
    plan = replace(
        PLAN, moves=(retired,), deferred=(deferred, replace(deferred, node="n3")), spare=3
    )
    assert ["spare", "1", "3"] in [line.split() for line in render(Run(plan), "text").split("\n")]


def test_only_a_guard_that_can_be_lifted_suggests_allow():
    def shown(guard):
        return render(Run(Plan(NOW, {}, refusals=(Refusal(guard, "No."),))), "text")

    assert "--allow max_change" in shown("max_change")
    assert shown("lock") == "refused: No.\n\nNothing was changed."


def test_a_refusal_that_comes_during_the_apply_is_told_after_it_and_no_other():
    proposed = replace(PLAN, refusals=(Refusal("max_unknown", "Too many.", ("other",)),))
    ended = replace(PLAN, refusals=(*proposed.refusals, Refusal("freeze", "It is frozen.")))
    shown = render_outcomes(Run(ended, True, {"n101": Outcome("waiting")}), proposed)
    assert "refused: It is frozen." in shown and "Too many" not in shown


def test_the_cause_of_an_unknown_node_is_told_once():
    unknown = NodeState("n2", "unknown", reason="its host key has changed")
    plan = replace(PLAN, sidelined=(unknown,), problems=(Problem(f"n2: {unknown.reason}"),))
    assert render(Run(plan), "text").count(unknown.reason) == 1


@pytest.mark.parametrize("applied", [False, True])
def test_what_is_stuck_is_folded_by_its_reason_and_counted_in_the_last_line(applied):
    stuck = tuple(Stuck(name, "paused by nobody") for name in ("n1", "n2"))
    shown = render(Run(replace(PLAN, moves=(), stuck=stuck), applied), "text")
    assert shown.endswith("""stuck: n[1-2]: paused by nobody

No moves, 2 stuck. Nothing was changed. 1,940 tasks are waiting. See: reconcile explain JOB""")


def test_what_gets_stuck_during_the_apply_is_told_after_it():
    ended = replace(PLAN, stuck=(Stuck("n101", "paused by nobody"),))
    shown = render_outcomes(Run(ended, True, {"n102": Outcome("done")}), PLAN)
    assert shown.endswith("stuck: n101: paused by nobody\n\n1 done, 1 stuck.")


def test_the_last_line_counts_the_work_that_waits_for_a_full_fleet_and_a_note_changes_nothing():
    shown = render(Run(replace(PLAN, moves=(), notes=("for your information",))), "text")
    assert shown.endswith(
        "No moves. The fleet matches the policy. 1,940 tasks are waiting. "
        "See: reconcile explain JOB"
    )


@pytest.mark.parametrize("evict", [False, True])
def test_work_is_said_to_be_requeued_only_where_it_is(evict):
    move = Move("n1", "batch", "render", "demand", "", busy=True, drains=True, evict=evict)
    assert ("requeued" in render(Run(replace(PLAN, moves=(move,))), "text")) == evict


def test_a_plan_with_a_problem_never_says_that_the_fleet_matches():
    quiet = replace(PLAN, moves=())
    assert "matches the policy" in render(Run(quiet), "text")
    assert "matches" not in render(Run(replace(quiet, problems=(Problem("down"),))), "text")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_nodes_that_could_not_be_read_are_not_said_to_match(format):
    unknown = tuple(NodeState(name, "unknown", reason="no route") for name in ("n1", "n2"))
    shown = render(Run(replace(PLAN, moves=(), sidelined=unknown)), format)
    assert "2 nodes could not be read" in shown and "fleet matches" not in shown


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_names_the_schedule_and_says_when_the_cluster_is_simulated(format):
    shown = render(Run(replace(PLAN, simulated=True, schedule="night")), format)
    assert "night" in shown
    assert '"simulated": true' in shown or "is simulated" in shown


def test_colour_is_there_only_when_asked_for():
    assert "\x1b[" in render(Run(PLAN), "text", screen=Screen(color=True))
    assert "\x1b" not in render(Run(PLAN), "text")


def test_the_text_is_as_long_for_ten_thousand_nodes_as_for_one_thousand():
    small, large = (render(everything(n, "job {}".format), "text") for n in (1_000, 10_000))
    assert len(small.split("\n")) == len(large.split("\n")) < 100
    assert max(map(len, large.split("\n"))) < 160
    assert "more nodes" in large


def test_markdown_fits_a_comment_however_long_the_reasons_are():
    shown = render(everything(2_000, lambda n: f"{n}" + "<" * 2_000), "markdown")
    assert len(shown.encode()) < 65_536


def test_other_peoples_text_cannot_steer_the_terminal():
    shown = render(everything(3, lambda n: HOSTILE), "text")
    assert shown.replace("\n", "").isprintable()
    assert "\\x1b[2J" in shown


def test_other_peoples_text_makes_no_markup_link_or_mention():
    source = render(everything(3, lambda n: HOSTILE), "markdown")
    assert not any(tag in html(source) for tag in ("<img", "<a ", "<h1", "<strong>b"))
    assert "@" not in source


@given(st.text("a1 \\`*_~<>&|![]()#@:./-$;=\n", min_size=1, max_size=12))
def test_a_table_cell_shows_exactly_its_text(text):
    cell = (
        html(f"| h |\n| - |\n| x {markdown(text)} x |").partition("<td>")[2].partition("</td>")[0]
    )
    assert unescape(cell.replace("<code>", "").replace("</code>", "")) == f"x {printable(text)} x"


def test_a_long_list_of_names_is_cut_between_names():
    assert folded([f"n{n}" for n in range(100, 200, 2)], 18) == "n[100,102,104,…]"


@pytest.mark.parametrize("width", [40, 100])
def test_on_a_terminal_long_reasons_wrap_between_words(width):
    words = "the node-health check found a bad DIMM " * 5
    plan = replace(PLAN, sidelined=(NodeState("n9", "held", reason=words),), notes=(words,))
    wrapped = render(Run(plan), "text", screen=Screen(width=width))
    assert wrapped.split() == render(Run(plan), "text").split()
    assert all(len(line) <= width for line in wrapped.splitlines() if "DIMM" in line)
    assert words.strip() in render(Run(plan), "text")


def test_a_reason_that_is_too_long_is_cut_between_words():
    plan = replace(PLAN, sidelined=(NodeState("n9", "held", reason="an " + "overheating " * 50),))
    assert " overheating…" in render(Run(plan), "text")
