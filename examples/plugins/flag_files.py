"""Workers that are steered by files in a folder on each node.

A worker takes work while `member` exists and `paused` doesn't, and keeps `busy` there while it
works. An administrator creates `hold` to keep the node as it is.
"""

from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

from reconciler.plugins.interface import (
    Command,
    Move,
    Observation,
    PluginDriver,
    Result,
    Sighting,
    Sightings,
)

OPTIONS = {
    "properties": {
        "folder": {"description": "Where the files are. {node} is its name.", "type": "string"},
    },
    "required": ["folder"],
}


class FlagFiles(PluginDriver):
    def probes(self, nodes: Sequence[str], *, queue: bool) -> list[Command]:
        return [self._command(node, "ls") for node in nodes]

    def observe(
        self, nodes: Sequence[str], answers: Sequence[Result], *, queue: bool
    ) -> Observation:
        return Observation(dict(zip(nodes, map(self._sight, answers), strict=True)))

    def drain(self, moves: Sequence[Move]) -> Sightings:
        return self._step(moves, "[ ! -e member ] || touch paused")

    def remove(self, moves: Sequence[Move]) -> Sightings:
        return self._step(moves, "[ -e busy ] || rm -f member paused")

    def add(self, moves: Sequence[Move]) -> Sightings:
        return self._step(moves, "touch member && rm -f paused")

    def _step(self, moves: Sequence[Move], change: str) -> Sightings:
        """One round trip to all the nodes at once: check for a hold, write, and read back."""
        commands = []
        for move in moves:
            script = change if move.cause == "retire" else f"[ -e hold ] || {{ {change}; }}"
            commands.append(self._command(move.node, script, writes=True))
            commands.append(self._command(move.node, "ls"))
        results = self.context.runner.run(commands)
        return {
            move.node: replace(self._sight(read), error="" if write.ok else write.complaint)
            for move, write, read in zip(moves, results[::2], results[1::2], strict=True)
        }

    def _command(self, node: str, script: str, *, writes: bool = False) -> Command:
        folder = self.options["folder"].replace("{node}", node)
        return Command(node, f"cd -- {quote(folder)} || exit; {script}", writes=writes)

    def _sight(self, listing: Result) -> Sighting:
        if not listing.ok:
            return Sighting(unknown=listing.complaint)
        files = listing.text.splitlines()
        member = "member" in files
        return Sighting(
            groups=(self.group.name,) if member else (),
            open=member and "paused" not in files,
            drained=member and "paused" in files,
            busy="busy" in files,
            held="it has a hold file" if "hold" in files else "",
        )


DRIVER = FlagFiles
