"""The settings that a search may change, and the values that each may take."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from math import inf

from reconciler.documents.yaml_edit import with_value
from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.frozen import frozen
from reconciler.model.policy import Amount, Group, Guards, Loans, Policy
from reconciler.model.tuning import Change
from reconciler.schema.tree import Written, parse_tree

Path = tuple[str, ...]
Choice = tuple[int, ...]
"""For each setting, the place of its value."""

_STAYS = {0: "0s", 120: "2m", 300: "5m", 900: "15m", 1800: "30m", 3600: "1h", 14400: "4h"}
_PARTS_OF_A_GROUP = (0, 0.02, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5)
_STEPS_IN_A_WHOLE = 10


@frozen
class Setting:
    path: Path
    values: Sequence[tuple[float, str]]
    """Ascending, each as a number and as it is written."""
    present: int
    usual: int
    """The nearest to its default, or for a share to an equal one."""
    whole: Path = ()
    """Shares of one whole have the same."""
    most: float = inf
    """What those shares may add up to."""

    @property
    def key(self) -> str:
        return ".".join(self.path)

    def kept(self) -> "Setting":
        return replace(self, values=[self.values[self.present]], present=0, usual=0)


class Settings:
    """A group with no jobs in the trace keeps all that it has, since its needs are unknown."""

    def __init__(
        self, text: str, policy: Policy, at_work: Collection[str], keep: Collection[str]
    ) -> None:
        self._text, self._policy, self._at_work, self._keep = text, policy, at_work, keep
        self._tree = parse_tree(text, policy.source, [])
        stay_s = policy.guards.min_stay or 0
        found = [self._ladder(("guards", "min_stay"), stay_s, Guards().min_stay or 0, _STAYS)]
        for name, group in policy.groups.items():
            found += (each if name in at_work else each.kept() for each in self._of_group(group))
        found += self._of_pools()
        keys = [each.key for each in found]
        for pattern in keep:
            if not any(_matches(key, pattern) for key in keys):
                message = (
                    f'"{pattern}" matches no setting that is tuned.{did_you_mean(pattern, keys)}'
                )
                raise InputError(Mistake("--keep", None, message))
        found = [each.kept() if self._is_kept(each.path) else each for each in found]
        self.free = [each for each in found if len(each.values) > 1]
        self.present: Choice = tuple(each.present for each in self.free)
        self._written = {each.path: each.values[each.present][1] for each in found}

    def changes(self, choice: Choice) -> list[Change]:
        return [
            Change(".".join(path), self._written[path], value)
            for path, value in self._values(choice).items()
            if value != self._written[path]
        ]

    def text(self, choice: Choice) -> str:
        """The policy with those values. What shared an anchor with a changed one keeps its own."""
        text, tree, source = self._text, self._tree, self._policy.source
        wanted = self._written | self._values(choice)
        # An anchor comes before its aliases, so the second round only ever edits those.
        for path, value in [*wanted.items()] * 2:
            if (_find(tree, path) or self._written[path]) != value:
                text = with_value(text, source, path, value)
                tree = parse_tree(text, source, [])
        return text

    def _values(self, choice: Choice) -> dict[Path, str]:
        chosen = [(each, each.values[at]) for each, at in zip(self.free, choice, strict=True)]
        totals: dict[Path, float] = defaultdict(float)
        for each, (number, _) in chosen:
            totals[each.whole] += number
        values = {each.path: text for each, (_, text) in chosen}
        given: dict[Path, float] = defaultdict(float)
        for each, (number, text) in chosen:
            if each.whole and totals[each.whole] > each.most + 1e-9:
                # Rounding the running total keeps the sum exact.
                before = given[each.whole]
                given[each.whole] += number * int(each.most) / totals[each.whole]
                part = round(given[each.whole]) - round(before)
                values[each.path] = f"{part}%" if text.endswith("%") else str(part)
        return values

    def _is_kept(self, path: Path) -> bool:
        return any(_matches(".".join(path), pattern) for pattern in self._keep)

    def _ladder(
        self, path: Path, present: float, usual: float, options: Mapping[int, str]
    ) -> Setting:
        written = _find(self._tree, path) or options.get(int(present)) or f"{present:g}"
        values = sorted(
            [(present, written), *(each for each in options.items() if each[0] != present)]
        )
        numbers = [number for number, _ in values]
        nearest = min(numbers, key=lambda number: abs(number - usual))
        return Setting(path, values, numbers.index(present), numbers.index(nearest))

    def _of_group(self, group: Group) -> Iterator[Setting]:
        at, size = ("groups", group.name), len(group.nodes)
        most = size if group.max is None else group.max
        counts = {1, 2, *(round(part * size) for part in _PARTS_OF_A_GROUP)}
        sizes = {count: str(count) for count in counts if count <= most}
        # An empty partition refuses jobs, which no replay shows.
        floor = min(group.min, group.driver.default_min)
        floors = {count: text for count, text in sizes.items() if count >= floor}
        is_by_pattern = isinstance(_node(self._tree, (*at, "min")), dict)
        path = (*at, "min", "all") if is_by_pattern else (*at, "min")
        yield self._ladder(path, group.min, floor, floors)
        for bound in (bound for bound in group.bounds if bound.min):
            halves = {bound.min * n // 2 for n in (0, 1, 3, 4)} & set(range(len(bound.nodes) + 1))
            yield self._ladder(
                (*at, "min", bound.pattern), bound.min, 0, {n: str(n) for n in halves}
            )
        pools = self._policy.pools.values()
        spare = group.headroom or Amount("count")
        percents = {part: f"{part}%" for part in (0, 5, 10, 25, 50, 100)}
        counted = {count: text for count, text in sizes.items() if count <= max(size / 4, 1)}
        headroom = self._ladder(
            (*at, "headroom"),
            float(spare.value),
            0,
            percents if spare.unit == "percent" else counted,
        )
        follows_demand = any(p.follows_demand and group.name in p.groups for p in pools)
        yield headroom if follows_demand else headroom.kept()
        if group.idle_timeout_s is not None:
            waits = {seconds: text for seconds, text in _STAYS.items() if seconds}
            yield self._ladder((*at, "idle_timeout"), group.idle_timeout_s, max(waits), waits)
        if group.owns:
            lent, quarters = group.loans.max, range(0, 101, 25)
            whole = 100 if lent.unit == "percent" else len(group.owns)
            sign = "%" if lent.unit == "percent" else ""
            parts = {whole * each // 100: f"{whole * each // 100}{sign}" for each in quarters}
            yield self._ladder((*at, "loans", "max"), float(lent.value), whole, parts)
            yield self._ladder(
                (*at, "loans", "after"), group.loans.after_s, Loans().after_s, _STAYS
            )

    def _of_pools(self) -> Iterator[Setting]:
        shares: dict[frozenset[str], dict[Path, Amount]] = defaultdict(dict)
        idle: set[Path] = set()
        for name, pool in self._policy.pools.items():
            at = ("pools", name)
            shares[pool.nodes][*at, "share"] = pool.share
            split: dict[Path, Amount] = {
                (*at, "split", group): part for group, part in pool.split.items()
            }
            idle |= {path for path in split if path[-1] not in self._at_work}
            if not (idle.isdisjoint(split) and any(each in self._at_work for each in pool.groups)):
                idle.add((*at, "share"))
            size = None if pool.share.unit == "rest" else int(pool.share.of(len(pool.nodes)))
            yield from self._of_whole(split, idle, size)
            if isinstance(lease_s := pool.options.get("lease"), float):
                yield self._ladder((*at, "options", "lease"), lease_s, 0, _STAYS)
        for nodes, parts in shares.items():
            yield from self._of_whole(parts, idle, len(nodes))

    def _of_whole(
        self, parts: Mapping[Path, Amount], idle: Collection[Path], size: int | None
    ) -> Iterator[Setting]:
        """Parts in the unit of the first. `size` is the whole in nodes, where that is known."""
        free = {p: a for p, a in parts.items() if not (p in idle or self._is_kept(p))}
        unit = next((each.unit for each in free.values() if each.unit != "rest"), None)
        tuned = {path: float(each.value) for path, each in free.items() if each.unit == unit}
        others = [each for path, each in parts.items() if path not in free or each.unit != "rest"]
        whole, sign = (100, "%") if unit == "percent" else (size or 0, "")
        most = sum(tuned.values())
        if size and all(each.unit != "rest" for each in others):
            most += max(0, whole - float(sum(each.of(size) for each in others) * whole / size))
        steps = {
            int(most * step / _STEPS_IN_A_WHOLE + 1e-9) for step in range(_STEPS_IN_A_WHOLE + 1)
        }
        for path, amount in parts.items():
            options = {count: f"{count}{sign}" for count in steps if path in tuned}
            setting = self._ladder(path, float(amount.value), most / max(len(free), 1), options)
            yield replace(setting, whole=next(iter(parts)), most=most)


def _matches(key: str, pattern: str) -> bool:
    return fnmatchcase(key, pattern) or fnmatchcase(key, f"{pattern}.*")


def _node(tree: Written, path: Path) -> object:
    for name in path:
        if not isinstance(tree.value, dict) or name not in tree.value:
            return None
        tree = tree.value[name]
    return tree.value


def _find(tree: Written, path: Path) -> str | None:
    return value if isinstance(value := _node(tree, path), str) else None
