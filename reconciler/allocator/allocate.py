"""From a request's two files to each machine's host."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context
from functools import partial
from pathlib import Path

from reconciler.allocator.best import place_anyhow, place_best
from reconciler.allocator.demand import Demand
from reconciler.allocator.in_order import place_in_order
from reconciler.allocator.layout import traffic
from reconciler.allocator.network import MAX_NAME_BYTES, Network, parse_network
from reconciler.allocator.request import Request
from reconciler.config.inventory import load_inventory
from reconciler.config.inventory.files import Files
from reconciler.model.allocation import Allocation, PlacedMachine
from reconciler.model.errors import FailedError, InputError, Mistake
from reconciler.model.fleet import Node

_ROUND_DOWN = Context(prec=6, rounding=ROUND_FLOOR)
_TAKE_INFO = ("round_next_fit", "random")


def answer(request: Request, files: Files) -> Allocation:
    network = parse_network(files.read(request.network_file), str(request.network_file))
    hosts = _read_hosts(request.host_file, files, any(vm.memory for vm in network.machines))
    return allocate(network, hosts, request.target_load, request.algorithm, request.additional_info)


def allocate(
    network: Network, hosts: Sequence[Node], target_load: float, algorithm: str, info: str = ""
) -> Allocation:
    demand = Demand.of(network.machines, hosts)
    start = _start(algorithm, info)
    if algorithm == "best":
        found = demand.lowest_load(target_load, partial(place_anyhow, demand.machines))
    else:
        attempt = partial(place_in_order, demand.machines, algorithm, start)
        found = demand.lowest_load(target_load, attempt)
    if not found:
        advice = "" if algorithm == "best" else ' The algorithm "best" packs tighter.'
        raise FailedError(
            f"Memory is short: the hosts have enough in total, but {algorithm} found no way "
            f"to give each machine its memory on one host.{advice}"
        )
    load, places = found
    if algorithm == "best":
        places = place_best(network.links, demand.machines, demand.capacities(load), places)
        load = min(load, max(target_load, demand.peak(places)))
    if algorithm == "round_next_fit" and places:
        start = (places[-1] + 1) % len(hosts)
    info = str(start) if algorithm in _TAKE_INFO else ""
    return Allocation(load, info, _placed(network, hosts, demand, places))


def _read_hosts(path: Path, files: Files, needs_memory: bool) -> list[Node]:
    inventory = load_inventory([path], files)
    fleet = inventory.fleet(inventory.hosts).values()
    hosts = [host for host in fleet if not (host.hold or host.retire or host.cpus == 0)]
    faults = {
        "no reconcile_cpus": [host for host in hosts if host.cpus is None],
        "no reconcile_memory": [h for h in hosts if needs_memory and h.memory_mib is None],
        "too long a name": [host for host in hosts if len(host.name.encode()) > MAX_NAME_BYTES],
    }
    messages = [f"{_who_has(found)} {fault}." for fault, found in faults.items() if found]
    if not hosts:
        messages.append("there is no host with CPU that is neither held nor retired.")
    if messages:
        raise InputError(*(Mistake(str(path), None, message) for message in messages))
    return hosts


def _who_has(hosts: Sequence[Node]) -> str:
    first, others = hosts[0].name, len(hosts) - 1
    return f'"{first}" and {others:,} more have' if others else f'"{first}" has'


def _start(algorithm: str, info: str) -> int:
    """The cursor of round next fit, or the seed of random."""
    text = info.strip()
    if algorithm not in _TAKE_INFO or not text:
        return 0
    if not (text.isdecimal() and len(text) <= 20):
        meaning = "a seed" if algorithm == "random" else "the position that the last answer gave"
        message = f"{algorithm} takes a whole number ({meaning}), not {text[:40]!r}."
        raise InputError(Mistake("additional info", None, message))
    return int(text)


def _placed(
    network: Network, hosts: Sequence[Node], demand: Demand, places: Sequence[int]
) -> list[PlacedMachine]:
    """A host that is asked for more CPU than it has gives each machine the same share."""
    asked = demand.cpu_asked_of_hosts(places)
    rates = [
        float(_ROUND_DOWN.divide(cpu, wanted)) if wanted > cpu else 1.0
        for (cpu, _), wanted in zip(demand.hosts, asked, strict=True)
    ]
    placed = []
    for vm, host, nw in zip(network.machines, places, traffic(network.links, places), strict=True):
        rate = rates[host]
        cpu = vm.cpu if rate == 1 else float(_ROUND_DOWN.create_decimal(f"{vm.cpu * rate:.12g}"))
        placed.append(PlacedMachine(vm.name, cpu, vm.memory, round(nw, 9), rate, hosts[host].name))
    return placed
