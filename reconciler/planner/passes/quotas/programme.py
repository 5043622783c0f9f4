"""A linear programme with whole-number variables, and objectives in order of rank."""

from collections.abc import Mapping, Sequence
from math import inf

import highspy

from reconciler.model.errors import FailedError

Row = dict[int, float]

ROUNDING = 1e-6
# A limit on branching, not on time, so that the same input gives the same plan.
_OPTIONS = {"output_flag": False, "threads": 1, "mip_max_nodes": 100, "mip_rel_gap": 0.0}


class Programme:
    def __init__(self) -> None:
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, value in _OPTIONS.items():
            self._highs.setOptionValue(option, value)
        self._costs: list[float] = []
        self.whole: list[int] = []
        self.is_proven = True
        """Every search has ended with the best answer, and not at the limit."""

    def variable(self, cost: float, low: float, high: float) -> int:
        self.whole.append(len(self._costs))
        return self.slack(cost, low, high)

    def slack(self, cost: float, low: float = 0, high: float = inf) -> int:
        """A variable that need not be a whole number."""
        self._costs.append(cost)
        self._highs.addCol(0, low, high, 0, [], [])
        return len(self._costs) - 1

    def require(self, row: Mapping[int, float], low: float, high: float) -> None:
        self._highs.addRow(low, high, len(row), list(row), list(row.values()))

    def is_whole(self, values: Sequence[float]) -> bool:
        return all(abs(values[at] - round(values[at])) < ROUNDING for at in self.whole)

    def minimise(self, first: Sequence[Sequence[int]], *, whole: bool) -> list[float]:
        """Keeps the sum of each set of variables in `first` lowest, and then the cost."""
        highs, rows = self._highs, self._highs.getNumRow()
        kind = highspy.HighsVarType.kInteger if whole else highspy.HighsVarType.kContinuous
        highs.changeColsIntegrality(len(self.whole), self.whole, [kind] * len(self.whole))  # type: ignore[arg-type]
        # Without it, each objective's run goes on from the answer to the one before.
        highs.setOptionValue("presolve", "choose" if whole else "off")
        values: list[float] = []
        for slacks in filter(None, first):
            row = dict.fromkeys(slacks, 1.0)
            costs = [row.get(at, 0) for at in range(len(self._costs))]
            values = self._run(costs, values if whole else [])
            self.require(row, -inf, sum(values[at] for at in slacks) + ROUNDING / 1000)
        values = self._run(self._costs, values if whole else [])
        added = list(range(rows, highs.getNumRow()))
        highs.deleteRows(len(added), added)
        return values

    def _run(self, costs: list[float], start: list[float]) -> list[float]:
        highs = self._highs
        highs.changeColsCost(len(costs), list(range(len(costs))), costs)
        if start:
            # A search that ends at its limit then still has an answer.
            known = highspy.HighsSolution()
            known.col_value = start
            highs.setSolution(known)
        highs.run()
        solution, status = highs.getSolution(), highs.getModelStatus()
        if not solution.value_valid or status == highspy.HighsModelStatus.kInfeasible:
            raise FailedError(f"The solver found no assignment: {status.name}.")
        self.is_proven &= status == highspy.HighsModelStatus.kOptimal
        return list(solution.col_value)
