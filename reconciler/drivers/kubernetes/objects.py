"""The parts of Kubernetes objects that we read. The rest, pods' variables too, is never decoded."""

from datetime import datetime
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")

Quantities = dict[str, str]


class _Object(Struct, rename="camel", frozen=True, gc=False):
    pass


class Condition(_Object, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class Taint(_Object, frozen=True):
    key: str
    effect: str
    value: str = ""


class FieldOwner(_Object, frozen=True):
    manager: str = ""
    fields_v1: dict[str, Any] = field(default_factory=dict)


class NodeMetadata(_Object, frozen=True):
    name: str
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    managed_fields: tuple[FieldOwner, ...] = ()


class NodeSpec(_Object, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(_Object, frozen=True):
    capacity: Quantities = field(default_factory=dict)
    allocatable: Quantities = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class KubeNode(_Object, frozen=True):
    metadata: NodeMetadata
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: NodeStatus = field(default_factory=NodeStatus)


class Owner(_Object, frozen=True):
    kind: str
    controller: bool = False


class PodMetadata(_Object, frozen=True):
    name: str
    namespace: str
    uid: str = ""
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[Owner, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class Resources(_Object, frozen=True):
    requests: Quantities = field(default_factory=dict)


class Port(_Object, frozen=True):
    host_port: int = 0


class Container(_Object, frozen=True):
    resources: Resources = field(default_factory=Resources)
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class Requirement(_Object, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Term(_Object, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class NodeSelector(_Object, frozen=True):
    node_selector_terms: tuple[Term, ...] = ()


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(_Object, frozen=True):
    required: NodeSelector = field(default_factory=NodeSelector, name=_REQUIRED)


class PodTerm(_Object, frozen=True):
    topology_key: str = ""


class PodAntiAffinity(_Object, frozen=True):
    required: tuple[PodTerm, ...] = field(default=(), name=_REQUIRED)


class Affinity(_Object, frozen=True):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_anti_affinity: PodAntiAffinity = field(default_factory=PodAntiAffinity)


class Toleration(_Object, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class PodSpec(_Object, frozen=True):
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


class PodStatus(_Object, frozen=True):
    conditions: tuple[Condition, ...] = ()
    nominated_node_name: str = ""
    start_time: datetime | None = None


class Pod(_Object, frozen=True):
    metadata: PodMetadata
    spec: PodSpec
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def controller(self) -> str | None:
        """The kind of object that replaces it when it goes."""
        owners = self.metadata.owner_references
        return next((owner.kind for owner in owners if owner.controller), None)

    @property
    def is_work(self) -> bool:
        """False for DaemonSet and mirror pods, which belong to the node and never leave it."""
        mirror = "kubernetes.io/config.mirror" in self.metadata.annotations
        return not mirror and self.controller != "DaemonSet"


class PageMetadata(_Object, frozen=True):
    next: str = field(default="", name="continue")


class Page(_Object, Generic[T], frozen=True):
    metadata: PageMetadata
    items: list[T]


def condition(conditions: tuple[Condition, ...], kind: str) -> Condition | None:
    return next((one for one in conditions if one.type == kind), None)
