"""The search: the defaults, each setting alone, CMA-ES, and then the fewest changes."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate
from math import inf

import numpy as np
from cmaes import CMAwM

from reconciler.model.tuning import Outcome
from reconciler.simulation.tuning.settings import Choice, Settings
from reconciler.simulation.tuning.trials import Trial, Trials

NEGLIGIBLE = 0.03
"""A change is dropped if the objective is within this of the best without it."""
_STRIDE = 2
"""How many values away a setting is first tried."""
_GENERATIONS = 12
_FEWEST_IN_A_GENERATION = 8

Step = tuple[int, int]
"""A setting, and the place of its new value."""


class Search:
    """Batches depend only on the seed and on earlier batches, so the cores change no result."""

    def __init__(
        self,
        settings: Settings,
        trials: Trials,
        objective: str,
        present: Outcome,
        is_allowed: Callable[[Outcome], bool],
    ) -> None:
        self._settings, self._trials, self._objective = settings, trials, objective
        self._is_allowed = is_allowed
        self._until = inf
        self._text = cache(settings.text)
        self._outcomes: dict[str, Outcome | None] = {self._text(settings.present): present}
        """None for a policy that is invalid, not allowed, or far worse than the best."""
        self.best, self.outcome = settings.present, present
        self.out_of_time = False

    @property
    def tried(self) -> int:
        return len(self._outcomes) - 1

    def explore(self, most: int, seed: int, until: float) -> None:
        self._until = until
        self._try_defaults()
        self._probe(most)
        self._evolve(most, seed)

    def simplify(self, until: float) -> None:
        """Takes back the changes that gain next to nothing."""
        self._until, present = until, self._settings.present
        tolerable = self.outcome.cost(self._objective) * (1 + NEGLIGIBLE)
        while True:
            start = self.best
            steps = [(n, was) for n, was in enumerate(present) if start[n] != was]
            chain = self._together(start, steps, tolerable)
            kept = [
                each
                for each, cost in zip(chain, self._costs(chain), strict=True)
                if cost <= tolerable
            ]
            if not kept:
                return
            self._adopt(kept[-1])

    def _try_defaults(self) -> None:
        """Poor settings hide what mending another would gain, and make every replay slow."""
        free = self._settings.free
        but_shares = tuple(each.present if each.whole else each.usual for each in free)
        self._improve([but_shares, tuple(each.usual for each in free)])

    def _probe(self, most: int) -> None:
        start, free = self.best, self._settings.free
        steps = [(n, each.usual) for n, each in enumerate(free)]
        for stride in (_STRIDE, -_STRIDE):
            steps += (
                (n, min(max(start[n] + stride, 0), len(each.values) - 1))
                for n, each in enumerate(free)
            )
        steps = [(n, at) for n, at in dict.fromkeys(steps) if at != start[n]][: most // 2]
        better = self.outcome.cost(self._objective) * (1 - NEGLIGIBLE)
        self._improve(self._together(start, steps, better)[: max(most - self.tried, 1)])

    def _evolve(self, most: int, seed: int) -> None:
        bounds = np.array([(0, len(each.values) - 1) for each in self._settings.free], dtype=float)
        size = max(_FEWEST_IN_A_GENERATION, most // _GENERATIONS)
        strategy = CMAwM(
            mean=np.array(self.best, dtype=float),
            sigma=1.0,
            bounds=bounds,
            steps=np.ones(len(bounds)),
            seed=seed,
            population_size=size,
        )
        # A small space runs out of new choices, so the generations are counted too.
        for _ in range(2 * most // size):
            if (
                self.tried + size > most
                or self.out_of_time
                or not self.outcome.cost(self._objective)
            ):
                return
            asked = [strategy.ask() for _ in range(size)]
            costs = self._improve([tuple(map(round, rounded)) for rounded, _ in asked])
            strategy.tell([(exact, cost) for (_, exact), cost in zip(asked, costs, strict=True)])

    def _together(self, start: Choice, steps: Sequence[Step], most_cost: float) -> list[Choice]:
        """Of the steps that are good enough alone: the best, the best two, and so on."""
        costs = self._costs([_taking(start, step) for step in steps])
        best: dict[int, int] = {}
        for cost, (setting, at) in sorted(zip(costs, steps, strict=True)):
            if cost <= most_cost:
                best.setdefault(setting, at)
        return list(accumulate(best.items(), _taking, initial=start))[1:]

    def _improve(self, choices: Sequence[Choice]) -> list[float]:
        costs = self._costs(choices)
        for cost, choice in zip(costs, choices, strict=True):
            if cost < self.outcome.cost(self._objective):
                self._adopt(choice)
        return costs

    def _adopt(self, choice: Choice) -> None:
        self.best, self.outcome = choice, self._outcome_of(choice)

    def _outcome_of(self, choice: Choice) -> Outcome:
        outcome = self._outcomes[self._text(choice)]
        assert outcome is not None
        return outcome

    def _costs(self, choices: Iterable[Choice]) -> list[float]:
        texts = list(map(self._text, choices))
        new = [text for text in dict.fromkeys(texts) if text not in self._outcomes]
        # Long queues make the slowest replays, so hopeless ones are given up early.
        most_s = self.outcome.queued_s * (1.5 if self._objective == "wait" else 4) + 1
        found = self._trials.run([Trial(text, most_wait_s=most_s) for text in new], self._until)
        for text, each in zip(new, found, strict=True):
            if each is not None:
                outcome = each if isinstance(each, Outcome) else None
                self._outcomes[text] = outcome if outcome and self._is_allowed(outcome) else None
        self.out_of_time |= None in found
        outcomes = map(self._outcomes.get, texts)
        return [each.cost(self._objective) if each else inf for each in outcomes]


def _taking(choice: Choice, step: Step) -> Choice:
    setting, at = step
    return (*choice[:setting], at, *choice[setting + 1 :])
