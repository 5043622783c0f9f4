"""Inventories written into a folder, and Ansible's own commands as the oracle."""

import os
import subprocess

import pytest

from reconciler.config.inventory import load_inventory
from reconciler.model.errors import InputError
from tests.support.site import COMMAND


def load(site, text, name="hosts.ini"):
    return load_inventory([site.write(name, text)])


def complaint(site, action, *arguments):
    """The message of the InputError that `action` raises, with paths relative to the site."""
    with pytest.raises(InputError) as caught:
        action(*arguments)
    return str(caught.value).replace(f"{site.folder}/", "")


def ansible(site, program, *arguments):
    result = subprocess.run(
        [COMMAND.with_name(program), *map(str, arguments)],
        cwd=site.folder,
        env=os.environ | {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1", "LC_ALL": "C.UTF-8"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
