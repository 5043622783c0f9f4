"""CPU time by the fleet's size: each optional key of a policy, then commands on a site with all.

    python benchmarks/keys.py [--nodes 10000] [--only WORDS] [--keep FOLDER]

A key's time is that of two applies, an hour apart, on a simulated cluster.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from commands import SMALL
from offline_plan import MOST_GROWTH
from status import run

SLURM = {"driver": "slurm", "controller": "head"}
WORKER = {"driver": "systemd", "stop_is_safe": True}
BASE = {
    "version": 1,
    "nodes": "compute",
    "groups": {
        "batch": SLURM | {"nodes": "!desks"},
        "physics": SLURM | {"nodes": "!desks"},
        "infer": {"driver": "kubernetes", "host": "head", "nodes": "!desks"},
        "ci": WORKER | {"unit": "runner", "nodes": "!desks"},
        "render": WORKER | {"unit": "render", "nodes": "desks"},
    },
    "pools": {
        "main": {"nodes": "!desks", "share": "100%", "algorithm": "deadline"},
        "desks": {
            "nodes": "desks",
            "share": "100%",
            "algorithm": "static",
            "split": {"render": "100%"},
        },
    },
    "guards": {"max_unknown": "none"},
}
COMMANDS = [
    "validate",
    "doctor",
    "snapshot",
    "--dry-run",
    "explain n00001",
    "explain physics",
    "status",
    "status --format json",
    "status --html status.html",
    "report",
    "report --format csv --html report.html",
    "history --since 1d",
    "history --run last",
    "node remove desks --yes",
    "undo --dry-run",
    "undo --yes",
    "simulate --trace jobs.csv",
    "tune --trace jobs.csv --trials 2 --processes 1",
]


def keys(size):
    """What each adds to the policy. Blocks are in the inventory."""
    loans = {"to": ["batch", "ci"], "max": "50%", "after": "0s", "recall": "4h"}
    window = {"from": "12:00", "to": "18:00", "timezone": "UTC"}
    more = {"physics": {"min": size * 4 // 10}}
    steps = {"on_join": ["reboot"], "on_leave": [{"command": "wipe"}], "health": "true"}
    return {
        "none": {},
        "owns, loans": {"groups": {"physics": {"owns": "bought", "loans": loans}}},
        "prepare": {
            "schedules": [{"name": "class", "when": window, "prepare": "8h", "groups": more}]
        },
        "drain_timeout": {
            "groups": {"batch": {"drain_timeout": "30m", "exclusive": True, "max": size // 5}}
        },
        "blocks": {},
        "consolidate": {"groups": {"infer": {"consolidate": True}}},
        "headroom": {"groups": {"infer": {"headroom": size // 5}}},
        "scale": {"groups": {"ci": {"scale": {"host": "head", "command": "count"}}}},
        "intermittent": {"groups": {"render": {"intermittent": True}}},
        "steps": {"groups": {"batch": steps, "ci": steps}},
        "maintenance": {"maintenance": [{"name": "patch", "steps": ["reboot"], "at_once": "5%"}]},
        "power": {"power": {"method": "commands", "on": "up", "status": "ask", "off_after": "0s"}},
        "notify": {"notify": {"webhook_env": "BENCHMARK_WEBHOOK", "stuck_after": "1d"}},
    }


def merged(base, more):
    if not (isinstance(base, dict) and isinstance(more, dict)):
        return more
    return base | {key: merged(base.get(key), value) for key, value in more.items()}


def inventory(size, chosen, hour):
    """In tenths: 3 busy in batch, 2 of physics, 2 with a replica, 2 spare and 1 of desks."""
    kinds = 3 * ["simulated_group=batch simulated_busy=3h"] + 2 * ["simulated_group=physics"]
    kinds += 2 * ["simulated_group=infer simulated_services=1/4"] + 3 * [""]
    lines, tenth = ["head", "[compute]"], size // 10
    for n in range(size):
        block = f"reconcile_block=spine{n // 512}/leaf{n // 32}" if "blocks" in chosen else ""
        asleep = "intermittent" in chosen and n >= 9 * tenth and n % 3 == 1
        lines.append(f"n{n:05} {kinds[n // tenth]} {block} simulated_asleep={asleep}")
    # With `power` alone there is less work at first, so that spare nodes go off and are woken.
    queue = f"batch {tenth if chosen == ['power'] else 4 * tenth}x2h, ci {tenth}x2h"
    queue += f", physics {2 * tenth}x2h" if hour > 9 else ""
    lines += ["[bought]", f"n[{3 * tenth:05}:{5 * tenth - 1:05}]"]
    lines += ["[desks]", f"n[{9 * tenth:05}:{size - 1:05}]"]
    lines += ["[all:vars]", "ansible_connection=simulated", "reconcile_cpus=64"]
    lines += [f"simulated_time=2027-01-04T{hour:02}:00Z", f'simulated_queue="{queue}"']
    return "\n".join(lines) + "\n"


def trace(size):
    """One whole-node job a node, over an hour, and enough for `tune`."""
    count, groups = max(size, 30), ("batch", "batch", "physics", "ci")
    rows = (f"{3600 * n // count},30m,64,u{n % 50},{groups[n % 4]}\n" for n in range(count))
    return "submit,runtime,cpus,user,partition\n" + "".join(rows)


def applied(folder, size, chosen):
    """Writes the site, and gives the CPU time of its two applies."""
    folder.mkdir(parents=True)
    policy, seconds = BASE, 0
    for name in chosen:
        policy = merged(policy, keys(size)[name])
    (folder / "policy.yaml").write_text(json.dumps(policy, indent=1))
    (folder / "jobs.csv").write_text(trace(size))
    for hour in (9, 10):
        (folder / "hosts.ini").write_text(inventory(size, chosen, hour))
        seconds += run(folder, "--yes")[1]
    return seconds


def row(name, times):
    step = times[-1] / times[-2]
    print(f"{name:48}{''.join(f'{each:8.2f}' for each in times)} {step:9.1f}×", flush=True)
    return step <= MOST_GROWTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--only", default="", help="time only the rows with these words")
    parser.add_argument("--keep", type=Path, help="a new folder, in which the sites stay")
    arguments = parser.parse_args()
    sizes, names = (SMALL, arguments.nodes // 10, arguments.nodes), list(keys(SMALL))
    heads = "".join(f"{size:8,}" for size in sizes)
    print(f"{'CPU SECONDS, BY NODES':48}{heads}  LAST STEP (at most {MOST_GROWTH}×)")
    with tempfile.TemporaryDirectory() as scratch:
        root, met = arguments.keep or Path(scratch), []
        for name in names:
            if arguments.only in name:
                met.append(row(name, [applied(root / name / str(n), n, [name]) for n in sizes]))
        met.append(row("all keys", [applied(root / str(n), n, names) for n in sizes]))
        for command in COMMANDS:
            if arguments.only in command:
                met.append(row(command, [run(root / str(n), *command.split())[1] for n in sizes]))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
