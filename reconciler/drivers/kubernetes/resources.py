"""Quantities, and what a pod asks of a node."""

from collections import Counter
from decimal import Decimal
from functools import lru_cache
from math import ceil

from reconciler.drivers.kubernetes.objects import Pod, Quantities
from reconciler.model.snapshot import Resource

Amounts = Counter[str]
"""Thousandths of each resource, as the scheduler counts them."""

_SUFFIXES = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate("num", -3)},
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate("kMGTPE", 1)},
    **{f"{suffix}i": Decimal(1024) ** power for power, suffix in enumerate("KMGTPE", 1)},
    "": Decimal(1),
}


@lru_cache(maxsize=4096)
def _thousandths(quantity: str) -> int:
    # The API server has checked the quantity and written it in its canonical form.
    number = quantity.rstrip("numkKMGTPEi")
    return ceil(Decimal(number) * _SUFFIXES[quantity[len(number) :]] * 1000)


def amounts(quantities: Quantities) -> Amounts:
    return Counter({name: _thousandths(text) for name, text in quantities.items()})


def requests(pod: Pod) -> Amounts:
    """With its place under the node's limit on pods."""
    return _peak(pod) + Counter(pods=1000)


def _peak(pod: Pod) -> Amounts:
    """The most that it needs at one time. Init containers run in turn, and sidecars stay on."""
    spec = pod.spec
    if len(spec.containers) == 1 and not (
        spec.init_containers or spec.overhead or spec.resources.requests
    ):
        return amounts(spec.containers[0].resources.requests)
    steady: Amounts = Counter()
    peak: Amounts = Counter()
    for container in spec.init_containers:
        asked = steady + amounts(container.resources.requests)
        peak |= asked
        if container.restart_policy == "Always":
            steady = asked
    for container in spec.containers:
        steady += amounts(container.resources.requests)
    return (steady | peak | amounts(spec.resources.requests)) + amounts(spec.overhead)


def cpus(resources: Amounts) -> float:
    return resources["cpu"] / 1000


def memory_mib(resources: Amounts) -> float:
    return resources["memory"] / 1000 / 2**20


def is_gpu(name: str) -> bool:
    return name.endswith(("/gpu", "/i915", "/xe"))


def gpus(resources: Amounts) -> int:
    return sum(n for name, n in resources.items() if is_gpu(name)) // 1000


def is_other(name: str) -> bool:
    """Whether nodes and jobs have no field of its own for it."""
    return name not in ("cpu", "memory") and not is_gpu(name)


def others(resources: Amounts) -> tuple[Resource, ...]:
    """Storage and huge pages are in bytes."""
    found = sorted((name, n // 1000) for name, n in resources.items() if n and is_other(name))
    return tuple(Resource(name, count) for name, count in found)
