"""A subcommand's result under `--format json`."""

import json


def json_result(**fields: object) -> str:
    return json.dumps({"version": 1, **fields}, indent=2)
