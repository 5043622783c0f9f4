"""Why a node or a group is as it is, and why a job waits, from what the passes recorded."""

from reconciler.model.errors import InputError, Mistake, did_you_mean
from reconciler.model.explanation import Explanation
from reconciler.model.fleet import Fleet
from reconciler.model.plan import Plan
from reconciler.model.policy import Policy
from reconciler.model.snapshot import Snapshot
from reconciler.planner.explain.group import explain_group
from reconciler.planner.explain.job import explain_job
from reconciler.planner.explain.node import explain_node
from reconciler.planner.passes.diagnose import use_room
from reconciler.planner.plan import decide

_MOST_JOBS = 20


def explain(
    name: str, policy: Policy, fleet: Fleet, snapshot: Snapshot
) -> tuple[Plan, list[Explanation]]:
    """Everything that goes by this name. An array's id stands for its parts, waiting ones first."""
    plan, state = decide(policy, fleet, snapshot)
    use_room(state)
    jobs = [job for job in state.snapshot.jobs if name in (job.id, job.id.partition("_")[0])]
    jobs.sort(key=lambda job: (job.state == "running", job.id, job.group, job.runs_on))
    found = [
        *([explain_node(name, state, plan)] if name in fleet else []),
        *([explain_group(name, state, plan)] if name in policy.groups else []),
        *(explain_job(job, state, plan) for job in jobs[:_MOST_JOBS]),
    ]
    if not found and not plan.problems:
        hint = did_you_mean(name, [*policy.groups, *fleet])
        message = f'"{name}" is no node of the fleet, no group and no job in the queues.{hint}'
        raise InputError(Mistake("explain", None, message))
    return plan, found
