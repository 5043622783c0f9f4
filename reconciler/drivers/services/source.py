"""The scripts that run on hosts."""

import re
from functools import cache
from importlib.resources import files


@cache
def script(package: str, name: str) -> str:
    """Without comments or indentation, since every node is sent its own copy."""
    text = (files(package) / name).read_text("utf-8")
    return re.sub(r"^ *#.*\n|^ +", "", text, flags=re.MULTILINE)
