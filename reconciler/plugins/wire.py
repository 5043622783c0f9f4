"""What passes between the run and a plugin's process."""

from collections.abc import Callable
from dataclasses import fields
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from operator import attrgetter
from threading import Lock
from typing import Any, Literal

from reconciler.model.snapshot import Job, NodeState
from reconciler.model.specs import PluginRef
from reconciler.plugins.description import Description

Message = tuple[Literal["result", "failure", "mistakes", "question", "progress"], Any]


class MisconductError(Exception):
    """The plugin broke its interface. The message goes on from "The plugin NAME"."""


class Line:
    """The plugin's process's end."""

    def __init__(self, requests: Connection, replies: Connection) -> None:
        self.receive = requests.recv
        self.send: Callable[[Message], None] = replies.send
        self._turn = Lock()

    def ask(self, *question: object) -> Any:
        with self._turn:
            self.send(("question", question))
            return self.receive()

    def progress(self) -> None:
        """Start the time limit afresh."""
        self.send(("progress", None))


class Guest:
    """Loads a plugin inside its process. The run calls the methods of a subclass by name."""

    description: Description

    def __init__(self, reference: PluginRef, line: Line) -> None:
        self.line = line


def _send_as_arguments(kind: type[Any]) -> None:
    """Pickle's own way with a frozen, slotted dataclass is several times slower."""
    values = attrgetter(*(field.name for field in fields(kind)))
    ForkingPickler.register(kind, lambda one: (kind, values(one)))


_send_as_arguments(Job)
_send_as_arguments(NodeState)
