"""What the steps need of a site, and of the machine that they are started from."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from reconciler.config.inventory import Inventory
from reconciler.drivers.node_shell import NodeShell
from reconciler.model.errors import Mistake
from reconciler.model.fleet import Fleet, Host
from reconciler.model.frozen import frozen
from reconciler.model.policy import Policy
from reconciler.model.steps import SiteStep
from reconciler.remote.commands import Result

Show = Callable[[Sequence[Result]], None]
"""Is given the results of a playbook or a deploy that failed, for `-v`."""

_TOOLS = {"ansible": ("ansible-playbook", "ansible-core"), "pyinfra": ("pyinfra", "pyinfra")}


@frozen
class StepSite:
    policy: Policy
    fleet: Fleet
    inventory: Inventory
    ssh_config: Path | None
    shells: Mapping[str, NodeShell]
    """Of the nodes that have no POSIX shell."""
    show: Show
    power_host: str = ""

    def shell_of(self, node: str) -> NodeShell:
        return self.shells.get(node) or NodeShell()


def tool(step: SiteStep) -> str | None:
    """On the PATH, or else installed beside us."""
    path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    return shutil.which(_TOOLS[step.kind][0], path=path)


def lacks_tool(step: SiteStep) -> str:
    if step.kind not in _TOOLS or tool(step):
        return ""
    program, package = _TOOLS[step.kind]
    return f"{step.text} needs {program}, which is not installed here: pip install {package}"


def reboots_us(step: SiteStep, host: Host) -> str:
    is_us = step.kind == "reboot" and host.connection == "local"
    return f"{host.name} has ansible_connection=local, so it can't be rebooted" if is_us else ""


def mistakes(policy: Policy, hosts: Mapping[str, Host]) -> Iterator[Mistake]:
    """For `validate`."""
    found: list[str] = []
    for step, nodes in policy.site_steps():
        found.append(lacks_tool(step))
        if step.kind == "reboot":
            found += (reboots_us(step, hosts[name]) for name in sorted(nodes))
    return (Mistake(policy.source, None, f"{why}.") for why in dict.fromkeys(found) if why)
