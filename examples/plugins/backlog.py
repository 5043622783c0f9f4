"""Shares the pool out in proportion to each group's tasks."""

from collections import Counter

from reconciler.plugins.interface import Counts, Options, PoolView

OPTIONS = {
    "properties": {
        "tasks_per_node": {
            "description": "How many tasks are worth one node.",
            "type": "integer",
            "minimum": 1,
            "default": 1,
        },
    },
}


def decide(pool: PoolView, options: Options) -> Counts:
    tasks: Counter[str] = Counter()
    for job in pool.jobs:
        if job.state != "blocked":
            tasks[job.group] += job.count
    wants = {group: -(-tasks[group] // options["tasks_per_node"]) for group in pool.groups}
    total = sum(wants.values())
    if total <= pool.size:
        return wants
    return {group: want * pool.size // total for group, want in wants.items()}
