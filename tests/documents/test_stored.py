"""What version 1 keeps on the state host must open whole in every later release."""

import json
from pathlib import Path

from reconciler.documents.journal import dump_records, parse_entry
from reconciler.documents.state import dump_state, parse_state

STORED = Path(__file__).with_name("version1")


def test_a_version_1_state_file_opens_whole():
    data = (STORED / "state.json").read_bytes()
    again = json.loads(dump_state(parse_state(data, "state.json")))
    assert again.pop("fleet", None) is None and again == json.loads(data)


def test_a_version_1_journal_opens_whole():
    data = (STORED / "journal.jsonl").read_bytes()
    entry = parse_entry(data, "journal.jsonl", [])
    assert dump_records([entry.began, *entry.actions, entry.ended]) == data
