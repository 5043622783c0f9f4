"""The one setting that we write on a node: whether it is in the pool, and our fence.

It is in the startd's persistent configuration, so it outlasts a restart, which a `condor_drain`
doesn't. The node's START is false unless the mark is `in`, so a node that loses it is closed.
"""

import re
from typing import Self

from reconciler.model.frozen import frozen

ATTRIBUTE = "ReconcileMark"
IN = "in"
NONE = "none"
"""What the node's own configuration says, until we first write it."""

SET_UP = "docs/drivers/htcondor.md"


@frozen
class Fence:
    fleet: str
    is_member: bool
    """It is still draining."""
    destination: str
    """Empty is spare."""

    @classmethod
    def parse(cls, mark: str) -> Self | None:
        parts = re.fullmatch(r"(\w+)/(draining|out)/(.*)", mark)
        return cls(parts[1], parts[2] == "draining", parts[3]) if parts else None

    def __str__(self) -> str:
        return f"{self.fleet}/{'draining' if self.is_member else 'out'}/{self.destination}"


def start_if(mark: str) -> str:
    """A ClassAd expression: what a slot's START would be, with this mark."""
    return rf'eval(replaceall("{ATTRIBUTE}", unparse(Start), "\"{mark}\""))'
