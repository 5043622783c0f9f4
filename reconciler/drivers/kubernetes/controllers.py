"""The parts that we read of controllers, disruption budgets, ResourceSlices and storage."""

from datetime import datetime

from msgspec import field

from reconciler.drivers.kubernetes.objects import Condition, KubeObject, LabelSelector, NodeSelector


class Metadata(KubeObject, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)


class ExitCodes(KubeObject, frozen=True):
    operator: str
    values: tuple[int, ...] = ()


class FailureRule(KubeObject, frozen=True):
    action: str
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: tuple[Condition, ...] | None = None


class FailurePolicy(KubeObject, frozen=True):
    rules: tuple[FailureRule, ...] = ()


class JobSpec(KubeObject, frozen=True):
    backoff_limit: int = 0
    backoff_limit_per_index: int | None = None
    pod_failure_policy: FailurePolicy = field(default_factory=FailurePolicy)
    active_deadline_seconds: int = 0


class Uncounted(KubeObject, frozen=True):
    failed: tuple[str, ...] = ()


class JobStatus(KubeObject, frozen=True):
    active: int = 0
    failed: int = 0
    uncounted_terminated_pods: Uncounted = field(default_factory=Uncounted)
    start_time: datetime | None = None


class KubeJob(KubeObject, frozen=True):
    metadata: Metadata
    spec: JobSpec
    status: JobStatus = field(default_factory=JobStatus)


class BudgetSpec(KubeObject, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(KubeObject, frozen=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    conditions: tuple[Condition, ...] = ()


class Budget(KubeObject, frozen=True):
    metadata: Metadata
    spec: BudgetSpec
    status: BudgetStatus = field(default_factory=BudgetStatus)


class SliceSpec(KubeObject, frozen=True):
    node_name: str = ""


class ResourceSlice(KubeObject, frozen=True):
    spec: SliceSpec


class ReplicasSpec(KubeObject, frozen=True):
    replicas: int = 1


class Replicated(KubeObject, frozen=True):
    """A ReplicaSet or a StatefulSet."""

    metadata: Metadata
    spec: ReplicasSpec


class CsiSource(KubeObject, frozen=True):
    driver: str


class VolumeAffinity(KubeObject, frozen=True):
    required: NodeSelector = field(default_factory=NodeSelector)


class PersistentVolumeSpec(KubeObject, frozen=True):
    claim_ref: Metadata | None = None
    access_modes: tuple[str, ...] = ()
    node_affinity: VolumeAffinity = field(default_factory=VolumeAffinity)
    csi: CsiSource | None = None
    nfs: KubeObject | None = None
    local: KubeObject | None = None
    host_path: KubeObject | None = None


class Phase(KubeObject, frozen=True):
    phase: str = ""


class PersistentVolume(KubeObject, frozen=True):
    metadata: Metadata
    spec: PersistentVolumeSpec
    status: Phase = field(default_factory=Phase)


class AttachLimit(KubeObject, frozen=True):
    count: int | None = None


class CsiDriver(KubeObject, frozen=True):
    name: str
    allocatable: AttachLimit = field(default_factory=AttachLimit)


class CsiNodeSpec(KubeObject, frozen=True):
    drivers: tuple[CsiDriver, ...] | None = None


class CsiNode(KubeObject, frozen=True):
    metadata: Metadata
    spec: CsiNodeSpec
