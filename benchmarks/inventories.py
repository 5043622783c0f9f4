"""Whether `reconcile inventory --list` agrees with ansible-inventory on a folder of inventories.

    python benchmarks/inventories.py FOLDER

The files are only parsed: no host that they name is contacted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

TOOLS = Path(sys.executable).parent


def listing(command, file):
    # In an empty folder, where Ansible finds no configuration and no playbook's group_vars.
    with tempfile.TemporaryDirectory() as empty:
        result = subprocess.run(
            [*command, "--list", "-i", file.absolute()],
            cwd=empty,
            env=os.environ | {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if result.returncode:
        sys.exit(f"{command[0].name} failed on {file}:\n{result.stderr}")
    return json.loads(result.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    files = [f for f in sorted(folder.iterdir()) if f.suffix in (".ini", ".yml", ".yaml", ".json")]
    agreed = 0
    for file in files:
        ours = listing([TOOLS / "reconcile", "inventory"], file)
        theirs = listing([TOOLS / "ansible-inventory"], file)
        # As text, since True == 1 in Python.
        differing = [
            key
            for key in sorted(ours | theirs)
            if len({json.dumps(side.get(key), sort_keys=True) for side in (ours, theirs)}) > 1
        ]
        print(f"{file.name:30}", f"differs in {', '.join(differing)}" if differing else "agrees")
        agreed += not differing
    print(f"{agreed} of {len(files)} agree.")
    sys.exit(0 if files and agreed == len(files) else 1)


if __name__ == "__main__":
    main()
