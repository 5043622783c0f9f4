"""An algorithm plugin inside its process: loading it, and checking what it answers."""

from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any

from reconciler.documents.faults import unknown
from reconciler.model.algorithm import Counts, PoolView
from reconciler.model.specs import PluginRef
from reconciler.plugins.description import Description
from reconciler.plugins.loading import ALGORITHMS, load, required, schema_of, summary_of
from reconciler.plugins.wire import Guest, Line, MisconductError


class AlgorithmGuest(Guest):
    _decide: Callable[[PoolView, Mapping[str, Any]], object]

    def __init__(self, reference: PluginRef, line: Line) -> None:
        super().__init__(reference, line)
        path = reference.path
        if path and (path.is_dir() or path.with_suffix(".param").is_file()):
            from reconciler.plugins.deadline.balancer import Balancer

            balancer = Balancer(path if path.is_dir() else path.parent)
            self._decide, self.description = balancer.decide, balancer.description
        else:
            plugin = load(reference, ALGORITHMS)
            self._decide = required(plugin, "decide")
            self.description = Description("native", summary_of(plugin), schema_of(plugin))

    def decide(self, pool: PoolView, options: Mapping[str, Any]) -> Counts:
        groups, regions = set(pool.groups), set(pool.regions)
        answer = self._decide(pool, options)
        if not isinstance(answer, Mapping):
            raise MisconductError(f"returned {type(answer).__name__}, not a count for each group.")
        counts: dict[str, int | Mapping[str, int]] = {}
        for group, count in answer.items():
            name = _known("group", group, groups)
            if isinstance(count, Mapping):
                counts[name] = {
                    _known("region", region, regions): _whole(name, number)
                    for region, number in count.items()
                }
            else:
                counts[name] = _whole(name, count)
        return counts


def _known(kind: str, name: object, choices: Collection[str]) -> str:
    if name not in choices:
        raise MisconductError(f"named the {unknown(kind, str(name), sorted(choices))}")
    return str(name)


def _whole(group: str, count: Any) -> int:
    if isinstance(count, bool) or not isinstance(count, Real) or count < 0 or count % 1 != 0:
        raise MisconductError(f'gave "{group}" {count!r} nodes: not a whole number from 0 up.')
    return int(float(count))
