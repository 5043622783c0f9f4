"""Which pods may be evicted, and what keeps a node when some may not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from reconciler.drivers.kubernetes import budgets, fence, retries, volumes
from reconciler.drivers.kubernetes.controllers import KubeJob
from reconciler.drivers.kubernetes.objects import Pod, Taint
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.drivers.kubernetes.selectors import tolerates
from reconciler.drivers.kubernetes.volumes import SAFE_TO_EVICT
from reconciler.model.frozen import frozen
from reconciler.model.words import counted, utc

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_GRACE_S = 30
_JOB = ("batch/v1", "Job")
_ALWAYS_REPLACE = {
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("v1", "ReplicationController"),
}


@frozen
class Obstacle:
    pod: Pod
    why: str
    """Why it may not be evicted, as the rest of a sentence about the pod."""
    passes: bool = False
    """That may change with nobody's help."""

    @property
    def needs_a_person(self) -> bool:
        return self.pod.never_ends and not self.passes


def obstacles(
    reading: Reading, name: str, taint: Taint, also: Sequence[Pod] = ()
) -> list[Obstacle]:
    """What eviction would leave on a node behind `taint`, if the pods in `also` went first."""
    spent = Counter(map(_job_uid, also))
    found = []
    for pod in reading.work_on(name):
        if pod.is_terminating:
            continue
        why = _protected(pod) or ignores_fence(pod, taint) or _lost(reading, pod, spent)
        # Work that ends begins again from nothing, which is what a requeue means.
        why = why or (volumes.local_data(reading, pod) if pod.never_ends else "")
        if obstacle := Obstacle(pod, why) if why else _budgeted(reading, pod):
            found.append(obstacle)
        spent[_job_uid(pod)] += 1
    return found


def describe(reading: Reading, found: Sequence[Obstacle]) -> str:
    """Names the one that will stay longest."""
    if not found:
        return ""

    def stay(one: Obstacle) -> tuple[bool, bool, str, str]:
        end = _end(reading, one.pod)
        return one.needs_a_person, not end, end, one.pod.name

    last = max(found, key=stay)
    end = _end(reading, last.pod)
    ending = f"ends by {end}" if end else "never ends" if last.pod.never_ends else ""
    words = " and ".join(filter(None, (ending, last.why))) or "is running"
    more = f" (and {counted(len(found) - 1, 'more pod')})" if found[1:] else ""
    return f"pod {last.pod.name} {words}{more}"


def grace_s(pod: Pod) -> int:
    """How long a pod whose time is up gets to exit. Zero would drop it while it still runs."""
    return max(1, min(_GRACE_S, pod.spec.termination_grace_period_seconds))


def ignores_fence(pod: Pod, taint: Taint) -> str:
    """How it, or its replacement, gets onto a fenced node."""
    if tolerates(pod.spec.tolerations, taint):
        return f"tolerates the taint {fence.KEY}"
    if pod.controller and pod.names_its_node:
        return "has nodeName in its template"
    return ""


def _protected(pod: Pod) -> str:
    annotations = pod.metadata.annotations
    if annotations.get(SAFE_TO_EVICT) == "false":
        return f"has {SAFE_TO_EVICT}=false"
    # Karpenter also takes a duration here.
    if annotations.get(_DO_NOT_DISRUPT, "false") != "false":
        return f"has {_DO_NOT_DISRUPT}"
    return ""


def _lost(reading: Reading, pod: Pod, spent: Counter[str]) -> str:
    """Why it might not run again. `spent` counts each Job's other evictions."""
    owner = pod.controller
    if owner and (uid := _job_uid(pod)):
        if not (job := _job(reading, pod)):
            return f"belongs to Job {owner.name}, which can't be read"
        siblings = [one for one in reading.pods_in(pod.metadata.namespace) if _job_uid(one) == uid]
        setting = retries.would_fail(job, pod, siblings, spent[uid])
        return setting and f"would fail Job {owner.name} if evicted ({setting})"
    if pod.metadata.annotations.get(SAFE_TO_EVICT) == "true":
        return ""
    if not owner:
        return "has no controller to replace it"
    if (owner.api_version, owner.kind) in _ALWAYS_REPLACE:
        return ""
    return f"belongs to {owner.kind} {owner.name}, which may not replace it"


def _budgeted(reading: Reading, pod: Pod) -> Obstacle | None:
    if pod.status.phase == "Pending":  # The eviction API asks no budget about these.
        return None
    covering = [budget for budget in reading.budgets or () if budgets.covers(budget, pod)]
    names = " and ".join(budget.metadata.name for budget in covering)
    if covering[1:]:
        return Obstacle(pod, f"is under the disruption budgets {names}, and may have only one")
    if not covering or not budgets.refuses(budget := covering[0], pod):
        return None
    if budgets.never_opens(budget):
        return Obstacle(pod, f"is kept by the disruption budget {names}, which lets no pod go")
    if budgets.is_reopening(budget, reading.pods_in(pod.metadata.namespace)):
        return None
    needed = counted(budget.status.desired_healthy + 1, "pod")
    why = f"is kept by the disruption budget {names}, which opens with {needed} ready"
    return Obstacle(pod, why, passes=True)


def _job_uid(pod: Pod) -> str:
    owner = pod.controller
    return owner.uid if owner and (owner.api_version, owner.kind) == _JOB else ""


def _job(reading: Reading, pod: Pod) -> KubeJob | None:
    uid = _job_uid(pod)
    return (reading.jobs or {}).get(uid) if uid else None


def _end(reading: Reading, pod: Pod) -> str:
    return min(_deadlines(pod, _job(reading, pod)), default="")


def _deadlines(pod: Pod, job: KubeJob | None) -> Iterator[str]:
    for limited in (pod, job):
        if limited and limited.status.start_time and limited.spec.active_deadline_seconds:
            # Kubernetes accepts limits that end after the year 9999.
            limit = timedelta(seconds=min(limited.spec.active_deadline_seconds, 2**32))
            yield utc(limited.status.start_time + limit)
