"""What the allocator is asked."""

from pathlib import Path

from reconciler.model.errors import did_you_mean
from reconciler.model.frozen import frozen
from reconciler.planner.state.fits import FITS

ALGORITHMS = (*FITS, "best")
"""Numbered from 1."""


@frozen
class Request:
    network_file: Path
    host_file: Path
    target_load: float = 1.0
    algorithm: str = "best"
    additional_info: str = ""


def parse_algorithm(text: str) -> str:
    name = text.strip().lower().replace("-", "_").replace(" ", "_")
    numbered = {str(number): name for number, name in enumerate(ALGORITHMS, 1)}
    if name not in ALGORITHMS and name not in numbered:
        choices = ", ".join(f"{number} {name}" for number, name in numbered.items())
        hint = did_you_mean(name, ALGORITHMS) or f" Use {choices}."
        raise ValueError(f"unknown algorithm {text[:40]!r}.{hint}")
    return numbered.get(name, name)
