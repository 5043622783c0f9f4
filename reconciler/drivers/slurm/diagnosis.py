"""What `reconcile doctor` checks of a cluster."""

from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from reconciler.drivers.interface import Sightings
from reconciler.drivers.naming import Names
from reconciler.drivers.slurm import membership, sets
from reconciler.drivers.slurm.cluster import Cluster
from reconciler.drivers.slurm.controllers import Reading
from reconciler.drivers.slurm.sightings import UNKNOWN_TO_SLURM
from reconciler.drivers.slurm.spec import SlurmSpec
from reconciler.model.finding import Finding
from reconciler.model.names import fold

_OLDEST_TESTED = (22, 5)
_AS_ADMINISTRATOR = (
    "Connect as root or SlurmUser, set ansible_become=true, or give the account "
    "AdminLevel=Administrator."
)


def diagnose(
    reading: Reading,
    host: str,
    specs: Mapping[str, SlurmSpec],
    names: Names,
    seen: Sightings,
) -> list[Finding]:
    cluster = reading.cluster
    findings = [
        _version(cluster, host),
        *_access(cluster, host),
        *_settings(cluster),
        *_nodes(seen),
        *_files(reading),
        *_without_files(specs),
        *_includes(cluster, {file.path for file in reading.files}),
    ]
    for group, spec in specs.items():
        findings += _partition(cluster, group, spec)
        if others := cluster.members(spec.partition).difference(names.in_inventory):
            message = f"in partition {spec.partition} but not in the fleet, so left alone"
            findings.append(Finding("ok", "names", message, nodes=tuple(others)))
    return findings


def _version(cluster: Cluster, host: str) -> Finding:
    version = cluster.config.get("SLURM_VERSION", "0.0")
    message = f"Slurm {version} answers for the cluster {cluster.name}"
    if cluster.release >= _OLDEST_TESTED:
        return Finding("ok", "slurm", message, nodes=(host,))
    remedy = "Releases before 22.05 are untested: try a staging cluster first."
    return Finding("warning", "slurm", message, remedy, (host,))


def _access(cluster: Cluster, host: str) -> Iterator[Finding]:
    if cluster.admin_level == "Administrator":
        yield Finding("ok", "privilege", f"{cluster.account} may change Slurm", nodes=(host,))
    else:
        message = f"{cluster.account} may not change Slurm's nodes and partitions"
        yield Finding("error", "privilege", message, _AS_ADMINISTRATOR, (host,))
    for what, check in (("jobs", "queue"), ("reservations", "reservations")):
        if cluster.hides(what):
            message = f"PrivateData={what} hides other users' {what} from {cluster.account}"
            yield Finding("error", check, message, _AS_ADMINISTRATOR, (host,))


def _settings(cluster: Cluster) -> Iterator[Finding]:
    if cluster.refuses_wide:
        limits = cluster.config.get("EnforcePartLimits", "NO")
        cause = "this release of Slurm" if limits == "NO" else f"EnforcePartLimits={limits}"
        message = (
            f"{cause} rejects a job that is wider than its partition, so it never shows as demand. "
            "A node that is lent to another system still counts, but one that has moved to "
            "another partition or to spare does not"
        )
        remedy = "Give each group a `min` that fits its widest job."
        yield Finding("ok" if limits == "NO" else "warning", "submissions", message, remedy)
    if cluster.preempts:
        setting = f"PreemptType={cluster.config['PreemptType']}"
        yield Finding("ok", "preemption", f"with {setting}, nodes drain between partitions")


def _nodes(seen: Sightings) -> Iterator[Finding]:
    causes: dict[tuple[str, str], list[str]] = {}
    for name, sighting in seen.items():
        unmatched = any(bar.reason == UNKNOWN_TO_SLURM for bar in sighting.barred)
        stranger = unmatched and (sighting.anchored or UNKNOWN_TO_SLURM)
        if cause := sighting.unknown or stranger:
            causes.setdefault(("names", cause), []).append(name)
        elif sighting.anchored:
            causes.setdefault(("lending", sighting.anchored), []).append(name)
    for (check, cause), names in causes.items():
        message, _, remedy = cause.partition(": ")
        yield Finding("warning", check, message, f"{remedy[0].upper()}{remedy[1:]}.", tuple(names))


