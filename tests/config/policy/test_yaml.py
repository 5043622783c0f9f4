from datetime import time

import pytest

from tests.support.policies import mistake, mistakes

PLAIN = """\
version: 1
nodes: compute
groups:
  batch:
    driver: slurm
    controller: head
    min: 2
pools:
  main: {share: 100%, algorithm: deadline}
"""
SLURM = "driver: slurm, controller: head"


def test_no_is_a_name_where_a_name_belongs_and_false_where_a_boolean_does(policies):
    group = policies.group(f"{SLURM}, partition: no, exclusive: no")
    assert (group.driver.partition, group.exclusive) == ("no", False)


def test_010_is_ten_as_a_count_and_itself_as_a_name(policies):
    group = policies.group(f"{SLURM}, partition: 010, min: 010")
    assert (group.driver.partition, group.min) == ("010", 10)


def test_an_unquoted_time_of_day_is_not_a_number_in_base_sixty(policies):
    policy = policies.load(schedules="[{name: n, when: {from: 18:00, to: 7:30, timezone: UTC}}]")
    assert (policy.schedules[0].when.start, policy.schedules[0].when.end) == (time(18), time(7, 30))


def test_true_is_a_command_where_a_command_belongs(policies):
    group = policies.group("driver: command, check: true, add: true, remove: no, stop_is_safe: yes")
    assert (group.driver.check.text, group.driver.remove.text) == ("true", "no")


def test_a_group_may_be_called_no_or_010(policies):
    policy = policies.load(groups=f"{{no: {{{SLURM}}}, 010: {{{SLURM}}}}}")
    assert list(policy.groups) == ["no", "010"]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode(),
        f"# A comment\n---\n{PLAIN}\n\n...\n".encode(),
        f"{PLAIN}---\n".encode(),
        PLAIN.replace("min: 2", 'min: "2"').encode(),
    ],
)
def test_the_way_a_file_is_saved_changes_neither_the_policy_nor_its_digest(policies, saved):
    assert policies.from_text(saved) == policies.from_text(PLAIN)


def test_utf_16_is_refused_with_how_to_save_it(policies):
    assert "Save it as UTF-8" in mistake(policies.from_text, PLAIN.encode("utf-16"))


def test_a_repeated_key_is_reported_with_both_lines_beside_the_other_mistakes(policies):
    assert mistakes(
        policies.from_text, PLAIN.replace("min: 2", "min: 2\n    min: 3\n    mx: 4")
    ) == [
        '8: the key "min" is repeated. The first is on line 7.',
        '9: groups.batch: unknown key "mx". Did you mean "max"?',
    ]


def test_a_merged_mapping_gives_way_to_the_keys_beside_it(policies):
    groups = f"{{a: &common {{{SLURM}, min: 3, max: 5}}, b: {{min: 4, <<: *common}}}}"
    group = policies.load(groups=groups).groups["b"]
    assert (group.min, group.max, group.driver.partition) == (4, 5, "b")


def test_a_section_whose_lines_are_commented_out_has_its_defaults(policies):
    commented = policies.from_text(f"{PLAIN}guards:\n#  per_hour: 3\nschedules:\n")
    assert commented.guards == policies.from_text(PLAIN).guards


def test_a_guard_left_blank_is_a_mistake_and_not_a_guard_turned_off(policies):
    assert "guards.max_change: has no value" in mistake(policies.load, guards="{max_change: }")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "None: is empty"),
        ("- a", "1: expected a mapping"),
        (PLAIN.replace("    min", "\tmin"), "Indent with spaces"),
        (PLAIN.replace("nodes: compute", "nodes: !gpu"), "2: the YAML tag"),
        (
            PLAIN.replace("nodes: compute", "nodes: *gpu"),
            "2: the * before this value names no earlier anchor",
        ),
        (PLAIN.replace("min: 2", "min: {{ floor }}"), "7: text that starts with {"),
        (PLAIN.replace("min: 2", "min: !!python/name:os.system"), "7: the YAML tag"),
        (PLAIN.replace("min: 2", "min: \x07"), "7: not valid YAML"),
        (PLAIN.replace("min: 2", "min: 'open"), "starts on line 7"),
        (f"{PLAIN}---\n{PLAIN}", "11: a policy is one YAML document"),
        ("a: &loop [*loop]", "names no earlier anchor"),
    ],
)
def test_broken_yaml_is_named_with_its_line_and_cause(policies, text, expected):
    assert expected in mistake(policies.from_text, text)


def test_deep_nesting_is_refused_before_it_can_overflow_the_stack(policies):
    assert "limit of 32 levels" in mistake(policies.from_text, "[" * 40 + "]" * 40)
    assert "nest" in mistake(policies.from_text, "[" * 1_000_000)


def test_nesting_that_is_built_from_aliases_is_refused_too(policies):
    chain = "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(400))
    assert "limit of 32 levels" in mistake(policies.from_text, f"a0: &a0 x\n{chain}")


@pytest.mark.parametrize(("seed", "levels"), [("x", 9), ("x" * 1_000_000, 1)], ids=["wide", "long"])
def test_aliases_that_multiply_are_refused(policies, seed, levels):
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 20}]\n" for n in range(levels))
    assert "limit of 100,000 values" in mistake(policies.from_text, f"a0: &a0 {seed}\n{laughs}")


def test_a_file_past_the_size_limit_is_refused(policies):
    assert "limit of 4 MiB" in mistake(policies.from_text, b"#" * (4 * 2**20 + 1))


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ("min: 2", "max: 2.000", '"2.000" is ambiguous. Write 2000, or 2.'),
        ("100%", "1.0", "Write 100% for all of the nodes, or 1 for one."),
        ("version: 1", "version:\xa01", "Line 1 has a no-break space"),
        ("version: 1", "```yaml\nversion: 1", "Remove the ``` on line 1."),
        ("nodes: compute", "nodes: COMPUTE", 'Did you mean "compute"?'),
    ],
)
def test_what_was_pasted_or_could_be_read_in_two_ways_is_named(policies, clean, typed, cause):
    assert cause in mistake(policies.from_text, PLAIN.replace(clean, typed))
