import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from reconciler.model.errors import InputError
from reconciler.plugins.deadline.param import load_param, parse_param

CLEAN = """\
[Most]
Type=integer
Minimum=1
Default=4
[Mode]
Type=enum
Values=Fast;Slow
Default=Fast
"""
UNTIDY = """\
\ufeff# Settings
 [Most]  # how many
TYPE = Integer
Default=9
CatagoryOrder=0

[Mode]
type=ENUM
Items=Fast; Slow;
DefaultValue=Fast
; and again
[most]
minimum=1
Default=4"""


def test_a_file_as_people_save_it_reads_like_the_clean_one(site):
    schema = load_param(site.write("a.param", UNTIDY.replace("\n", "\r\n").encode()))
    assert schema == parse_param(CLEAN, "a.param")
    assert schema["properties"] == {
        "Most": {"type": "integer", "minimum": 1, "default": 4, "description": ""},
        "Mode": {"enum": ["Fast", "Slow"], "default": "Fast", "description": ""},
    }


def test_every_mistake_is_reported_with_its_line():
    with pytest.raises(InputError) as error:
        parse_param("Type=float\n[A]\nType=float\nDefault=1,5\nMaximum: 3\n[B\n", "a.param")
    assert str(error.value).splitlines() == [
        "a.param:1: a key must come after an [Option] line.",
        'a.param:4: A: the default "1,5" is not a number with a point for its decimals.',
        "a.param:5: expected [Option] or Key=Value.",
        "a.param:6: expected [Option] or Key=Value.",
    ]


@pytest.mark.parametrize("kind", ["pasword", "integer # most", '"float"'])
def test_a_slip_in_a_type_is_not_taken_for_a_kind_of_text(kind):
    with pytest.raises(InputError, match=r"a\.param:2: A: unknown type"):
        parse_param(f"[A]\nType={kind}", "a.param")


def test_deadlines_other_types_are_text():
    kinds = [
        "label",
        "filename",
        "filenamesave",
        "folder",
        "MultiLineString",
        "string",
        "color",
        "range",
        "slavelist",
    ]
    schema = parse_param("".join(f"[{kind}]\nType={kind}\n" for kind in kinds), "a.param")
    assert [
        name for name, rule in schema["properties"].items() if "string" in rule["type"]
    ] == kinds


@pytest.mark.parametrize(
    ("content", "cause"),
    [(CLEAN.encode("utf-16"), "Save it as UTF-8"), (b"#" * (2 << 20), "limit of 1 MiB")],
    ids=["utf-16", "huge"],
)
def test_a_file_that_cannot_be_read_names_the_cause(site, content, cause):
    with pytest.raises(InputError, match=cause):
        load_param(site.write("a.param", content))


KEYS = st.sampled_from(["Type", "Default", "Minimum", "Maximum", "Values"])
VALUES = st.sampled_from(
    ["integer", "float", "boolean", "enum", "nan", "1e999", "1;1;", "9" * 5000]
)
LINES = st.just("[A]") | st.text() | st.builds("{}={}".format, KEYS, VALUES | st.text())


@given(st.lists(LINES))
def test_any_text_gives_a_valid_schema_or_an_input_error(lines):
    try:
        schema = parse_param("\n".join(["[A]", *lines]), "a.param")
    except InputError as error:
        assert all(mistake.line for mistake in error.mistakes)
    else:
        Draft202012Validator.check_schema(schema)