def _files(reading: Reading) -> Iterator[Finding]:
    cluster = reading.cluster
    for cause in reading.unread_files.values():
        yield Finding("error", "membership", cause, "Mend that, then run `reconcile`.")
    for file in reading.files:
        for partition, nodes in file.differences(cluster):
            saved = file.saved[partition]
            line = membership.line(partition, file.lasting_members(cluster, partition))
            if saved is None:
                message = f"{file.path} has no line for partition {partition}"
                yield Finding("error", "membership", message, f"Add: {line}", (file.host,))
            elif gone := [name for name in saved if not cluster.knows(name)]:
                message = (
                    f"{file.path} lists {fold(gone)}, which Slurm doesn't know: "
                    "that can stop the controller at its next reconfigure"
                )
                yield Finding("error", "membership", message, f"Write: {line}", (file.host,))
            elif nodes:
                message = f"{file.path} differs from partition {partition} in {fold(nodes)}"
                remedy = f"Run `reconcile`, or write: {line}"
                yield Finding("warning", "membership", message, remedy, (file.host,))
            else:
                message = f"{file.path} matches partition {partition}"
                yield Finding("ok", "membership", message, nodes=(file.host,))


def _without_files(specs: Mapping[str, SlurmSpec]) -> Iterator[Finding]:
    if groups := [group for group, spec in specs.items() if not spec.membership_file]:
        message = f"a reconfigure or a restart of Slurm undoes the moves of {', '.join(groups)}"
        key = f"groups.{groups[0]}.membership_file" if len(groups) == 1 else "their membership_file"
        remedy = f"Set {key}, and include that file in slurm.conf."
        yield Finding("warning", "membership", message, remedy)


def _includes(cluster: Cluster, paths: set[str]) -> Iterator[Finding]:
    """A configless controller sends nodes only the files that are included by a bare name."""
    if "enable_configless" not in cluster.config.get("SlurmctldParameters", ""):
        return
    for path in sorted(paths):
        name = PurePosixPath(path).name
        for line in cluster.definitions:
            if line.startswith("Include ") and line.endswith(f"/{name}"):
                message = (
                    f"slurm.conf has `{line}`, which configless mode doesn't send to the nodes, "
                    "so slurmd can't start on one that lacks the file"
                )
                remedy = f"Keep the file beside slurm.conf, and write: Include {name}"
                yield Finding("error", "membership", message, remedy)


def _partition(cluster: Cluster, group: str, spec: SlurmSpec) -> Iterator[Finding]:
    name = spec.partition
    if name not in cluster.partitions:
        remedy = f"Set groups.{group}.partition to one of: {', '.join(cluster.partitions)}."
        yield Finding("error", "partitions", f'Slurm has no partition "{name}"', remedy)
        return
    if not cluster.members(name):
        message = f"partition {name} is empty, so Slurm may reject its jobs and hide its demand"
        yield Finding("warning", "submissions", message, f"Keep groups.{group}.min at 1 or more.")
    if why := sets.why_not_edit(cluster, name):
        message, _, remedy = why.partition(": ")
        yield Finding("warning", "partitions", message, f"To let nodes move in or out: {remedy}.")
    wanted = membership.set_name(name)
    # The controller forgets a partition's sets at its first live update, but slurm.conf has them.
    shown = cluster.partitions[name].get("NodeSets", "").split(",")
    defined = cluster.defined("partitionname", name).get("nodes", "").split(",")
    if spec.membership_file and wanted not in (*shown, *defined):
        file = PurePosixPath(spec.membership_file)
        beside = file.parent == PurePosixPath(cluster.config.get("SLURM_CONF", "")).parent
        included = file.name if beside else file
        message = f"partition {name} doesn't take its nodes from {spec.membership_file}"
        remedy = (
            f"In slurm.conf, put `Include {included}` before the partitions, "
            f"and give this one Nodes={wanted}."
        )
        yield Finding("warning", "membership", message, remedy)
