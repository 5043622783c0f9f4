from pathlib import Path

import pytest

from reconciler.documents.text import MIB, read_text
from tests.support.policies import mistake


def test_a_byte_order_mark_is_dropped_and_line_endings_are_kept(site):
    assert read_text(site.write("a", b"\xef\xbb\xbfa\r\n"), 1) == "a\r\n"


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 2)])
def test_another_encoding_is_refused_with_the_line(site, encoding, line):
    path = site.write("a", "a\né".encode(encoding))
    assert mistake(read_text, path, 1) == f"{line}: is not UTF-8 text. Save it as UTF-8."


def test_the_limit_is_exact_and_holds_for_a_file_with_no_end(site):
    assert len(read_text(site.write("a", b"a" * MIB), limit_mib=1)) == MIB
    assert "limit of 1 MiB" in mistake(read_text, site.write("a", b"a" * (MIB + 1)), limit_mib=1)
    assert "limit of 1 MiB" in mistake(read_text, Path("/dev/zero"), limit_mib=1)


def test_a_missing_file_and_a_folder_are_input_errors(tmp_path):
    assert "No such file" in mistake(read_text, tmp_path / "gone", 1)
    assert "Is a directory" in mistake(read_text, tmp_path, 1)
