"""Hosts and groups, as the sources declare them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from reconciler.config.inventory.ranges import MAX_HOSTS, expand_entry
from reconciler.config.inventory.values import Variable, Variables
from reconciler.model.errors import InputError, Mistake

MAX_MEMBERSHIPS = 2_000_000
MAX_DEPTH = 100
TOO_DEEP = f"groups may nest {MAX_DEPTH} deep at most."
_PRIORITY = "ansible_group_priority"


@dataclass(slots=True, eq=False)
class Group:
    name: str
    hosts: dict[str, None] = field(default_factory=dict)
    children: dict["Group", tuple[str, int | None]] = field(default_factory=dict)
    """Each with the file and line that made it a child."""
    parents: list["Group"] = field(default_factory=list)
    vars: Variables = field(default_factory=dict)
    priority: int = 1
    depth: int = 0

    def set(self, variables: Variables) -> None:
        self.vars |= variables
        if priority := self.vars.pop(_PRIORITY, None):
            try:
                self.priority = int(priority.value)
            except (TypeError, ValueError, OverflowError):
                raise priority.error(f"{_PRIORITY} must be a whole number.") from None

    def adopt(self, child: "Group", source: str, line: int | None) -> None:
        if child not in self.children:
            self.children[child] = source, line
            child.parents.append(self)

    def members(self) -> list[str]:
        """Its own hosts, then those of its descendants, level by level."""
        family = _reach([self], "children")
        return list({name: None for group in family for name in group.hosts})


class Tree:
    def __init__(self) -> None:
        self.groups: dict[str, Group] = {}
        self.hosts: dict[str, Variables] = {}
        """Each host's own variables. The hosts of a range share theirs, so replace, don't edit."""
        self.memberships: dict[str, tuple[Group, ...]] = {}
        self.files: dict[str, str] = {}
        """The source that first named each host."""
        self.lines: dict[str, int | None] = {}
        self.warnings: list[str] = []
        self._mentions = 0
        self.all = self.group("all")
        self.all.adopt(self.group("ungrouped"), "", None)

    def group(self, name: str) -> Group:
        if name not in self.groups:
            self.groups[name] = Group(name)
        return self.groups[name]

    def add_entry(
        self, group: Group, entry: str, variables: Variables, source: str, line: int | None
    ) -> None:
        """Raises ValueError for a bad entry, and InputError once the inventory is too large."""
        names, port = expand_entry(entry)
        if port:
            # As in Ansible, a port after the name counts only where the host first appears.
            fresh = [name for name in names if name not in self.hosts]
            setting = {"ansible_port": Variable(port, None, source, line)}
            self.add_hosts(group, fresh, setting, source, line)
        self.add_hosts(group, names, variables, source, line)

    def add_hosts(
        self, group: Group, names: list[str], variables: Variables, source: str, line: int | None
    ) -> None:
        for name in names:
            if name not in self.hosts:
                self.hosts[name], self.memberships[name] = variables, (group,)
                self.files[name], self.lines[name] = source, line
            else:
                if variables:
                    self.hosts[name] = self.hosts[name] | variables
                if name not in group.hosts:
                    self.memberships[name] += (group,)
            group.hosts[name] = None
        self._mentions += len(names)
        if self._mentions > MAX_MEMBERSHIPS or len(self.hosts) > MAX_HOSTS:
            limits = f"{MAX_HOSTS:,} hosts and {MAX_MEMBERSHIPS:,} mentions of them"
            raise InputError(Mistake(source, line, f"an inventory is limited to {limits}."))

    def finish(self) -> None:
        """Put every group under `all`, and the hosts with no group in `ungrouped`."""
        for group in self.groups.values():
            if not group.parents and group is not self.all:
                self.all.adopt(group, "", None)
        self._measure_depths()
        ungrouped = self.groups["ungrouped"]
        implied = {self.all, ungrouped}
        for name in (*ungrouped.hosts, *self.all.hosts):
            groups = self.memberships[name]
            if implied.issuperset(groups):
                ungrouped.hosts[name], self.memberships[name] = None, (ungrouped,)
            else:
                ungrouped.hosts.pop(name, None)
                self.memberships[name] = tuple(g for g in groups if g is not ungrouped)

    def lineage(self, groups: Iterable[Group]) -> list[Group]:
        """These groups and their ancestors, those whose variables win coming last."""
        family = _reach([self.all, *groups], "parents")
        return sorted(family, key=lambda group: (group.depth, group.priority, group.name))

    def _measure_depths(self) -> None:
        waiting = {group: len(group.parents) for group in self.groups.values()}
        ready = [group for group, parents in waiting.items() if not parents]
        for group in ready:
            for child, where in group.children.items():
                child.depth = max(child.depth, group.depth + 1)
                if child.depth > MAX_DEPTH:
                    raise InputError(Mistake(*where, TOO_DEEP))
                waiting[child] -= 1
                if not waiting[child]:
                    ready.append(child)
        if stuck := {group: None for group, parents in waiting.items() if parents}:
            raise _loop_among(stuck)


def _reach(start: list[Group], direction: str) -> list[Group]:
    found = list(dict.fromkeys(start))
    seen = set(found)
    for group in found:
        fresh = [other for other in getattr(group, direction) if other not in seen]
        seen.update(fresh)
        found += fresh
    return found


def _loop_among(stuck: dict[Group, None]) -> InputError:
    group, parent_of = next(iter(stuck)), dict[Group, Group]()
    while group not in parent_of:
        parent_of[group] = next(parent for parent in group.parents if parent in stuck)
        group = parent_of[group]
    # An edge from `all` may be implied, and then it has no place to point at.
    if not parent_of[group].children[group][0]:
        group = parent_of[group]
    parent = parent_of[group]
    message = f'"{group.name}" can\'t be a child of "{parent.name}", which it contains.'
    return InputError(Mistake(*parent.children[group], message))
