"""What `reconcile doctor` checks on a Kubernetes cluster."""

from collections.abc import Iterator

from reconciler.drivers.interface import Sightings
from reconciler.drivers.kubernetes.kubectl import Kubectl
from reconciler.model.finding import Finding


def check_access(kubectl: Kubectl, *, evicts: bool) -> Iterator[Finding]:
    needs: dict[str, tuple[str, ...]] = {"patch nodes": ("patch", "nodes")}
    if evicts:
        needs["create pods/eviction"] = ("create", "pods", "--subresource=eviction")
    questions = [kubectl.command("auth", "can-i", "-A", *words) for words in needs.values()]
    where = (kubectl.host,)
    for need, answer in zip(needs, kubectl.runner.run(questions), strict=True):
        if answer.ok:
            yield Finding("ok", "kubernetes", f"kubectl may {need}", nodes=where)
            continue
        cause = "" if answer.text.startswith("no") else f" ({answer.complaint})"
        remedy = f"Bind its account to a ClusterRole that may {need}."
        yield Finding("error", "kubernetes", f"kubectl may not {need}{cause}", remedy, where)


def check_nodes(sightings: Sightings) -> Iterator[Finding]:
    for name, seen in sightings.items():
        if seen.unknown:
            yield Finding("error", "kubernetes", seen.unknown, nodes=(name,))
        elif seen.held:
            remedy = "It is not moved until that is lifted."
            yield Finding("warning", "kubernetes", seen.held, remedy, (name,))
        elif seen.barred:
            remedy = "Mend that, set reconcile_name, or leave it out of the group's nodes."
            yield Finding("warning", "kubernetes", seen.barred[0].reason, remedy, (name,))
        else:
            yield Finding("ok", "kubernetes", "registered and ready", nodes=(name,))
