"""The workers among a host's Windows services."""

from reconciler.drivers.services.discovery import WorkerSource
from reconciler.drivers.services.spec import Hooks
from reconciler.drivers.windows.shell import powershell
from reconciler.drivers.windows.spec import WindowsSpec
from reconciler.remote.commands import Command

_RUNNING = """
$ErrorActionPreference = 'Stop'
Add-Type -AssemblyName System.ServiceProcess
[ServiceProcess.ServiceController]::GetServices() |
  Where-Object Status -eq Running | ForEach-Object ServiceName
"""


class WindowsSource(WorkerSource):
    key = "service"
    title = "the hosts' Windows services"

    def listing(self, host: str) -> Command:
        return Command(host, powershell(_RUNNING), raw=True, label="list the running services")

    def spec(self, service: str, hooks: Hooks) -> WindowsSpec:
        return WindowsSpec(service, hooks)


SOURCE = WindowsSource
