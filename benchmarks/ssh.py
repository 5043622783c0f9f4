"""Read, change and verify on many SSH hosts, beside Ansible, ClusterShell, pyinfra and paramiko.

    tests/lab/run .venv/bin/python -m benchmarks.ssh

Times are medians of whole runs, start-up included. The tools take turns, and each run is checked.
The hosts' sshd shares this machine's processors. CPU is that of the tool's own process, and is left
out where `ssh` does the work in the background.
"""

import argparse
import compileall
import re
import resource
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import reconciler
from benchmarks.ssh_job import Hosts, Job
from tests.support.waiting import until

TOOLS = {
    "reconcile": Job.reconcile,
    "paramiko": lambda job: job.script("bare_paramiko.py"),
    "pyinfra": Job.pyinfra,
    "clustershell": lambda job: job.script("with_clustershell.py"),
    "ansible": Job.ansible,
    "reconcile-openssh": lambda job: job.reconcile("--transport", "openssh"),
}
IN_PROCESS = ("reconcile", "paramiko", "pyinfra")
METRICS_PORT = 9464


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(job, tool):
    command = TOOLS[tool](job)
    job.reset()
    wall, cpu = time.perf_counter(), cpu_of_children()
    done = subprocess.run(
        command, cwd=job.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    taken = time.perf_counter() - wall, cpu_of_children() - cpu
    said = f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
    assert done.returncode == 0 and job.is_done(), f"{tool} did not do the job:\n{said}"
    if tool.startswith("reconcile"):
        assert any((job.folder / "state/journal").iterdir())
    job.forget()
    return taken


def compare(title, job, tools, repeats):
    """Prints a table, and returns each tool's time."""
    runs = defaultdict(list)
    for tool in tools * repeats:
        runs[tool].append(measure(job, tool))
    medians = {tool: [*map(median, zip(*runs[tool], strict=True))] for tool in tools}
    first_wall, first_cpu = medians[tools[0]]
    print(f"\n| {title} | Time | ÷ {tools[0]} | CPU | ÷ {tools[0]} |\n|---|--:|--:|--:|--:|")
    for tool, (wall, cpu) in medians.items():
        own = f"{cpu:.2f} s | {cpu / first_cpu:.2f}" if tool in IN_PROCESS else " | "
        print(f"| {tool} | {wall:.2f} s | {wall / first_wall:.2f} | {own} |", flush=True)
    return {tool: wall for tool, (wall, _) in medians.items()}


def cycles_so_far():
    """How many cycles the watch has ended, and how long they took together."""
    with suppress(URLError):
        page = (
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{METRICS_PORT}/metrics").read()
        )
        found = dict(re.findall(rb"reconcile_cycle_seconds_(count|sum) (\S+)", page))
        return float(found[b"count"]), float(found[b"sum"])
    return 0, 0


def next_cycle(interval_s):
    count, seconds = cycles_so_far()
    until(lambda: cycles_so_far()[0] > count, timeout=60 + 10 * interval_s)
    later_count, later_seconds = cycles_so_far()
    assert later_count == count + 1, "the cycles follow each other too closely to be told apart"
    return later_seconds - seconds


def watch(job, repeats, pyinfra_s):
    interval_s = 2 + len(job.names) // 100
    command = job.reconcile("--watch", f"{interval_s}s", "--metrics", str(METRICS_PORT))
    cycles = {"with the whole job to do": [], "with nothing to do": []}
    job.reset()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=job.folder, **quiet) as process:
        try:
            until(lambda: cycles_so_far()[0] >= 2, timeout=60 + 10 * interval_s)
            for _ in range(repeats):
                job.reset()
                # A member that we remember, and that has vanished, would be held.
                (job.folder / "state/state.json").unlink()
                for times in cycles.values():
                    times.append(next_cycle(interval_s))
                    assert job.is_done()
        finally:
            process.terminate()
    print(f"\n| Warm --watch cycle, {len(job.names)} hosts | Time | pyinfra's run ÷ it |")
    print("|---|--:|--:|")
    for name, times in cycles.items():
        ratio = f"{pyinfra_s / median(times):.1f}" if pyinfra_s else ""
        print(f"| {name} | {median(times):.2f} s | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--hosts", type=int, nargs="*", default=[10, 100], help="sizes; the last is also watched")
    add("--bastion", type=int, default=50, help="hosts behind a bastion, or 0")
    add("--large", type=int, default=1000, help="hosts for one run beside pyinfra, or 0")
    add("--repeats", type=int, default=3)
    add("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    asked = parser.parse_args()

    # As pip has done for the peers.
    compileall.compile_dir(Path(reconciler.__file__).parent, quiet=1)
    hosts = Hosts(max(*asked.hosts, asked.bastion, asked.large))
    for count in asked.hosts:
        times = compare(f"{count} hosts", Job(hosts, count), asked.tools, asked.repeats)
    if asked.hosts:
        watch(Job(hosts, count), asked.repeats, times.get("pyinfra"))
    if asked.bastion:
        job = Job(hosts, asked.bastion, bastion=True)
        compare(f"{asked.bastion} hosts through a bastion", job, asked.tools, asked.repeats)
    if asked.large:
        tools = [tool for tool in asked.tools if tool in ("reconcile", "pyinfra")]
        compare(f"{asked.large:,} hosts, one run", Job(hosts, asked.large), tools, 1)


if __name__ == "__main__":
    main()
