"""A `kubernetes` group's keys."""

import re
from collections.abc import Collection
from typing import ClassVar, Self

from reconciler.drivers.descriptor import Descriptor
from reconciler.model.frozen import frozen
from reconciler.model.policy import Group
from reconciler.schema import shapes as a
from reconciler.schema.entry import Entry
from reconciler.schema.scope import Scope

OUR_LABEL = "reconcile/group"

_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_KEY = f"(?:[a-z0-9][a-z0-9.-]{{0,252}}/)?{_WORD}"
_LABEL = f"{_KEY}(?:={_WORD})?"


@frozen
class KubernetesSpec(Descriptor):
    kind = "kubernetes"
    summary = "A Kubernetes node pool."
    keys: ClassVar[a.Schema] = {
        "host": a.text("Where the commands run."),
        "label": a.form(
            "string", _LABEL, "a label, as key=value or only its key", "What marks a member."
        ),
        "block_label": a.form("string", _KEY, "a label's key", "Its value is a node's block."),
        "context": a.line("The kubectl context."),
        "kubeconfig": a.line("The kubeconfig file on the host."),
        "consolidate": a.typed("boolean", "Move pods that never end, to free a node."),
    }
    required = ("host",)
    host_key, hosts_group, noun = "host", "kubectl_hosts", "pool"
    can_consolidate = True

    hosts: tuple[str, ...]
    """Where kubectl runs: the first that answers."""
    label: str
    value: str
    context: str | None = None
    kubeconfig: str | None = None
    block_label: str | None = None
    consolidate: bool = False

    @classmethod
    def read(cls, name: str, group: Entry, scope: Scope, earlier: Collection[Group]) -> Self:
        key, _, value = group["label"].get(OUR_LABEL).partition("=")
        value = value or name
        if not re.fullmatch(_LABEL, f"{key}={value}"):
            group.report('this name can\'t be the value of a label. Give "label" as key=value.')
        hosts = scope.hosts(group["host"])
        context, kubeconfig = group["context"].get(), group["kubeconfig"].get()
        block_label, consolidate = group["block_label"].get(), group["consolidate"].get(False)
        return cls(hosts, key, value, context, kubeconfig, block_label, consolidate)

    @property
    def identity(self) -> str:
        return f"kubernetes label {self.label}={self.value}"

    @property
    def logins(self) -> tuple[str, ...]:
        return self.hosts

    @property
    def consolidates(self) -> bool:
        return self.consolidate

    def clashes_with(self, other: Self, *, share_nodes: bool) -> bool:
        same_way = (self.context, self.kubeconfig) == (other.context, other.kubeconfig)
        return same_way and not set(self.hosts).isdisjoint(other.hosts)


DESCRIPTOR = KubernetesSpec
