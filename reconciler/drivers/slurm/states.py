"""What a node's state means. A state is a base and flags, such as `MIXED+DRAIN`."""

SUSPENDED = "SUSPENDED_JOB"
"""A flag of our own, because Slurm calls a node idle while its jobs are suspended."""

WORKING = frozenset({"ALLOCATED", "MIXED", "COMPLETING", SUSPENDED})
ASLEEP = frozenset({"POWER", "POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"})
SILENT = frozenset({"NOT_RESPONDING", "UNKNOWN"})

REBOOTED = "reconcile: rebooted"
AFTER_REBOOT = ("Node unexpectedly rebooted", "Not responding", REBOOTED)
"""The reasons of a node that is down only because it was rebooted."""

USABLE = (
    WORKING
    | ASLEEP
    | {"IDLE", "DRAIN", "PLANNED", "CLOUD", "DYNAMIC", "DYNAMIC_FUTURE", "DYNAMIC_NORM"}
)
"""Any other word holds the node, including one that a later Slurm brings."""

RESERVED = frozenset({"RESERVED", "MAINTENANCE"})
"""These don't hold a node that is behind our fence, or it could not come home."""
