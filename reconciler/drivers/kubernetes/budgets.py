"""Which disruption budgets keep a pod. One that lets pods go in turn keeps none."""

from collections.abc import Sequence

from reconciler.drivers.kubernetes.controllers import Budget
from reconciler.drivers.kubernetes.objects import Pod, condition
from reconciler.drivers.kubernetes.selectors import selects


def covers(budget: Budget, pod: Pod) -> bool:
    return budget.metadata.namespace == pod.metadata.namespace and selects(
        budget.spec.selector, pod.metadata.labels
    )


def refuses(budget: Budget, pod: Pod) -> bool:
    """Whether it forbids evicting a running pod that it covers just now."""
    status = budget.status
    if not pod.is_ready and (
        budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0
    ):
        return False
    return not status.disruptions_allowed


def never_opens(budget: Budget) -> bool:
    """It wants every pod that there is, or its controller can't work out how many there are."""
    status = budget.status
    verdict = condition(status.conditions, "DisruptionAllowed")
    broken = verdict is not None and verdict.reason == "SyncFailed"
    return broken or status.desired_healthy >= status.expected_pods


def is_reopening(budget: Budget, pods: Sequence[Pod]) -> bool:
    """Whether it waits only for pods that are being replaced."""
    covered = [pod for pod in pods if covers(budget, pod)]
    if any(pod.is_terminating for pod in covered):
        return True
    return sum(pod.is_ready or _is_starting(pod) for pod in covered) > budget.status.desired_healthy


def _is_starting(pod: Pod) -> bool:
    verdict = condition(pod.status.conditions, "PodScheduled")
    turned_away = verdict is not None and verdict.status == "False"
    return not (turned_away or any(one.restart_count for one in pod.status.container_statuses))
