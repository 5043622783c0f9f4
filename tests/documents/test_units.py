from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.documents.units import parse_duration, parse_memory_mib, parse_past, parse_time


@pytest.mark.parametrize("text", ["5400", "90m", "1h30m", "1.5 Hours", " 1h 30min", "0-01:30:00"])
def test_a_duration_is_read_however_it_is_spelled(text):
    assert parse_duration(text) == 5400


@pytest.mark.parametrize("text", ["", "-5s", "1:30", "1h30", "2 months", "1,5h", "nan", "99999w"])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|limit"):
        parse_duration(text)


@pytest.mark.parametrize(
    "text", ["2027-01-04T10:00:00Z", "2027-01-04 10:00 UTC", "2027/01/04t11:00:00.000+01:00"]
)
def test_a_moment_is_read_however_it_is_spelled(text):
    assert parse_time(text) == datetime(2027, 1, 4, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("2027-01-04 10:00", "no time zone"), ("01/04/2027", "not a date"), ("0001-01-01", "too far")],
)
def test_a_doubtful_moment_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(text)


@pytest.mark.parametrize("text", ["1536", "1536M", "1.5G", "1.5 GiB", "1.5gb", "1572864Ki"])
def test_memory_is_in_binary_units(text):
    assert parse_memory_mib(text) == 1536


@given(st.text("0123456789.:-+ TZWhmsdGi/", max_size=24) | st.text(max_size=8))
def test_any_text_gives_a_sane_value_or_a_value_error(text):
    with suppress(ValueError):
        assert parse_duration(text) >= 0
    with suppress(ValueError):
        assert parse_memory_mib(text) >= 0
    with suppress(ValueError):
        assert parse_time(text).tzinfo


@pytest.mark.parametrize("text", ["30", "2027", "3M", "09:00:00"])
def test_a_period_with_two_readings_is_refused(text):
    with pytest.raises(ValueError, match="like 30d or 2027-01-04"):
        parse_past(text)


def test_a_period_may_begin_at_a_date_with_no_dashes():
    assert parse_past("20270104") == datetime(2027, 1, 4, tzinfo=UTC)
