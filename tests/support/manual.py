"""The tables and examples in the manual's pages."""

import re
from dataclasses import replace

from tests.support.site import ROOT

SITES = ("campus", "ai-lab", "studio")


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(name, language):
    return [text for kind, text in _blocks(name) if kind == language]


def _blocks(name):
    return re.findall(r"^```(\w+)\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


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


def walk_through(name, site):
    """Follows a page of docs/sites, in the folder of `site`. Gives each output beside the page's.

    A `diff` is an edit of the inventory, and `yaml` a part of the policy.
    """
    outputs = []
    for language, text in _blocks(f"sites/{name}.md"):
        if language == "yaml":
            assert text in (site.folder / f"policies/{name}.yaml").read_text()
        elif language == "diff":
            old, new = ("".join(re.findall(rf"(?m)^\{sign}(.*\n)", text)) for sign in "-+")
            inventory = site.folder / f"inventories/{name}.ini"
            assert old in inventory.read_text()
            inventory.write_text(inventory.read_text().replace(old, new))
        elif language == "console":
            for line, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
                program, *arguments = line.split()
                if program == "cd":
                    site = replace(site, folder=site.folder.joinpath(*arguments))
                    continue
                printed = site.run(*arguments).stdout
                if shown:
                    outputs.append((printed, shown))
    return outputs


def assert_works_as_written(name, site):
    outputs = walk_through(name, site)
    assert outputs
    for printed, shown in outputs:
        assert _without_minutes(printed) == _without_minutes(shown), printed


def _without_minutes(text):
    """The simulated clock runs on between commands."""
    return re.sub(r":\d\d UTC", "", text).strip()
