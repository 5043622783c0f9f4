"""The say that a fair-share pool has in what the other pools drain."""

from collections.abc import Iterable
from typing import Protocol

from reconciler.balance.supply import Tenants
from reconciler.model.snapshot import Job


class Veto(Protocol):
    def give_up(self, tenants: Tenants) -> bool:
        """Whether a node may be drained."""

    def could_give_up(self, running: Iterable[Job], nodes: int) -> bool:
        """Whether so many nodes of these jobs might be. It errs toward yes."""


def all_give_up(vetoes: Iterable[Veto], tenants: Tenants) -> bool:
    return all(veto.give_up(tenants) for veto in vetoes)
