"""The parts of Kubernetes objects that we read. The rest, pods' variables too, is never decoded."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")

Quantities = dict[str, str]


class KubeObject(Struct, rename="camel", frozen=True, gc=False):
    pass


class Condition(KubeObject, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class Taint(KubeObject, frozen=True):
    key: str
    effect: str
    value: str = ""


class FieldOwner(KubeObject, frozen=True):
    manager: str = ""
    fields_v1: dict[str, Any] = field(default_factory=dict)


class NodeMetadata(KubeObject, frozen=True):
    name: str
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    managed_fields: tuple[FieldOwner, ...] = ()


class NodeSpec(KubeObject, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(KubeObject, frozen=True):
    capacity: Quantities = field(default_factory=dict)
    allocatable: Quantities = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class KubeNode(KubeObject, frozen=True):
    metadata: NodeMetadata
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class Owner(KubeObject, frozen=True):
    kind: str
    api_version: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class SpecFields(KubeObject, frozen=True):
    node_name: dict[str, Any] | None = field(default=None, name="f:nodeName")


class PodFields(KubeObject, frozen=True):
    spec: SpecFields | None = field(default=None, name="f:spec")


class PodFieldOwner(KubeObject, frozen=True):
    fields_v1: PodFields | None = None


class PodMetadata(KubeObject, frozen=True):
    name: str
    namespace: str
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()
    managed_fields: tuple[PodFieldOwner, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Resources(KubeObject, frozen=True):
    requests: Quantities = field(default_factory=dict)


class Port(KubeObject, frozen=True):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Container(KubeObject, frozen=True):
    resources: Resources = field(default_factory=Resources)
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class Requirement(KubeObject, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Term(KubeObject, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(KubeObject, frozen=True):
    node_selector_terms: tuple[Term, ...] = ()


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(KubeObject, frozen=True):
    required: NodeSelector = field(default_factory=NodeSelector, name=_REQUIRED)


class LabelSelector(KubeObject, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()


class PodTerm(KubeObject, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class PodAffinity(KubeObject, frozen=True):
    required: tuple[PodTerm, ...] = field(default=(), name=_REQUIRED)


class Affinity(KubeObject, frozen=True):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = field(default_factory=PodAffinity)


class Spread(KubeObject, frozen=True):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class VolumeSource(KubeObject, frozen=True):
    medium: str = ""
    claim_name: str = ""
    read_only: bool = False


class Volume(KubeObject, frozen=True):
    name: str
    empty_dir: VolumeSource | None = None
    persistent_volume_claim: VolumeSource | None = None
    csi: VolumeSource | None = None
    host_path: KubeObject | None = None
    ephemeral: KubeObject | None = None
    config_map: KubeObject | None = None
    secret: KubeObject | None = None
    projected: KubeObject | None = None
    downward_api: KubeObject | None = field(default=None, name="downwardAPI")
    image: KubeObject | None = None
    nfs: KubeObject | None = None


class Toleration(KubeObject, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Claim(KubeObject, frozen=True):
    name: str


class PodSpec(KubeObject, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = field(default_factory=Resources)
    overhead: Quantities = field(default_factory=dict)
    node_selector: dict[str, str] = field(default_factory=dict)
    affinity: Affinity = field(default_factory=Affinity)
    tolerations: tuple[Toleration, ...] = ()
    priority: int = 0
    active_deadline_seconds: int = 0
    termination_grace_period_seconds: int = 30
    restart_policy: str = ""
    resource_claims: tuple[Claim, ...] = ()
    scheduler_name: str = "default-scheduler"
    topology_spread_constraints: tuple[Spread, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Waiting(KubeObject, frozen=True):
    reason: str = ""


class ContainerState(KubeObject, frozen=True):
    waiting: Waiting | None = None


class ContainerStatus(KubeObject, frozen=True):
    restart_count: int = 0
    state: ContainerState | None = None


class PodStatus(KubeObject, frozen=True):
    conditions: tuple[Condition, ...] = ()
    phase: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    nominated_node_name: str = ""
    start_time: datetime | None = None


class Pod(KubeObject, frozen=True):
    metadata: PodMetadata
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def name(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.metadata.owner_references if owner.controller), None)

    @property
    def is_work(self) -> bool:
        """False for DaemonSet and mirror pods, which belong to the node and never leave it."""
        mirror = "kubernetes.io/config.mirror" in self.metadata.annotations
        owner = self.controller
        return not (mirror or (owner and owner.kind == "DaemonSet"))

    @property
    def is_terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def is_ready(self) -> bool:
        ready = condition(self.status.conditions, "Ready")
        return ready is not None and ready.status == "True"

    @property
    def never_ends(self) -> bool:
        ending = self.is_terminating or self.spec.active_deadline_seconds
        return self.spec.restart_policy == "Always" and not ending

    @property
    def names_its_node(self) -> bool:
        """It bypassed the scheduler, whose bindings leave no record of who set the field."""
        owned = (owner.fields_v1 for owner in self.metadata.managed_fields)
        return any(one and one.spec and one.spec.node_name is not None for one in owned)


class PageMetadata(KubeObject, frozen=True):
    next: str = field(default="", name="continue")


class Page(KubeObject, Generic[T], frozen=True):
    metadata: PageMetadata
    items: list[T]


def condition(conditions: tuple[Condition, ...], kind: str) -> Condition | None:
    return next((one for one in conditions if one.type == kind), None)
