"""The command that reads the queue, with the limits that hold jobs back."""

from typing import NamedTuple

from reconciler.drivers.slurm.reads import ENVIRONMENT, SECTION, SEPARATOR, TIMEOUT_S
from reconciler.remote.commands import Command

OWN_FIELDS = (
    "ArrayJobID",
    "ArrayTaskID",
    "UserName",
    "PriorityLong",
    "SubmitTime",
    "StartTime",
    "EligibleTime",
    "Deadline",
    "TimeLimit",
    "Dependency",
    "NodeList",
    "UserID",
    "Account",
    "HetJobID",
)
BUILD_FIELDS = ("MinTmpDisk", "Sockets", "Cores", "Threads")
"""The least that a node must have, as in `SlurmNode.build`."""
SHARED_FIELDS = (
    "StateCompact",
    "Partition",
    "QOS",
    "NumNodes",
    "MaxNodes",
    "NumCPUs",
    "NumTasks",
    "cpus-per-task",
    "MinCpus",
    "MinMemory",
    "tres-alloc",
    "tres-per-node",
    "tres-per-socket",
    "tres-per-job",
    "tres-per-task",
    "OverSubscribe",
    "Exclusive",  # A release that lacks it leaves it empty.
    "Requeue",
    "BatchFlag",
    "ReqNodes",
    "ExcNodes",
    "Licenses",
    "Reservation",
    *BUILD_FIELDS,
    "Contiguous",
    "ReqSwitch",
    "Wait4Switch",
    "Feature",
    "Reason",
)
"""These come last, as most jobs have them in common with many others, and are parsed once."""

# Limits are read after the jobs. A job that starts in between then counts twice, and not never.
# Nearly all that scontrol prints is limits that aren't set, such as `cpu=N(12)`.
_LIMITS = rf"""
echo '{SECTION}limits'
{{ scontrol -o show licenses && scontrol -o show assoc_mgr flags=assoc,qos; echo "status $?"; }} |
  awk '{{ last = $0; sub(/ Comment=.*/, ""); gsub(/[^ ,={{]+=N\([0-9.]*\),?/, ""); print }}
    END {{ exit last != "status 0" }}'
"""


class Row(NamedTuple):
    """`OWN_FIELDS`, and then all of `SHARED_FIELDS` as one text."""

    number: str
    tasks: str
    user: str
    priority: str
    submitted: str
    started: str
    eligible: str
    deadline: str
    time_limit: str
    dependency: str
    nodes: str
    uid: str
    account: str
    leader: str
    """The first component of its heterogeneous job, or `N/A`."""
    shared: str


def queue(host: str) -> Command:
    # A field with a suffix and no width is never cut. Job names are free text, and not needed.
    fields = rf":\{ord(SEPARATOR):03o},".join(OWN_FIELDS + SHARED_FIELDS) + ":"
    states = "PENDING,RUNNING,CONFIGURING,SUSPENDED,STOPPED"
    script = (
        f"{ENVIRONMENT}fields=$(printf '{fields}')\n"
        f'squeue --local -a -h -t {states} -O "$fields" || exit{_LIMITS}'
    )
    return Command(host, script, timeout_s=TIMEOUT_S, label="read Slurm's queue")


def parse(text: str) -> tuple[list[Row], str]:
    """The jobs, and the text of the limits. Raises ValueError on a line that is not understood."""
    jobs, marker, limits = text.rpartition(f"{SECTION}limits\n")
    if not marker or (jobs.strip() and SEPARATOR not in jobs):
        raise ValueError("no fields")
    # A line with no separator is the rest of a reason that holds a newline.
    lines = (line for line in jobs.split("\n") if SEPARATOR in line)
    try:
        return [Row(*line.split(SEPARATOR, len(OWN_FIELDS))) for line in lines], limits
    except TypeError as error:
        raise ValueError("too few fields") from error
