"""The site's steps during an apply: starting them, recording how they end, and quarantine."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from reconciler.documents.journal import QUARANTINE
from reconciler.engine.run_context import RunContext
from reconciler.lifecycle import Transition
from reconciler.model import progress as steps
from reconciler.model.plan import Move
from reconciler.model.run import Outcome
from reconciler.model.steps import Progress, StagedStep

RETURN = timedelta(minutes=10)
"""How long a node may take, between or after its steps, to answer its systems again."""


class Stepping:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        cluster, writer = run.cluster, run.writer
        self._policy = cluster.policy
        self._quarantined = sum(
            record.is_quarantined and name in cluster.fleet and not cluster.fleet[name].retire
            for name, record in writer.state.nodes.items()
        )
        self._unwoken = sum(r.is_quarantined and r.is_off for r in writer.state.nodes.values())
        self.running: Collection[str] = cluster.steps.running if cluster.steps else ()

    def progress(self, node: str) -> Progress | None:
        record = self._run.writer.state.nodes.get(node)
        return record.progress if record else None

    def has_begun(self, node: str) -> bool:
        return bool((progress := self.progress(node)) and progress.step)

    def obstacle(self, move: Move) -> Outcome | None:
        """Why no node is drained for this move's steps, and no first step is started."""
        runner, earlier = self._run.cluster.steps, self.progress(move.node)
        if runner is None or not move.steps:
            return None
        most = self._policy.guards.max_failures
        # Work must not wait for nodes that are off because others have failed at other steps.
        wakes = bool(earlier and earlier.is_at_rest)
        count = self._unwoken if wakes else self._quarantined
        exempt = (self.has_begun(move.node) and not wakes) or move.cause == "manual"
        if most is not None and count >= most and not exempt:
            return Outcome("queued", steps.too_many_quarantined(count))
        due = steps.owed(steps.progress_of(move, earlier, self._policy), self._policy)
        lacking = next(filter(None, (runner.lacks(move.node, each.step) for each in due)), "")
        return Outcome("failed", lacking) if lacking else None

    def begin(self, move: Move, *, stays_out: bool) -> None:
        """A node that is to stay out keeps the steps that it is owed, for when it comes back."""
        earlier = self.progress(move.node)
        if (earlier or self._policy.has_steps) and not (stays_out and self.has_begun(move.node)):
            record = self._run.writer.state.record(move.node)
            record.progress = steps.progress_of(move, earlier, self._policy)

    def start(self, step: StagedStep, nodes: Sequence[str]) -> None:
        runner, batch = self._run.cluster.steps, {}
        assert runner
        for node in nodes:
            record = self._run.writer.state.record(node)
            assert record.progress
            batch[node] = record.progress = steps.started(record.progress, step, self._policy)
        self._run.writer.save()
        self._run.journal.site_step(step.label, batch)
        self._run.lock.check()
        runner.start(step, batch, self._run.lock.held)
        self.running = runner.running

    def collect(self) -> dict[str, Outcome | None]:
        """The nodes whose step has ended, with the outcome of each that goes no further."""
        runner = self._run.cluster.steps
        if not (runner and (found := runner.ended())):
            return {}
        self.running = runner.running
        self._run.cluster.runner.written += (each.result for each in found if each.result)
        for each in found:
            record = self._run.writer.state.record(each.node)
            if record.progress and not each.error:
                record.progress = progress = steps.ended(record.progress, each.step, self._policy)
                if steps.completes_maintenance(progress, each.step, self._policy):
                    record.maintained = sorted({*record.maintained, progress.maintenance})
        outcomes: dict[str, Outcome | None] = dict.fromkeys(each.node for each in found)
        errors = {}
        for each in filter(lambda each: each.error, found):
            error = f"{each.step.label}: {each.error}"
            if each.fate == "declined":
                self._run.writer.keep_on(each.node)
                outcomes[each.node] = Outcome("yielded", each.error)
            elif each.fate == "retried":
                outcomes[each.node] = Outcome("failed", error)
            else:
                errors[each.node] = error
        return outcomes | self.quarantine(errors)

    def quarantine(self, errors: Mapping[str, str]) -> dict[str, Outcome]:
        outcomes = {
            node: Outcome("failed", self._run.writer.quarantine(node, error))
            for node, error in errors.items()
        }
        self._quarantined += len(errors)
        self._run.writer.save()
        if errors:
            batch = {node: progress for node in errors if (progress := self.progress(node))}
            self._run.journal.site_step(QUARANTINE, batch)
        return outcomes

    def is_overdue(self, transition: Transition) -> bool:
        """For a node that doesn't answer one of its systems. The first call starts its clock."""
        record, now = (
            self._run.writer.state.record(transition.move.node),
            self._run.cluster.clock.time,
        )
        assert record.progress
        since = record.progress.silent_since or now
        # Telling a scheduler again would make it forget the answer that we are waiting for.
        is_told = any(step.action == "revive" for step in transition.taken)
        rebooted = record.progress.rebooted and not is_told
        record.progress = replace(record.progress, silent_since=since, rebooted=rebooted)
        return now - since > RETURN
