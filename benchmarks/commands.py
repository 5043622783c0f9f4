"""Start-up beside `pyinfra --version`, then every offline command on sites of three sizes.

    python benchmarks/commands.py [--nodes 10000] [--runs 3] [--only WORDS]

Each site is a simulated cluster, with a snapshot of ten jobs a node. An apply moves half its nodes.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from offline_plan import BIN, MOST_GROWTH, SHAPES, write_site

MOST_OF_PYINFRA = 0.5
SMALL = 10
FORMATS = ("text", "json", "markdown")
COMMANDS = [
    "validate",
    "schema",
    "schema snapshot",
    "plugins",
    "inventory",
    "inventory --list",
    *(f"--snapshot snapshot.json --format {name}" for name in FORMATS),
    "--snapshot snapshot.json --out plan.json",
    "explain n00001 --snapshot snapshot.json",
    "explain g00 --snapshot snapshot.json",
    "explain 42 --snapshot snapshot.json",
    "snapshot",
    "doctor",
    "node check compute",
    "--dry-run",
    *(f"--yes --format {name}" for name in FORMATS),
    "history",
    "history --run last",
    "history n00001",
    "freeze",
    "freeze --lift",
    "simulate --trace trace.swf --group-by user",
    "simulate --trace trace.swf --group-by user --html report.html",
    "allocate ring.graph hosts.ini",
    "allocate ring.graph hosts.ini --format json",
    "init new",
]

POLICY = """\
version: 1
nodes: compute
groups:
  g00: {driver: slurm, controller: head}
  g01: {driver: slurm, controller: head}
  g02: {driver: slurm, controller: head}
  g03:
    driver: systemd
    unit: worker.service
    drain: workerctl pause {{ node.name }}
    undrain: workerctl resume {{ node.name }}
    busy: workerctl is-busy
    drained: none
    files: {/etc/worker.env: worker.env.j2}
    demand: {host: head, command: workerctl queue}
pools:
  deadline: {share: 70%, algorithm: deadline}
  fair_share: {share: 30%, algorithm: fair_share}
schedules:
  - name: night
    when: {days: mon-fri, from: "19:00", to: "07:00", timezone: Europe/Berlin}
    pools: {deadline: {share: 90%}, fair_share: {share: 10%}}
"""
SIMULATED = """
[all:vars]
ansible_connection=simulated
reconcile_cpus=64
reconcile_memory=256000
simulated_group=g00
simulated_queue="g03 {waiting}x8h"
"""


def write_files(folder, size):
    write_site(folder, size, SHAPES["plain"])
    files = {
        "reconcile.toml": ['inventory = "hosts.ini"', 'policy = "policy.yaml"'],
        "hosts.ini": [(folder / "hosts.ini").read_text(), SIMULATED.format(waiting=size // 2)],
        "policy.yaml": [POLICY],
        "worker.env.j2": ["WORKER={{ node.name }}"],
        "ring.graph": [
            f"{size} {size}",
            *(f"{(n - 1) % size + 1} {(n + 1) % size + 1}" for n in range(size)),
        ],
        # One whole-node job a node, over an hour.
        "trace.swf": [
            f"{n + 1} {3600 * n // size} 0 1800 64 -1 -1 64 1800 -1 1 {n % 50} 1 1 1 1 -1 -1"
            for n in range(size)
        ],
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")


def seconds(program, arguments, folder):
    # With bytecode, as an installed package has it.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    done = subprocess.run(
        [BIN / program, *arguments.split()], cwd=folder, env=env, input=b"", capture_output=True
    )
    if done.returncode or not done.stdout:
        sys.exit(f"{program} {arguments}: {(done.stderr or done.stdout).decode()[-2000:]}")
    return time.perf_counter() - began


def start_up(folder, runs):
    commands = [("pyinfra", "--version"), ("reconcile", "--help"), ("reconcile", "validate")]
    _warm, *rounds = ([seconds(*each, folder) for each in commands] for _ in range(1 + 5 * runs))
    peer, *ours = medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(f"{'START-UP':20} SECONDS  OF PYINFRA (at most {MOST_OF_PYINFRA})")
    for command, median in zip(commands, medians, strict=True):
        print(f"{' '.join(command):20} {median:7.3f} {median / peer:11.2f}")
    return max(ours) <= MOST_OF_PYINFRA * peer


def timed(command, folder, runs):
    """Each apply begins from a new cluster. The last is left for `history` to read."""
    times = []
    for _ in range(runs):
        shutil.rmtree(folder / "new", ignore_errors=True)
        if "--yes" in command:
            shutil.rmtree(folder / ".simulated", ignore_errors=True)
        times.append(seconds("reconcile", command, folder))
    return statistics.median(times)


def growth(folders, commands, runs):
    sizes = "".join(f"{size:8,}" for size in folders)
    print(f"\n{'SECONDS, BY NODES':64}{sizes}  LAST STEP (at most {MOST_GROWTH}×)")
    met = True
    for command in commands:
        times = [timed(command, folder, runs) for folder in folders.values()]
        step = times[-1] / times[-2]
        met &= step <= MOST_GROWTH
        print(f"{command:64}{''.join(f'{each:8.2f}' for each in times)} {step:9.1f}×", flush=True)
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="time only the commands with these words")
    arguments = parser.parse_args()
    commands = [command for command in COMMANDS if arguments.only in command]
    with tempfile.TemporaryDirectory() as scratch:
        sizes = (SMALL, arguments.nodes // 10, arguments.nodes)
        folders = {size: Path(scratch, str(size)) for size in sizes}
        for size, folder in folders.items():
            write_files(folder, size)
        met = [start_up(folders[SMALL], arguments.runs), growth(folders, commands, arguments.runs)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
