"""What sleeping desks add to a cycle.

tests/lab/run .venv/bin/python -m benchmarks.desks [--repeats N]
"""

import argparse
import socket
import statistics
import subprocess
import time
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from tests.lab.base import scratch, until
from tests.lab.servers.sshd import Ssh
from tests.lab.servers.studio import Desks
from tests.support.site import Site

NAMES = [f"d{number:02}" for number in range(1, 31)]
PORT = 9101
TOTAL = "reconcile_cycle_seconds_sum"


def one_shot(site: Site, transport: str, repeats: int) -> list[float]:
    def once() -> float:
        began = time.monotonic()
        site.apply("--transport", transport)
        return time.monotonic() - began

    return [once() for _ in range(repeats)]


def metrics() -> dict[str, float]:
    with urlopen(f"http://127.0.0.1:{PORT}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return {sample.name: sample.value for family in families for sample in family.samples}


def next_cycle() -> float:
    before = metrics()[TOTAL]
    return until(lambda: metrics()[TOTAL] - before)


def watched(site: Site, desks: Desks, transport: str, repeats: int) -> list[list[float]]:
    """With all awake, and then from the cycle in which a third have dropped their connections."""
    arguments = ("--yes", "--watch", "4s", "--metrics", PORT, "--transport", transport)
    loop = site.start(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        until(lambda: socket.socket().connect_ex(("127.0.0.1", PORT)) == 0)
        next_cycle()
        awake = [next_cycle() for _ in range(repeats)]
        desks.sleep(*NAMES[20:])
        return [awake, [next_cycle() for _ in range(repeats)]]
    finally:
        loop.terminate()
        loop.wait()
        desks.wake(*NAMES[20:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats, ssh = parser.parse_args().repeats, Ssh()
    desks, site = Desks(ssh, NAMES), Site(scratch("site"), ssh.config)
    site.inventory("head ansible_connection=local\n[desks]\nd[01:30]")
    site.policy(
        {
            "version": 1,
            "nodes": "desks",
            "groups": {"render": desks.group()},
            "pools": {
                "main": {"share": "100%", "algorithm": "static", "split": {"render": "100%"}}
            },
            "state": {"host": "head", "path": str(site.folder / "state")},
        }
    )
    site.apply()
    print(
        "| Transport | Cycle | None asleep | A third asleep | The slowest of those |\n"
        + "|---" * 5
        + "|"
    )
    for transport in ("paramiko", "openssh"):
        awake = one_shot(site, transport, repeats)
        desks.sleep(*NAMES[20:])
        rows = {"one-shot": [awake, one_shot(site, transport, repeats)]}
        desks.wake(*NAMES[20:])
        rows["`--watch`"] = watched(site, desks, transport, repeats)
        for cycle, (none, third) in rows.items():
            figures = (statistics.median(none), statistics.median(third), max(third))
            print(
                f"| {transport} | {cycle} | {' | '.join(f'{s:.2f}' for s in figures)} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
