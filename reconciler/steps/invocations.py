"""The command lines of Ansible and pyinfra, with the files that they name.

`config` is the site's SSH configuration inside ours, which checks host keys. Its folder is private.
"""

import json
import pickle
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reconciler.model.errors import InputError
from reconciler.model.fleet import Host, Node
from reconciler.model.steps import SiteStep
from reconciler.remote.address import address_of
from reconciler.steps.interface import Batch, told
from reconciler.steps.site import StepSite, tool

_TOOLS = Path(__file__).with_name("tools")
_MOST_FORKS = 50
_SSH_FLAGS = {"J": "ProxyJump", "i": "IdentityFile", "l": "User", "p": "Port"}


def ansible(step: SiteStep, batch: Batch, site: StepSite, config: Path) -> list[str]:
    folder, moves = config.parent, {node: told(progress) for node, progress in batch.items()}
    variables: dict[str, object] = {"reconcile_moves": moves}
    for name in next(iter(moves.values())):
        variables[name] = f"{{{{ reconcile_moves[inventory_hostname].{name} }}}}"
    for via in ("", "ssh_", "paramiko_"):
        variables[f"ansible_{via}host_key_checking"] = True
    # ssh takes an option's first value, so only a wrapper wins over the site's ssh_args.
    forced = ("StrictHostKeyChecking=yes", "UpdateHostKeys=no", f"ControlPath={folder}/via-%C")
    options = shlex.join(
        ["-F", str(config), "-oLogLevel=ERROR", *(f"-o{option}" for option in forced)]
    )
    for program in ("ssh", "scp", "sftp"):
        (folder / program).write_text(f'#!/bin/sh\nexec {program} {options} "$@"\n')
        (folder / program).chmod(0o700)
        variables[f"ansible_{program}_executable"] = str(folder / program)
    (folder / "variables.json").write_text(json.dumps(variables))
    (folder / "limit").write_text("\n".join(batch))
    return [
        str(tool(step)),
        *(f"--inventory={source}" for source in site.inventory.sources),
        f"--limit=@{folder}/limit",
        f"--extra-vars=@{folder}/variables.json",
        f"--forks={min(len(batch), _MOST_FORKS)}",
        str(step.path),
        str(_TOOLS / "report.yml"),
    ]


def pyinfra(step: SiteStep, batch: Batch, site: StepSite, config: Path) -> list[str]:
    hosts, groups, blocks = [], dict[str, list[str]](), []
    for name, progress in batch.items():
        host = site.inventory.hosts[name]
        known_as = "@local" if host.connection == "local" else name
        data = dict(_variables(site.fleet[name])) | told(progress) | _login(host, config)
        hosts.append(
            (known_as, data | {"reconcile_node": name, "reconcile_deploy": str(step.path)})
        )
        for group in site.inventory.scopes.magic(name, "group_names"):
            groups.setdefault(group, []).append(known_as)
        if options := list(_as_options(host)):
            blocks.append("\n".join([f"Host {address_of(host)}", *options, "Host *\n"]))
    config.write_text("".join(blocks) + config.read_text())
    # Not JSON, which would turn dates and a dictionary's numbered keys into text.
    (config.parent / "groups").write_bytes(pickle.dumps(groups | {"all": hosts}))
    inventory, deploy = _TOOLS / "pyinfra_inventory.py", _TOOLS / "pyinfra_deploy.py"
    return [str(tool(step)), "-y", str(inventory), str(deploy)]


def _variables(node: Node) -> Iterator[tuple[str, object]]:
    for name in node.vars:
        # One that can't be worked out is missing, for the deploy that needs it to fail on.
        with suppress(InputError):
            yield name, _plain(node.vars[name])


def _plain(value: object) -> object:
    """Of Python's own types, since the child may not have ours."""
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if type(value).__module__ in ("builtins", "datetime") else str(value)


def _login(host: Host, config: Path) -> dict[str, object]:
    settings = {
        "ssh_hostname": address_of(host),
        "ssh_config_file": str(config),
        "ssh_strict_host_key_checking": "yes",
        "_sudo": host.become,
        "_sudo_user": host.become and host.become_user,
    }
    return {name: value for name, value in settings.items() if value}


def _as_options(host: Host) -> Iterator[str]:
    """The inventory's settings, as lines that come before those of the SSH configuration."""
    for flag, value in (("p", host.port), ("l", host.user), ("i", host.key_file)):
        if value:
            yield f'{_SSH_FLAGS[flag]} "{value}"'
    words = iter(host.ssh_args)
    for word in words:
        if found := re.fullmatch(r"-([oJilp])(.*)", word):
            value = found[2] or next(words, "")
            yield value if found[1] == "o" else f"{_SSH_FLAGS[found[1]]} {value}"
