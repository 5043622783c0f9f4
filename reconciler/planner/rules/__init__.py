"""Every rule. `explain` gives their reasons in this order."""

from reconciler.planner.rules.bars import Bars
from reconciler.planner.rules.bounds import Bounds
from reconciler.planner.rules.budgets import Budgets
from reconciler.planner.rules.gang import Gang
from reconciler.planner.rules.last_node import LastNode
from reconciler.planner.rules.least_choice import LeastChoice
from reconciler.planner.rules.licences import Licences
from reconciler.planner.rules.min_stay import MinStay
from reconciler.planner.rules.ownership import Ownership
from reconciler.planner.rules.required_nodes import RequiredNodes
from reconciler.planner.rules.reservations import Reservations
from reconciler.planner.rules.rule import Rule
from reconciler.planner.rules.scale import Scaled
from reconciler.planner.rules.scarce_hardware import ScarceHardware
from reconciler.planner.rules.services import Services
from reconciler.planner.rules.steps import Steps

RULES: tuple[Rule, ...] = (
    Bounds(),
    Scaled(),
    Budgets(),
    Licences(),
    Ownership(),
    Reservations(),
    Bars(),
    Services(),
    MinStay(),
    Steps(),
    Gang(),
    ScarceHardware(),
    LeastChoice(),
    LastNode(),
    RequiredNodes(),
)
