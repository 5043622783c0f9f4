"""An allocation, machine by machine."""

import msgspec

from reconciler.model.allocation import Allocation, PlacedMachine
from reconciler.model.words import counted
from reconciler.report.tables import table

_HEADINGS = ("Machine", "Host", "CPU", "Memory", "NW", "Completion")


def render(allocation: Allocation, asked_load: float, format: str) -> str:
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(allocation), indent=2).decode()
    vms, load = allocation.vms, allocation.target_load
    hosts = len({vm.hostname for vm in vms})
    raised = f", raised from {asked_load:g}" if load > asked_load * 1.000001 else ""
    lines = [
        table(_HEADINGS, list(map(_row, vms)), format, numeric=(2, 3, 4, 5)),
        "",
        f"{counted(len(vms), 'machine')} on {counted(hosts, 'host')}, "
        f"with {sum(vm.nw for vm in vms) / 2:,.10g} of traffic between hosts.",
        f"Target load {load:g}{raised}.",
    ]
    if allocation.additional_info:
        lines.append(f"Additional info: {allocation.additional_info}")
    return "\n".join(lines)


def _row(vm: PlacedMachine) -> tuple[str, ...]:
    amounts = (f"{amount:,.10g}" for amount in (vm.cpu, vm.memory, vm.nw))
    return vm.name, vm.hostname, *amounts, f"{100 * vm.completion_rate:.4g}%"
