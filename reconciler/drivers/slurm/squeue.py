"""The command that reads the queue."""

from reconciler.drivers.slurm.reads import ENVIRONMENT, SEPARATOR, TIMEOUT_S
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
)
SHARED_FIELDS = (
    "StateCompact",
    "Partition",
    "NumNodes",
    "NumCPUs",
    "NumTasks",
    "MinCpus",
    "MinMemory",
    "tres-alloc",
    "tres-per-node",
    "tres-per-job",
    "tres-per-task",
    "OverSubscribe",
    "ReqNodes",
    "Reservation",
    "Feature",
    "Reason",
)
"""These come last, as most jobs have them in common with many others, and are parsed once."""


def queue(host: str) -> Command:
    # A field with a suffix and no width is never cut. Job names are free text, and not needed.
    fields = rf":\{ord(SEPARATOR):03o},".join(OWN_FIELDS + SHARED_FIELDS) + ":"
    script = (
        f"{ENVIRONMENT}fields=$(printf '{fields}')\n"
        'exec squeue -a -h -t PENDING,RUNNING,CONFIGURING,SUSPENDED,STOPPED -O "$fields"\n'
    )
    return Command(host, script, timeout_s=TIMEOUT_S, label="read Slurm's queue")
