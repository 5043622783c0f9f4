"""The policy's JSON Schema. It checks a policy, types its scalars, and serves editors."""

from reconciler.config.policy import steps
from reconciler.config.policy.power import POWER
from reconciler.config.policy.scale import SCALE
from reconciler.drivers.plugin.spec import PluginSpec
from reconciler.drivers.registry import BUILT_IN
from reconciler.model.policy import PLACEMENTS
from reconciler.schema import shapes as a
from reconciler.schema.shapes import Schema

_SCHEDULED_GROUP = {
    "min": a.bound("The fewest members, in all or for each pattern.", a.count()),
    "max": a.bound("The most members, in all or for each pattern.", a.nullable(a.count())),
    "sla": a.duration("How long after its submission a job with no deadline should start."),
    "lifetime": a.typed(
        "string object null",
        "How long a grant is safe from being contested: a duration, a number of jobs or none.",
        properties={"jobs": a.count("A number of jobs.", least=1)},
        required=["jobs"],
        additionalProperties=False,
    ),
    "idle_timeout": a.nullable(a.duration("A member that is idle for this long becomes spare.")),
    "headroom": a.amount("Free capacity to keep: nodes, or a percentage of its use.", rest=False),
    "regions": a.texts("Where it may have nodes, in order of preference."),
    "preempt": a.choice("What happens to the work on a preempted node.", "drain", "requeue"),
    "drain_timeout": a.nullable(a.duration("Work that outlasts it is requeued or stopped.")),
    "loans": a.keys(
        "The terms on which it lends the nodes that it owns.",
        {
            "to": a.texts("The groups that may borrow."),
            "max": a.amount("How many of its nodes may be lent at once.", rest=False),
            "after": a.duration("How long a node is idle at home before it is lent."),
            "recall": a.nullable(a.duration("A lent node is back within this time.")),
        },
    ),
}
_ANY_GROUP = {
    "nodes": a.texts("Who may join: an Ansible pattern."),
    "owns": a.texts("The nodes that are its own: an Ansible pattern."),
    **_SCHEDULED_GROUP,
    **steps.GROUP_KEYS,
    "exclusive": a.typed("boolean", "Drain a node even between two partitions of one controller."),
    "scale": SCALE,
    "move_time": a.duration("How long a node takes to join it. By default, as measured."),
    "intermittent": a.typed("boolean", "Its hosts are often off, as desks are."),
    "demand": a.keys(
        "Where its queue comes from: a command on a host, or a file.",
        {
            "host": a.text("Where the command runs."),
            "command": a.text("Prints the jobs as JSON or CSV."),
            "timeout": a.duration("How long the command may take."),
            "file": a.line("A JSON or CSV file of jobs."),
        },
    ),
}


def group_keys(driver: object) -> list[str]:
    """Those that a group with this driver may have."""
    kind = BUILT_IN.get(driver) if isinstance(driver, str) else None
    return ["driver", *_ANY_GROUP, *(kind or PluginSpec).keys]


_GROUP = a.keys(
    "A place where nodes work.",
    {
        "driver": a.plugin(
            "What runs the group: a built-in driver, an entry point's name or a plugin.",
            list(BUILT_IN),
            name=a.line("Which resource-control plugin to take, where there are several."),
        ),
        **_ANY_GROUP,
        **{key: value for kind in BUILT_IN.values() for key, value in kind.keys.items()},
        **PluginSpec.keys,
    },
    "driver",
) | {
    "allOf": [
        a.when(
            "driver",
            {"const": name},
            {
                "propertyNames": {
                    "title": f"{name} driver",
                    "enum": group_keys(name),
                },
                "required": list(kind.required),
            },
        )
        for name, kind in BUILT_IN.items()
    ]
}

ALGORITHMS: dict[str, Schema] = {
    "static": {},
    "deadline": {},
    "fair_share": {
        "lease": a.duration("How long a grant is safe from being contested."),
        "cpu_weight": a.number("What a millicore adds to a user's score."),
        "memory_weight": a.number("What a MiB of memory adds to a user's score."),
        "gpu_weight": a.number("What a GPU adds to a user's score."),
    },
    "weighted": {
        "pre_job": a.choice(
            "What a queued pre-job task does to a job's want.", "conservative", "normal", "ignore"
        )
    },
}
"""Each built-in algorithm's options."""


def options_schema(algorithm: str) -> Schema:
    return a.keys(f"The options of {algorithm}.", ALGORITHMS[algorithm])


