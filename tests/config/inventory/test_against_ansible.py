"""Generated inventories, read by us and by Ansible. Many share one call, since it is slow."""

import json
import os
import re
from random import Random

import pytest
import yaml

from reconciler.config.inventory import load_inventory
from tests.support.inventories import ansible

SEEDS = range(int(os.environ.get("INVENTORY_SEEDS", "1")))
ENTRIES = [
    *("{}a", "{}b", "{}1", "{}2:2222", "{}b:23", "{}.example.org", "{}[1:3]", "{}[08:11]"),
    *("{}[a:c]", "{}[:2]", "{}[1:9:4]", "{}-[y:B].x", "{}[1:2]-[a:b]", "{}[001:005:2]:2200"),
]
INI_VALUES = [
    *("false", "False", "007", "000000", "1.10", "12", "-3", "1e3", "0x1f", "1_000", "None", ""),
    *("10.0.0.1", "a=b", "'two words'", '"[1, 2]"', "\"{'k': 'v'}\"", "\"'5'\"", "1,2", "yes"),
    *('"{{ other }}"', "'a#b'", "a\\ b", "x'y z'\"w\"", "é", "2027-01-02", "7 # why", "b'x'"),
]
YAML_VALUES = [
    *("yes", "No", "010", "1.10", "18:00", "~", "'007'", "[1, a]", "{k: {1: v}}", "text", "1e3"),
    *("2027-01-02", '"{{ other }}"', "!unsafe '{{ no }}'", "0x1f", "1_000", "!!str 5", "''"),
]


class Generator:
    """One family of groups and hosts, whose names all start with `prefix`."""

    def __init__(self, random, prefix):
        self.random, self.prefix = random, prefix
        self.groups = [f"{prefix}_{letter}" for letter in random.sample("abcdefgh", 6)]

    def some(self, choices, most=3):
        return self.random.sample(choices, self.random.randint(0, min(most, len(choices))))

    def entries(self):
        return [entry.format(self.prefix + "n") for entry in self.some(ENTRIES)]

    def children(self, group):
        return self.some(self.groups[self.groups.index(group) + 1 :], 2)

    def settings(self, values, sign, priority=False):
        found = [f"{name}{sign}{self.random.choice(values)}" for name in self.some(list("uvwx"))]
        if priority and self.random.random() < 0.3:
            found.append(f"ansible_group_priority{sign}{self.random.randint(0, 3)}")
        return found

    def host_lines(self):
        return [" ".join([entry, *self.settings(INI_VALUES, "=")]) for entry in self.entries()]

    def ini(self):
        sections = [["[all]", *self.host_lines()], ["[all:vars]", *self.settings(["1", "2"], "=")]]
        for group in self.groups:
            sections += [
                [f"[{group}]  # hosts", "; a comment", *self.host_lines()],
                [f"[{group}:children]", *self.children(group)],
                [f"[{group}:vars]", *self.settings(INI_VALUES, " = ", priority=True)],
            ]
        self.random.shuffle(sections)
        return "\n".join(line for section in [self.host_lines(), *sections] for line in section)

    def flow(self, priority=False):
        return "{" + ", ".join(self.settings(YAML_VALUES, ": ", priority)) + "}"

    def yaml(self, groups, indent=""):
        text = ""
        for group in groups:
            text += f"{indent}{group}:\n{indent}  vars: {self.flow(True)}\n{indent}  hosts:\n"
            text += "".join(f"{indent}    {entry}: {self.flow()}\n" for entry in self.entries())
            text += f"{indent}  children:\n{self.yaml(self.children(group), indent + '    ')}"
        return text

    def json(self):
        text = re.sub(r"!unsafe |2027-01-02", "", self.yaml(self.groups[:3]))
        return json.dumps(yaml.safe_load(text))

    def write(self, site, folder):
        kind = self.random.choice(["ini", "ini", "", "yml", "json"])
        text = self.json() if kind == "json" else self.ini()
        site.write(
            f"{folder}/{self.prefix}.{kind}".rstrip("."),
            self.yaml(self.groups[:3]) if kind == "yml" else text,
        )
        hosts = [f"{self.prefix}n{end}" for end in ("a", "b", "1", "2", ".example.org")]
        for place, names in (("group_vars", self.groups), ("host_vars", hosts)):
            for name in self.some(names):
                endings = [".yml", ".yaml", "/2.yml", "/10.yaml", "/z/deep", "/a.txt", "/.b.yml"]
                for ending in self.some(endings):
                    site.write(f"{folder}/{place}/{name}{ending}", self.flow())


def generate(site, random):
    for number in range(40):
        generator = Generator(random, f"s{number:02}")
        for folder in ["one", "two"][: 1 + number % 2]:
            generator.write(site, folder)
    for folder in ("one", "two"):
        site.write(f"{folder}/group_vars/all.yml", f"u: {folder}")
        site.write(f"{folder}/README.md", "Not an inventory.")
    site.write("two/group_vars/ungrouped.yml", "w: loose")
    return ["-i", "one", "-i", "two"]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_listing_is_ansibles(site, seed):
    sources = generate(site, Random(seed))
    ours = json.loads(site.run("inventory", "--list", *sources).stdout)
    theirs = json.loads(ansible(site, "ansible-inventory", "--list", *sources))
    assert len(theirs["_meta"]["hostvars"]) > 500
    for host, variables in theirs["_meta"]["hostvars"].items():
        assert json.dumps(ours["_meta"]["hostvars"][host]) == json.dumps(variables), host
    assert ours == theirs


def random_pattern(random, inventory):
    prefix = f"s{random.randrange(40):02}"
    groups = [name for name in inventory.scopes.tree.groups if name.startswith(prefix)]
    hosts = [name for name in inventory.hosts if name.startswith(prefix)]

    def term():
        group = random.choice(groups)
        subscripts = ["[0]", "[-1]", "[1:2]", "[2:]", "[0-1]"] if inventory.select(group) else [""]
        return random.choice(["", "", "&", "!"]) + random.choice(
            [
                *(group, random.choice(hosts or groups), "all", "*", "ungrouped", "all[3:40]"),
                *(f"{prefix}*", f"{prefix}n?", f"{prefix}_[a-c]*", "*.example.org"),
                *(f"~{prefix}n(a|b)", f"~{prefix}_[a-d]$", r"~.*\d\d$", f"{prefix}n*[1:4]"),
                *(group + subscript for subscript in subscripts),
            ]
        )

    return random.choice([":", ",", ", "]).join(term() for _ in range(random.randint(1, 4)))


@pytest.mark.parametrize("seed", SEEDS)
def test_patterns_match_the_hosts_that_ansibles_do(site, seed):
    random = Random(seed)
    sources = generate(site, random)
    inventory = load_inventory([site.folder / "one", site.folder / "two"])
    patterns = [random_pattern(random, inventory) for _ in range(200)]
    site.write("plays.yml", json.dumps([{"hosts": pattern, "name": "-"} for pattern in patterns]))
    plays = ansible(site, "ansible-playbook", "--list-hosts", *sources, "plays.yml")
    for pattern, play in zip(patterns, plays.split("play #")[1:], strict=True):
        assert sorted(inventory.select(pattern)) == sorted(play.split("):\n")[-1].split()), pattern
