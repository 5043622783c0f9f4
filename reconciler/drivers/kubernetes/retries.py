"""Whether a Job would run a pod again. Its controller takes an eviction for a failure."""

from collections.abc import Iterator, Sequence

from reconciler.drivers.kubernetes.controllers import FailureRule, KubeJob
from reconciler.drivers.kubernetes.objects import Pod

_INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
_UNCOUNTED = "batch.kubernetes.io/job-tracking"
# A program that is told to stop gives up with 1, or dies of SIGKILL or SIGTERM.
_EXIT_CODES = (1, 137, 143)


def would_fail(job: KubeJob, pod: Pod, pods: Sequence[Pod], evicted_too: int) -> str:
    """The setting that evicting `pod` would fall foul of. `pods` are all that the Job has."""
    spec = job.spec
    actions = set(_possible_actions(job, pod))
    if actions == {"Ignore"}:
        return ""
    if actions - {"Ignore", "Count"}:
        return "podFailurePolicy"
    per_index = spec.backoff_limit_per_index
    so_far = pod.metadata.annotations.get(_INDEX_FAILURES, "")
    if per_index is not None and not (so_far.isdecimal() and int(so_far) < per_index):
        return f"backoffLimitPerIndex: {per_index}"
    if _failures(job, pods) + evicted_too >= spec.backoff_limit:
        return f"backoffLimit: {spec.backoff_limit}"
    return ""


def _possible_actions(job: KubeJob, pod: Pod) -> Iterator[str]:
    """The first rule that matches decides, and only DisruptionTarget is sure to match."""
    for rule in job.spec.pod_failure_policy.rules:
        patterns = {(one.type, one.status) for one in rule.on_pod_conditions or ()}
        if ("DisruptionTarget", "True") in patterns:
            yield rule.action
            return
        if _may_match(rule, pod):
            yield rule.action
    yield "Count"


def _may_match(rule: FailureRule, pod: Pod) -> bool:
    if codes := rule.on_exit_codes:
        return any((code in codes.values) == (codes.operator == "In") for code in _EXIT_CODES)
    has = {(one.type, one.status) for one in pod.status.conditions}
    # Conditions such as Ready turn false as it stops.
    return any(
        one.status != "True" or (one.type, one.status) in has
        for one in rule.on_pod_conditions or ()
    )


def _failures(job: KubeJob, pods: Sequence[Pod]) -> int:
    """With the pods that are ending or have gone, and that its controller has yet to count."""
    status = job.status
    ending = [pod for pod in pods if pod.is_terminating]
    uncounted = sum(_UNCOUNTED in pod.metadata.finalizers for pod in ending)
    unnoticed = status.active - (len(pods) - len(ending))
    return status.failed + len(status.uncounted_terminated_pods.failed) + max(uncounted, unnoticed)
