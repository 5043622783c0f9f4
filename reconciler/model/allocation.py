"""Virtual machines placed on hosts."""

from reconciler.model.frozen import frozen


@frozen
class PlacedMachine:
    name: str
    cpu: float
    memory: int
    nw: float
    completion_rate: float
    hostname: str


@frozen
class Allocation:
    target_load: float
    additional_info: str
    vms: list[PlacedMachine]
