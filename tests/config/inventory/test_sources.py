import json
import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.config.inventory import load_inventory
from reconciler.config.inventory.listing import dump_listing
from reconciler.model.errors import InputError
from tests.support.inventories import complaint, load
from tests.support.site import Site

INI = "[compute]\nn[1:2] reconcile_cpus=8 note='a b'\n[all:children]\ncompute\n[all:vars]\nx=[1]\n"
YAML = """\
all:
  vars: &shared {x: [1], y: !unsafe '{{ z }}'}
  children:
    compute:
      hosts:
        n[1:2]: {<<: *shared, reconcile_cpus: 8}
"""
JSON = '{"compute": {"hosts": {"n[1:2]": {"reconcile_cpus": 8}}}}'
LISTING = json.dumps(
    {
        "compute": ["n1", "n2"],
        "_meta": {"hostvars": {name: {"reconcile_cpus": 8} for name in ("n1", "n2")}},
    }
)
ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


def cpus(inventory):
    return {name: node.cpus for name, node in inventory.fleet(inventory.select("compute")).items()}


def script(site, text):
    path = site.write("dynamic", f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("name", ["hosts", "hosts.ini", "hosts.yml"])
@pytest.mark.parametrize("text", [INI, YAML, JSON, LISTING], ids=["ini", "yaml", "json", "listing"])
def test_every_format_loads_as_windows_saves_it(site, name, text):
    path = site.write(name, ("\ufeff" + text.replace("\n", "\r\n")).encode())
    path.chmod(0o755)
    assert cpus(load_inventory([path])) == {"n1": 8, "n2": 8}


def test_a_script_without_meta_is_asked_about_each_host(site):
    path = script(
        site,
        """[ "$1" = --list ] && echo '{"compute": {"hosts": ["1", "2"]}}' """
        """|| echo "{\\"reconcile_cpus\\": $2}" """,
    )
    assert cpus(load_inventory([path])) == {"1": 1, "2": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo '{}'; echo no token >&2; exit 3", "failed with exit 3"),
        ("echo hello", "not valid JSON"),
        ("""echo '{"a": {"hosts": "n1"}}'""", "a.hosts must be a JSON list"),
        ("yes", "printed more than 64 MiB"),
    ],
)
def test_a_failed_script_is_never_an_empty_inventory(site, text, message):
    assert message in complaint(site, load_inventory, [script(site, text)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a]\nn[1-3]", 'hosts:2: Ansible\'s ranges take a colon: write "n[1:3]"'),
        ("n[1:999999999]", "the limit is 200,000"),
        ("n[1:999]-[1:999]", "the limit is 200,000"),
        ("n[9:1]", "ends before it begins"),
        ("n[01:100]", "as many digits"),
        ("n[1:3", "don't pair up"),
        ("n1 x='a", "a quote is not closed"),
        ("n1 n2", "one host a line"),
        ("[a]\nreconcile_hold=true", "be under [a:vars]"),
        ("[a:child]", 'Did you mean "children"?'),
        ("[a b]", "no spaces"),
        ("[compute]\n[comptue:vars]", "hosts:2: there is no section [comptue] or"),
        ("[a:children]\nb\n[b:children]\na", "which it contains"),
        ("[a:children]\nall", 'hosts:2: "all" can\'t be a child'),
        ("".join(f"[g{n}:children]\ng{n + 1}\n" for n in range(200)) + "[g200]", "100 deep"),
        ("n\x1b[2J", "printable"),
        ("all:\n  host:\n    n1:", 'hosts:2: unknown key "host" in group "all". Did you mean'),
        ("all:\n  hosts:\n  - n1", "hosts:2: all.hosts must be lines"),
        ("# old Mac\rall:\r  hosts: [n1]", "hosts:3: all.hosts"),
        ("all:\n\thosts:", "hosts:2: not valid YAML"),
        ("all:\n  vars:\n    x: {{ y }}", "hosts:3: a key must be plain text. Quote"),
        ("all: " + "[" * 300, "limit of 200 levels"),
        ("{" + '"a":{' * 100_000, "limit of 200 levels"),
        (ALIAS_BOMB, "aliases may stand for"),
        ("#!/bin/sh\necho {}", "chmod +x"),
        ("n1".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_broken_file_is_refused_with_the_cause(site, text, message):
    assert message in complaint(site, load, site, text, "hosts")


def test_mistakes_in_all_files_come_at_once_and_show_no_password(site):
    site.write("all/a.ini", "n1 ansible_password=open sesame\nn[2-3]")
    site.write("all/b.yml", "a: 1")
    message = complaint(site, load_inventory, [site.folder / "all"])
    assert [line.split(": ")[0] for line in message.splitlines()] == [
        *("all/a.ini:1", "all/a.ini:2", "all/b.yml:1")
    ]
    assert "sesame" not in message


def test_an_ini_site_imports_neither_yaml_nor_jinja(site):
    path = site.write("hosts", INI + "unused={{ x }}")
    code = (
        "import sys, pathlib; from reconciler.config.inventory import load_inventory;"
        "it = load_inventory([pathlib.Path(sys.argv[1])]); it.fleet(it.hosts); it.hosts['n1'];"
        "it.digest; print({'yaml', 'jinja2', 'ansible'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"


PIECES = [
    *"[]{}:=#'\"\\&*!-,| \n\t1a",
    "{{",
    "}}",
    "<<",
    "vars",
    "all",
    "!!int ",
    "!vault ",
    "\x85",
]


@settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "400")))
@given(
    text=st.sampled_from([INI, YAML, JSON, LISTING]),
    edits=st.lists(st.tuples(st.integers(0, 130), st.integers(0, 6), st.sampled_from(PIECES))),
)
def test_a_damaged_inventory_loads_or_raises_input_error(tmp_path_factory, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    try:
        inventory = load(Site(tmp_path_factory.getbasetemp()), text.encode(), "fuzzed")
        assert json.loads(dump_listing(inventory.scopes))["all"]
        assert inventory.digest
        assert inventory.fleet(inventory.select("all")).keys() == dict(inventory.hosts).keys()
    except InputError as error:
        assert error.mistakes[0].source.endswith("fuzzed")
