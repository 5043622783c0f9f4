"""What a demand-driven algorithm asks of placement. It says who is next, and never which node."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from reconciler.model.snapshot import Job

Tenants = Sequence[tuple[Job, float]]
"""The jobs that run on one node, each with how many of its slots are there."""
Yields = Callable[[Tenants, int], bool]


class Supply(Protocol):
    """One pool's access to the nodes. A slot is one task's part of one node."""

    @property
    def jobs(self) -> Sequence[Job]:
        """The pending jobs of all groups, most urgent first. A ticket is a place in this list."""

    @property
    def users(self) -> Sequence[str]:
        """By ticket."""

    @property
    def asked(self) -> Sequence[int]:
        """By ticket, the job's slots. Zero for a job that could never run."""

    @property
    def lacks(self) -> Sequence[int]:
        """By ticket, the slots that no pool has found yet."""

    @property
    def found(self) -> Tenants:
        """The slots that all pools have found so far, in order. Drained ones are negative."""

    @property
    def is_spent(self) -> bool:
        """No job can get anything more in this round."""

    @property
    def has_coming(self) -> bool:
        """Some busy node is on its way to a group, and no job counts on it yet."""

    def waiting(self, tickets: Iterable[int]) -> Iterator[int]:
        """Those that are the pool's, lack slots and, when their turn comes, may yet get some."""

    def serve(self, ticket: int, *, one_turn: bool = False) -> int:
        """Find slots in the group's room, then on idle and spare nodes. Returns how many.

        One turn is as many nodes as one task spans.
        """

    def preempt(self, ticket: int, yields: Yields | None, *, one_turn: bool = False) -> int:
        """The same, on busy nodes: those on their way to the group, then other groups'.

        `yields` is told a node's tenants and the slots that the job would get there, and changes
        nothing. If it refuses, it is never asked about that node again. With None, no further node
        is drained. A wide task gets all that it lacks or nothing. A job that asks for more than one
        turn also keeps later ones from draining the busy nodes of its own group that it waits for.
        """