_POOL = a.keys(
    "A share of the fleet, and the algorithm that divides it among groups.",
    {
        "share": a.amount("Its part of its nodes."),
        "algorithm": a.plugin(
            "A built-in algorithm, an entry point's name or a plugin.", list(ALGORITHMS)
        ),
        "split": a.typed(
            "object", "For static: each group's part.", additionalProperties=a.amount("")
        ),
        "groups": a.texts("The groups that it serves."),
        "nodes": a.texts("The nodes that it is a share of: an Ansible pattern."),
        "lend": a.typed("boolean", "Whether other pools may use what it can't."),
        "options": a.typed("object", "The algorithm's options."),
    },
) | {
    "allOf": [
        a.when("algorithm", {"const": name}, {"properties": {"options": options_schema(name)}})
        for name in ALGORITHMS
    ]
}

_SCHEDULE = a.keys(
    "Changes that hold for a window of time.",
    {
        "name": a.line("Shown in the plan."),
        "when": a.keys(
            "A weekly window, or one between two dates.",
            {
                "days": a.texts("The days on which it opens, such as mon-fri."),
                "from": a.line("A time of day, or a date and time."),
                "to": a.line("A time of day, or a date and time."),
                "timezone": a.line("An IANA name, such as Europe/Berlin."),
            },
        ),
        "prepare": a.duration("How early nodes may be got ready for its opening and its end."),
        "pools": a.named("Changes to pools.", _POOL),
        "groups": a.named("Changes to groups.", a.keys("Changes to a group.", _SCHEDULED_GROUP)),
    },
    "name",
    "when",
)

_REGION = a.keys(
    "A part of the fleet with a budget of its own.",
    {
        "nodes": a.texts("An Ansible pattern."),
        "budget": a.nullable(a.number("The most that its members may cost together.")),
        "cost": a.named("What a node costs in each group.", a.number("") | {"exclusiveMinimum": 0}),
    },
    "nodes",
)

_PLACEMENT = {
    "algorithm": a.choice("How nodes are chosen.", *PLACEMENTS),
    "target_load": a.load("How full to pack nodes when sizing demand."),
    "preempt_above": a.load("Demand drains a busy node only above this load."),
    "seed": a.count("For the random algorithm."),
}

_GUARDS = {
    "in_flight": a.amount("How many nodes may be out of service at once.", rest=False),
    "max_change": a.amount("How many nodes one edit may take out of their groups.", rest=False),
    "max_unknown": a.amount("How many of a group's nodes may be unreadable.", rest=False),
    "max_failures": a.count("No further move starts after this many fail.", least=1),
    "per_hour": a.count("Moves past this rate are deferred."),
    "min_stay": a.duration("Demand doesn't move a node that arrived less than this long ago."),
}

_STATE = {
    "host": a.text("Exactly one host."),
    "path": a.form("string", r"/[^\u0000-\u001f]+", "an absolute path", "A folder on that host."),
}

_NOTIFY = {
    "webhook_env": a.variable(
        "The environment variable that holds the URL of a Slack-compatible webhook."
    ),
    "stuck_after": a.duration("How long something is stuck or refused before it is posted."),
}

SCHEMA: Schema = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "reconcile policy",
    **a.keys(
        "Where a fleet's nodes should work.",
        {
            "version": a.typed("integer", "The version of this format.", const=1),
            "nodes": a.texts("The fleet: an Ansible pattern."),
            "groups": a.named("The places where nodes work.", _GROUP, minProperties=1),
            "pools": a.named(
                "How the fleet is divided.",
                _POOL | {"required": ["share", "algorithm"]},
                minProperties=1,
            ),
            "placement": a.keys("Which nodes move.", _PLACEMENT),
            "guards": a.keys("Safety limits.", {k: a.nullable(v) for k, v in _GUARDS.items()}),
            "regions": a.named("Parts of the fleet with their own budgets.", _REGION),
            "licenses": a.typed("object", "Seats of each licence.", additionalProperties=a.count()),
            "schedules": a.typed("array", "Changes by the clock.", items=_SCHEDULE),
            "maintenance": a.typed("array", "Rolling work on nodes.", items=steps.MAINTENANCE),
            "power": POWER,
            "state": a.keys("Where the lock, the journal and the state are kept.", _STATE),
            "notify": a.keys("Where to post what needs a person.", _NOTIFY, "webhook_env"),
        },
        "version",
        "nodes",
        "groups",
        "pools",
    ),
}
