"""What `reconcile doctor` checks on a Kubernetes cluster."""

from collections.abc import Iterator

from reconciler.drivers.interface import Sightings
from reconciler.drivers.kubernetes.kubectl import Kubectl
from reconciler.drivers.kubernetes.reading import Reading
from reconciler.model.finding import Finding


def check_access(kubectl: Kubectl, *, evicts: bool, deletes: bool) -> Iterator[Finding]:
    needs: dict[str, tuple[str, ...]] = {"patch nodes": ("patch", "nodes")}
    if evicts:
        needs["create pods/eviction"] = ("create", "pods", "--subresource=eviction")
    if deletes:
        needs["delete pods"] = ("delete", "pods")
    questions = [kubectl.command("auth", "can-i", "-A", *words) for words in needs.values()]
    where = (kubectl.host,)
    for need, answer in zip(needs, kubectl.runner.run(questions), strict=True):
        if answer.ok:
            yield Finding("ok", "kubernetes", f"kubectl may {need}", nodes=where)
            continue
        cause = "" if answer.text.startswith("no") else f" ({answer.complaint})"
        remedy = f"Bind its account to a ClusterRole that may {need}."
        yield Finding("error", "kubernetes", f"kubectl may not {need}{cause}", remedy, where)


def check_lists(
    reading: Reading, host: str, *, evicts: bool, consolidates: bool
) -> Iterator[Finding]:
    lacks = {}
    if evicts and reading.jobs is None:
        lacks["jobs.batch"] = "no pod of a Job is evicted"
    if evicts and reading.budgets is None:
        lacks["poddisruptionbudgets.policy"] = "a budget that keeps a node isn't named"
    if consolidates:
        stays = "no pod with a volume claim is moved"
        needs = {
            "poddisruptionbudgets.policy": (reading.budgets, "`consolidate` moves no pod"),
            "replicasets.apps and statefulsets.apps": (
                reading.replicas,
                "a scale-down during a move is taken for a replacement that didn't start",
            ),
            "persistentvolumes": (reading.volumes, stays),
            "csinodes.storage.k8s.io": (reading.csi_drivers, stays),
        }
        lacks |= {name: effect for name, (found, effect) in needs.items() if found is None}
    if any(pod.spec.resource_claims for pod in reading.unplaced) and reading.slices is None:
        lacks["resourceslices.resource.k8s.io"] = (
            "a pod with a claim may get a node with no devices"
        )
    for resource, effect in lacks.items():
        message = f"kubectl can't list {resource}, so {effect}"
        remedy = f"Let its ClusterRole list {resource}."
        yield Finding("warning", "kubernetes", message, remedy, (host,))


def check_nodes(sightings: Sightings) -> Iterator[Finding]:
    for name, seen in sightings.items():
        if seen.unknown:
            yield Finding("error", "kubernetes", seen.unknown, nodes=(name,))
        elif seen.stuck:
            yield Finding("error", "kubernetes", seen.stuck, nodes=(name,))
        elif seen.held:
            remedy = "It is not moved until that is lifted."
            yield Finding("warning", "kubernetes", seen.held, remedy, (name,))
        elif seen.barred:
            remedy = "Mend that, set reconcile_name, or leave it out of the group's nodes."
            yield Finding("warning", "kubernetes", seen.barred[0].reason, remedy, (name,))
        else:
            yield Finding("ok", "kubernetes", "registered and ready", nodes=(name,))
