"""One cluster's API, reached by running kubectl on the first of its hosts that answers."""

import shlex
from collections.abc import Sequence
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import msgspec

from reconciler.drivers.failover import Failover
from reconciler.drivers.kubernetes.controllers import (
    Budget,
    CsiNode,
    KubeJob,
    PersistentVolume,
    Replicated,
    ResourceSlice,
)
from reconciler.drivers.kubernetes.objects import KubeNode, Page, Pod
from reconciler.drivers.kubernetes.spec import KubernetesSpec
from reconciler.model.errors import FailedError
from reconciler.model.frozen import frozen
from reconciler.model.names import fold
from reconciler.remote.commands import Command, Result, Runner

T = TypeVar("T")

MANAGER = "reconcile"
"""The name under which the API server records the fields that we set."""

PAGE_SIZE = 1000


@frozen
class Listing(Generic[T]):
    resource: str
    decoder: msgspec.json.Decoder[Page[T]]
    selector: str = ""
    api: str = "api/v1"


NODES = Listing("nodes", msgspec.json.Decoder(Page[KubeNode]))
PODS = Listing(
    "pods", msgspec.json.Decoder(Page[Pod]), "status.phase!=Succeeded,status.phase!=Failed"
)
JOBS = Listing("jobs", msgspec.json.Decoder(Page[KubeJob]), api="apis/batch/v1")
BUDGETS = Listing("poddisruptionbudgets", msgspec.json.Decoder(Page[Budget]), api="apis/policy/v1")
SLICES = Listing(
    "resourceslices", msgspec.json.Decoder(Page[ResourceSlice]), api="apis/resource.k8s.io/v1"
)
REPLICA_SETS = Listing("replicasets", msgspec.json.Decoder(Page[Replicated]), api="apis/apps/v1")
STATEFUL_SETS = Listing("statefulsets", REPLICA_SETS.decoder, api="apis/apps/v1")
VOLUMES = Listing("persistentvolumes", msgspec.json.Decoder(Page[PersistentVolume]))
CSI_NODES = Listing("csinodes", msgspec.json.Decoder(Page[CsiNode]), api="apis/storage.k8s.io/v1")


class Kubectl(Failover):
    def __init__(self, spec: KubernetesSpec, runner: Runner) -> None:
        super().__init__(spec.hosts, runner)
        flags = {"kubeconfig": spec.kubeconfig, "context": spec.context}
        self._program = ["kubectl", *(f"--{k}={v}" for k, v in flags.items() if v)]

    def command(self, *arguments: str, **settings: Any) -> Command:
        return Command(self.host, shlex.join([*self._program, *arguments]), **settings)

    def page(self, listing: Listing[Any], after: str = "") -> Command:
        # With --raw, kubectl neither decodes the list nor hides who set each field.
        query = {"limit": PAGE_SIZE, "fieldSelector": listing.selector, "continue": after}
        given = urlencode({key: value for key, value in query.items() if value})
        return self.command("get", "--raw", f"/{listing.api}/{listing.resource}?{given}")

    def read(self, listing: Listing[T], first: Result | None = None) -> list[T]:
        """Every object, or FailedError. `first` is the first page, if it has been fetched."""
        page = self._fetch(listing, "", first)
        items = page.items
        while page.metadata.next:
            page = self._fetch(listing, page.metadata.next)
            items += page.items
        return items

    def patch(self, names: Sequence[str], operations: str) -> Command:
        """One JSON patch for many nodes. Each node passes or fails its tests by itself."""
        # Nodes named as arguments would each be fetched first, at five a second.
        stubs = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": n}} for n in names]
        return self.command(
            *("patch", "-f", "-", f"--field-manager={MANAGER}", "--type=json", "-p", operations),
            stdin=b"\n".join(map(msgspec.json.encode, stubs)),
            writes=True,
            timeout_s=60 + len(names) / 5,
            label=f"patch {fold(names)}",
        )

    def evict(self, pod: Pod, *, dry_run: bool = False) -> Command:
        about = pod.metadata
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": about.name},
            # A StatefulSet's next pod has the same name, and may run elsewhere.
            "deleteOptions": {
                "preconditions": {"uid": about.uid},
                "dryRun": ["All"] if dry_run else [],
            },
        }
        path = f"/api/v1/namespaces/{about.namespace}/pods/{about.name}/eviction"
        body = msgspec.json.encode(eviction)
        return self.command("create", "--raw", path, "-f", "-", stdin=body, writes=not dry_run)

    def delete(self, pod: Pod, grace_s: int) -> Command:
        """Unlike an eviction, this asks no disruption budget."""
        about = pod.metadata
        options = {"gracePeriodSeconds": grace_s, "preconditions": {"uid": about.uid}}
        path = f"/api/v1/namespaces/{about.namespace}/pods/{about.name}"
        body = msgspec.json.encode({"apiVersion": "v1", "kind": "DeleteOptions", **options})
        return self.command("delete", "--raw", path, "-f", "-", stdin=body, writes=True)

    def _fetch(self, listing: Listing[T], after: str, fetched: Result | None = None) -> Page[T]:
        def parse(answer: Result) -> Page[T]:
            if not answer.ok:
                raise FailedError(answer.complaint)
            try:
                return listing.decoder.decode(answer.stdout)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise FailedError(f"kubectl's answer is not such a list ({error})") from error

        what = f"Kubernetes {listing.resource}"
        return self._ask(what, lambda: self.page(listing, after), parse, fetched)
