"""A group's queue, where a command or a file gives it."""

from collections.abc import Mapping, Sequence

from reconciler.drivers.interface import Observation
from reconciler.model.errors import FailedError, InputError, did_you_mean
from reconciler.model.policy import Group
from reconciler.model.snapshot import Job, Problem
from reconciler.model.specs import DemandCommand, DemandFile
from reconciler.remote.commands import Command, Result


def demand_probes(group: Group) -> Sequence[Command]:
    source = group.demand
    if not isinstance(source, DemandCommand):
        return ()
    return [command_probe(source, group.name, f"read the demand of {group.name}")]


def command_probe(source: DemandCommand, group: str, label: str) -> Command:
    from reconciler.drivers.templates import render_command

    script, secrets = render_command(source.command, {"group": {"name": group}})
    return Command(source.host, script, timeout_s=source.timeout_s, label=label, secrets=secrets)


def observe_demand(
    group: Group, groups: Mapping[str, Group], answers: Sequence[Result]
) -> Observation:
    try:
        return Observation(
            jobs=[job for job in _jobs(group, answers) if _counts(job, group, groups)]
        )
    except (InputError, FailedError) as error:
        message = f"The demand of {group.name} can't be read: {error}"
        return Observation(problems=[Problem(message, unread_demand=(group.name,))])


def _counts(job: Job, source: Group, groups: Mapping[str, Group]) -> bool:
    """Groups may share a source. A job counts once, through its own group's if that has one."""
    if job.group not in groups:
        hint = did_you_mean(job.group, groups)
        raise FailedError(f'job {job.id} names the unknown group "{job.group}".{hint}')
    return job.group == source.name or groups[job.group].demand is None


def _jobs(group: Group, answers: Sequence[Result]) -> Sequence[Job]:
    from reconciler.documents.demand import load_jobs, parse_jobs

    if isinstance(group.demand, DemandFile):
        return load_jobs(group.demand.path, group.name)
    (answer,) = answers
    if not answer.ok:
        raise FailedError(f"{answer.command.host}: {answer.complaint}")
    jobs = parse_jobs(answer.stdout, f"output on {answer.command.host}", group.name)
    if answer.stderr.strip() and not jobs:
        # A pipeline whose first program fails still exits 0, and often prints an empty list.
        raise FailedError(
            f"{answer.command.host}: it listed no jobs, and wrote to stderr ({answer.complaint}). "
            "If that is no error, add 2>/dev/null."
        )
    return jobs
