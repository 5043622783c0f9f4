"""A step's commands on a Windows node: PowerShell, which passes or fails as a hook does."""

import json
from base64 import b64encode
from collections.abc import Mapping
from functools import cache

from reconciler.drivers.languages import POWERSHELL
from reconciler.drivers.node_shell import NodeShell
from reconciler.remote.commands import Command

STARTUP_S = 30
"""PowerShell is slow to start on a workstation that is hard at work."""

_RUN = """\
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$request = -join $input | ConvertFrom-Json
$request.variables.PSObject.Properties | ForEach-Object { Set-Item "env:$($_.Name)" $_.Value }
$global:LASTEXITCODE = 0
$last = $null
try { & ([scriptblock]::Create($request.script)) | ForEach-Object { $last = $_; "$_" } }
catch { $_.Exception.Message; exit 70 }
if ($last -is [bool]) { exit [int](-not $last) }
exit $LASTEXITCODE
"""


class PowerShell(NodeShell):
    language = POWERSHELL

    # Windows counts its boots here. LastBootUpTime moves whenever the clock is set.
    read_boot = (
        r"(Get-ItemProperty 'HKLM:\SYSTEM\CurrentControlSet\Control\Session Manager"
        r"\Memory Management\PrefetchParameters').BootId"
    )
    reboot = "shutdown.exe /r /t 0"
    # A desktop runs Explorer, locked or not. Each login over SSH has an sshd beside ours.
    unused = (
        "function Count($name) { @([Diagnostics.Process]::GetProcessesByName($name)).Count }\n"
        "if ((Count explorer) -or (Count sshd) + (Count sshd-session) -gt 3) "
        "{ 'someone is logged in'; exit 3 }"
    )
    shut_down = "shutdown.exe /s /t 0"

    def command(
        self, node: str, script: str, variables: Mapping[str, str], timeout_s: float, *, alone: bool
    ) -> Command:
        request = json.dumps({"script": script, "variables": dict(variables)}).encode() + b"\n"
        return Command(node, powershell(_RUN), request, timeout_s=timeout_s + STARTUP_S, raw=True)


def powershell(source: str) -> str:
    """A command line that cmd.exe and PowerShell both read."""
    return f"powershell {arguments(source)}"


@cache
def arguments(source: str) -> str:
    encoded = b64encode(source.encode("utf-16-le")).decode()
    return f"-NoProfile -NonInteractive -EncodedCommand {encoded}"
