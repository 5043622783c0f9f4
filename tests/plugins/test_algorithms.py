import gc
import logging
import os
from contextlib import redirect_stderr

import pytest

from reconciler.model.errors import FailedError, InputError
from reconciler.model.snapshot import Job
from tests.support.plugins import EXAMPLES, algorithm, native, view

SECRET_OPTIONS = """
OPTIONS = {"properties": {
    "key": {"type": "string", "format": "password", "minLength": 8},
    "level": {"type": "integer", "maximum": 3, "default": 2},
    "mode": {"enum": ["fast", "slow"]},
}, "required": ["mode"]}
"""


def test_the_example_shares_a_pool_by_backlog():
    jobs = Job("1", "a", "pending", count=30), Job("2", "b", "running", count=20)
    assert algorithm(EXAMPLES / "backlog.py")(view(*jobs)) == {"a": 6, "b": 4}
    assert algorithm(EXAMPLES / "backlog.py", tasks_per_node=15)(view(*jobs)) == {"a": 2, "b": 2}


def test_each_kind_of_bad_answer_is_named_and_the_plugin_can_be_asked_again(site):
    answers = {
        "1 / 0": "raised ZeroDivisionError: division by zero (mine.py:3)",
        "sys.exit(3)": "exited (3) without an answer",
        "os._exit(4)": "exited (status 4) without an answer",
        "os.kill(os.getpid(), 9)": "exited (signal 9) without an answer",
        "input()": "raised EOFError",
        "None": "returned NoneType, not a count for each group",
        "{'aa': 1}": 'unknown group "aa". Did you mean "a"?',
        "{'a': {'mars': 1}}": 'unknown region "mars". The regions are default.',
        **{f"{{'a': {n}}}": "not a whole number" for n in (-1, 1.5, True, "'2'", "float('nan')")},
    }
    decide = algorithm(native(site, "return eval(pool.jobs[0].id)", "import os, sys"))
    for answer, complaint in answers.items():
        with pytest.raises(FailedError, match=r'^The plugin "mine" ') as failure:
            decide(view(Job(answer, "a", "pending")))
        assert complaint in str(failure.value)
    good = Job("{'a': 2.0, 'b': {'default': 1}}", "a", "pending")
    assert decide(view(good)) == {"a": 2, "b": {"default": 1}}


@pytest.mark.parametrize(
    "hang", ["time.sleep(999)", "re.match('(a+)+$', 'a' * 99 + 'b')", "while True: print('x' * 99)"]
)
def test_a_plugin_that_hangs_is_stopped(site, hang):
    decide = algorithm(native(site, hang, "import re, time"), timeout_s=0.3)
    with pytest.raises(FailedError, match=r"gave no answer within 0\.3 s, and was stopped"):
        decide(view())


def test_a_plugins_process_ends_with_its_policy(site):
    decide = algorithm(native(site, "return {'a': os.getpid()}", "import os"))
    pid = decide(view())["a"]
    assert decide(view())["a"] == pid != os.getpid()
    del decide
    gc.collect()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_what_a_plugin_prints_is_logged_and_never_reaches_our_output(site, capfd, caplog):
    caplog.set_level(logging.INFO)
    body = "print('hello'); os.system('echo there'); return {}"
    assert algorithm(native(site, body, "import os"))(view()) == {}
    assert capfd.readouterr() == ("", "")
    assert caplog.messages == ["[mine] hello", "[mine] there"]


def test_every_mistake_in_the_options_names_its_line_and_no_value(site):
    path = native(site, "return {}", SECRET_OPTIONS)
    with pytest.raises(InputError) as error:
        algorithm(path, key="hunter2", level=4, kye="hunter3")
    assert str(error.value).splitlines() == [
        'policy.yaml:7: plugin "mine": options: "mode" is required.',
        'policy.yaml:8: plugin "mine": options.key: must satisfy minLength: 8.',
        'policy.yaml:9: plugin "mine": options.level: must be at most 3.',
        'policy.yaml:10: plugin "mine": options.kye: unknown option. Did you mean "key"?',
    ]


@pytest.mark.parametrize(
    "body", ["print(token); raise ValueError(token)", "return {token: 1}", "exit(token)"]
)
def test_a_password_reaches_no_error_and_no_log_in_any_encoding(site, caplog, body):
    caplog.set_level(logging.INFO)
    path = native(site, f"token = options['key'].encode().hex()\n{body}", SECRET_OPTIONS)
    with pytest.raises(FailedError, match="may hold a secret") as error:
        algorithm(path, key="S3cr/et+pa", mode="fast")(view())
    assert b"S3cr".hex() not in f"{error.value} {caplog.text}"


def test_on_a_terminal_what_it_said_is_shown_with_the_password_masked(site, caplog):
    caplog.set_level(logging.INFO)
    path = native(site, "print(options['key']); raise ValueError(options)", SECRET_OPTIONS)
    ours, theirs = os.openpty()
    terminal = os.fdopen(theirs, "w")
    with os.fdopen(ours), terminal, redirect_stderr(terminal), pytest.raises(FailedError):
        algorithm(path, key="hunter2\\  \n's", mode="fast")(view())
    assert "'level': 2" in caplog.text and "***" in caplog.text and "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("def decide(:", "raised SyntaxError: invalid syntax (mine.py, line 1)"),
        ("import nowhere", "No module named 'nowhere' (mine.py:1)"),
        ("x = 1", "does not define decide."),
        ("decide = print\nOPTIONS = {'type': 'thing'}", "OPTIONS that are not a JSON Schema"),
    ],
)
def test_a_plugin_that_cannot_be_loaded_is_a_mistake_in_the_policy(site, code, complaint):
    with pytest.raises(InputError, match=r"^policy\.yaml:7: ") as error:
        algorithm(site.write("mine.py", code))
    assert complaint in str(error.value)


def test_a_plugin_may_import_its_neighbours_and_leaves_no_files(site):
    site.write("helper.py", "COUNT = 3")
    assert algorithm(native(site, "return {'a': COUNT}", "from helper import COUNT"))(view())["a"]
    assert sorted(path.name for path in site.folder.iterdir()) == ["helper.py", "mine.py"]
