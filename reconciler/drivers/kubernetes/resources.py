"""Quantities, and what a pod asks of a node."""

from collections import Counter
from decimal import Decimal
from functools import lru_cache
from math import ceil

from reconciler.drivers.kubernetes.objects import Pod, Quantities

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
    """The most that it needs at one time. Init containers run in turn, and sidecars stay on."""
    spec = pod.spec
    if len(spec.containers) == 1 and not (
        spec.init_containers or spec.overhead or spec.resources.requests
    ):
        return +amounts(spec.containers[0].resources.requests)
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


def gpus(resources: Amounts) -> int:
    found = (n for name, n in resources.items() if name.endswith(("/gpu", "/i915", "/xe")))
    return sum(found) // 1000
