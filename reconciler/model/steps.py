"""The site's own steps: what is run on a node between two groups, or to maintain it."""

import re
from dataclasses import field
from datetime import datetime
from pathlib import Path
from typing import Literal

from reconciler.model.frozen import frozen
from reconciler.model.specs import Template

Kind = Literal["ansible", "pyinfra", "command", "reboot", "power"]
Stage = Literal["maintenance", "done_when", "on_leave", "on_join", "health", "power"]

_LONGEST_LABEL = 60


@frozen
class SiteStep:
    kind: Kind
    timeout_s: float
    text: str = ""
    """The command or the path, as the policy has it."""
    command: Template | None = None
    path: Path | None = None
    words: frozenset[str] = field(default=frozenset(), repr=False)
    """Those of its command or its files, among which are the variables that it reads."""

    @property
    def summary(self) -> str:
        text = self.path.name if self.path else re.sub(r"\s+", " ", self.text).strip()
        return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"


@frozen
class StagedStep:
    """A step in its place in a list."""

    stage: Stage
    index: int
    step: SiteStep

    @property
    def label(self) -> str:
        kind = "" if self.stage in ("health", "done_when", "power") else self.step.kind
        return " ".join(filter(None, (f"{self.stage}:", kind, self.step.summary)))

    @property
    def key(self) -> str:
        """What the state remembers it by, so that an edited list is run again from the edit."""
        return f"{self.index} {self.label}"

    @property
    def disrupts(self) -> bool:
        """It may harm a job that runs meanwhile, as no check and no switching on does."""
        return self.stage not in ("health", "done_when") and self != POWER_ON


POWER_CHECK, POWER_OFF, POWER_ON = (
    StagedStep("power", 0, SiteStep("power", 0, text)) for text in ("check", "off", "on")
)
"""Their time limit is the policy's, in `power`."""


@frozen
class Progress:
    """How far a node is through the steps of one move. None is spare."""

    source: str | None
    destination: str | None
    maintenance: str = ""
    in_place: bool = False
    """It leaves and joins nothing, so only its maintenance and its health check are due."""
    step: str = ""
    """The last that was started. Until there is one, the node is as it was."""
    done: tuple[str, ...] = ()
    joined: bool = False
    """A step of `on_join` has been started, so the destination's `on_leave` is due if it turns."""
    rebooted: bool = False
    """Its schedulers may have yet to be told of a reboot."""
    finished: bool = False
    silent_since: datetime | None = None
    """Since when it has not answered one of its systems, between or after its steps."""
    power: Literal["", "off", "on"] = ""
    """It is to be switched off, or to be switched on before any other step."""

    @property
    def is_off(self) -> bool:
        """We have switched it off, or may have, and it has yet to come back."""
        if self.power == "on":
            return POWER_ON.key not in self.done
        return self.power == "off" and self.step == POWER_OFF.label

    @property
    def is_at_rest(self) -> bool:
        """It is off, and stays so until a move wants it."""
        return self.power == "off" and self.finished

    @property
    def is_between_steps(self) -> bool:
        """The last step that was started has ended."""
        return bool(self.done) and self.done[-1].partition(" ")[2] == self.step
