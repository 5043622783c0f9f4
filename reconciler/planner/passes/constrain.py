"""The rules' limits and bans, which bind every later pass."""

from reconciler.planner.rules import RULES
from reconciler.planner.state import State
from reconciler.planner.state.nodeset import NONE


def apply_rules(state: State) -> None:
    origin = state.nodes.origin
    for rule in RULES:
        state.assignment.impose(rule.limits(state))
        for ban in rule.bans(state):
            for place in origin if ban.places is None else ban.places:
                staying = origin[place] if ban.places is None else NONE
                state.assignment.bar(ban.reason, ban.nodes & ~staying, place)
