"""The scripts that run on hosts."""

import re
from functools import cache
from pathlib import Path


@cache
def script(name: str) -> str:
    """Without comments or indentation, since every node is sent its own copy."""
    text = (Path(__file__).with_name("scripts") / name).read_text("utf-8")
    return re.sub(r"^ *#.*\n|^ +", "", text, flags=re.MULTILINE)
