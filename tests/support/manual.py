"""The tables and examples in the manual's pages."""

import re

from tests.support.site import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


def documented_keys(name):
    """For each heading with a table of keys: each key, and the cell that follows it."""
    tables = {}
    for section in re.split(r"^#+ ", page(name), flags=re.MULTILINE):
        if "\n| Key |" in section:
            rows = re.findall(r"^\| (`.*?) \|(.*?)\|", section, re.MULTILINE)
            tables[section.partition("\n")[0]] = {
                key: cell.strip() for keys, cell in rows for key in re.findall("`(.*?)`", keys)
            }
    return tables
