import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.drivers.languages import POWERSHELL
from reconciler.drivers.templates import Confidential, render_command, render_file
from reconciler.model.errors import InputError
from tests.support.services import template


def node(**variables):
    return {"node": {"name": "node-1", "features": ("a b", "c"), "vars": Confidential(variables)}}


def output(text, **variables):
    script, _ = render_command(template(text), node(**variables))
    return subprocess.run(["sh", "-c", script], capture_output=True, check=True).stdout.decode()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("'\"`$()\\\n\r ;&|*#-é{}%"))
def test_a_value_reaches_the_command_as_one_word_of_text(value):
    assert output("printf '<%s>' {{ node.vars.x }}", x=value) == f"<{value}>"


def test_each_item_of_a_list_is_a_word():
    assert output("printf '<%s>' {{ node.features }}") == "<a b><c>"


@pytest.mark.parametrize(
    "text",
    [
        'echo "{{ node.vars.x }}"',
        "echo '{{ node.vars.x }}'",
        'echo "it\'s \\" {{ node.vars.x }}"',
        "cat <<END\n{{ node.vars.x }}\nEND",
        "cat <<END\nEND of the list\n{{ node.vars.x }}\nEND",
        "true # {{ node.vars.x }}",
        "true;# {{ node.vars.x }}",
        "echo `echo {{ node.vars.x }}`",
        'echo "`echo "{{ node.vars.x }}"`"',
        "echo $((1 + {{ node.vars.x }}))",
        'echo "$((1 + {{ node.vars.x }}))"',
    ],
)
def test_a_value_that_the_templates_own_quotes_would_expose_is_refused(text):
    with pytest.raises(InputError, match=r"policy.yaml:10: .*quoted for you"):
        output(text, x="$(echo ran)")
    output(text, x="plain")


def test_a_value_may_follow_quotes_and_comments_and_stand_in_a_substitution():
    text = '# it\'s\ncat <<E\n\'\nE\nprintf %s "a\'" "$(echo {{ node.vars.x }})"'
    assert output(text, x="$(echo ran)") == "'\na'$(echo ran)"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ node.vars.port }}", "'port' is undefined"),
        ("{{ nod }}", "'nod' is undefined"),
        ("{{ node.name | nonesuch }}", "nonesuch"),
        ("{% if %}", "Expected an expression"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("{{ node.name.__class__ }}", "unsafe"),
        ("{{ node.vars._variables.clear() }}", "unsafe"),
        ("{% include 'other' %}", "no loader"),
        ("{{ none }}", "null"),
    ],
)
def test_a_mistake_names_its_file_line_and_cause(text, cause):
    with pytest.raises(InputError, match=f"^policy.yaml:12: .*{cause}"):
        render_command(template(f"one\ntwo\n{text}\n"), node())


def test_whatever_is_made_of_a_variable_is_secret_and_the_nodes_name_is_not():
    text = "join {{ node.name }} {{ node.vars.token | upper }} {{ node.vars.db.password }}"
    _, secrets = render_command(template(text), node(token="hunter2", db={"password": "it's"}))
    assert set(secrets) == {"hunter2", "HUNTER2", "it's", "'it'\"'\"'s'"}


@pytest.mark.parametrize("text", ["{{ {}[node.vars.key | upper] }}", "{{ {}[node.vars.key[1:]] }}"])
def test_an_error_quotes_nothing_that_was_made_of_a_secret(text):
    with pytest.raises(InputError, match=r"^policy.yaml:10: \*\*\* is undefined$"):
        render_command(template(text), node(key='it\'s "sesame"'))


def test_each_line_of_a_secret_is_secret():
    _, secrets = render_command(template("use {{ node.vars.key }}"), node(key="first\nsecond\n"))
    assert {"first", "second"} <= set(secrets)


@pytest.mark.parametrize("text", ["A={{ node.vars.x }}\r\nB\n", "A=a b\r\nB\n"])
def test_a_file_is_not_quoted_and_has_its_hosts_line_ends(text):
    assert render_file(template(text), node(x="a b"))[0] == "A=a b\nB\n"
    assert render_file(template(text), node(x="a b"), POWERSHELL)[0] == "A=a b\r\nB\r\n"


def test_plain_text_needs_no_jinja():
    script = (
        "import sys; from reconciler.drivers.templates import *;"
        "render_command(Template('true', 'p'), {}); sys.exit('jinja2' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


PIECES = ["{{", "}}", "{%", "%}", "{#", "node", ".vars", ".x", "|", "(", ")", "'", '"', "<<", "\n"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*PIECES, " if ", " for ", "endif", "1", "\0"])).map("".join))
def test_any_text_renders_or_is_an_input_error(text):
    try:
        script, _ = render_command(template(text), node(x="a b"))
    except InputError as error:
        assert str(error).startswith("policy.yaml:")
    else:
        assert isinstance(script, str)


def test_a_deeply_nested_template_is_refused():
    with pytest.raises(InputError, match="too deeply nested"):
        render_file(template("{{" + "(" * 5000 + "1" + ")" * 5000 + "}}"), {})


def test_powershell_has_its_own_quotes_and_a_backslash_escapes_nothing():
    text = r'ctl "C:\dir\" {{ node.vars.x }} {{ 64 }}'
    script, _ = render_command(template(text), node(x="$a'\u2019"), POWERSHELL)
    assert script == "ctl \"C:\\dir\\\" '$a''\u2019\u2019' 64"


@pytest.mark.parametrize(
    "text",
    [
        'ctl "`" VALUE"',
        "ctl \u201cVALUE\u201d",
        'ctl @"\n{"node": "VALUE"}\n"@',
        "ctl @'\nit's VALUE\n'@",
        "<#\nVALUE #>",
        "ctl VALUE.log",
        r"ctl VALUE\log",
        "ctl -n=VALUEVALUE",
    ],
)
def test_a_value_that_powershell_would_not_keep_as_text_is_refused(text):
    with pytest.raises(InputError, match="quoted for you"):
        render_command(template(text.replace("VALUE", "{{ node.name }}")), node(), POWERSHELL)


@pytest.mark.parametrize(
    "text",
    [
        r"ctl C:\logs\VALUE.log VALUE,VALUE; ctl",
        'ctl "$((Get-Item VALUE).Length)"',
        "ctl @'\nit's\n'@ <# it's #> VALUE",
    ],
)
def test_a_value_may_stand_wherever_powershell_keeps_it_as_text(text):
    hook = template(text.replace("VALUE", "{{ node.name }}"))
    assert render_command(hook, node(), POWERSHELL)[0] == text.replace("VALUE", "'node-1'")
