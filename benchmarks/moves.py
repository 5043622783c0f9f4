"""Moves, waits and CPU time beside another release, for docs/backtests.md. Prints Markdown.

python benchmarks/moves.py TRACES OTHER_PYTHON

TRACES is as for backtests.py. OTHER_PYTHON has the other release of reconcile installed.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields
from itertools import product, repeat
from pathlib import Path

from backtests import MACHINES, Cell, seconds, write_site

from reconciler.report import tables


def replay(python, folder, move_s):
    command = [python, Path(__file__).with_name("replay.py"), folder, str(move_s)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(case, arguments):
    move_s, name, percent = case
    cell = Cell(name, percent, argparse.Namespace(**vars(arguments) | {"move_time": move_s}))
    jobs = [
        (each.time, {f.name: getattr(each.job, f.name) for f in fields(each.job)}, each.runtime_s)
        for each in cell.arrivals
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_site(cell.machine, cell.policy("default"), folder)
        Path(folder, "jobs").write_bytes(pickle.dumps(jobs))
        wait_s, moves, cpu_s, _ = replay(sys.executable, folder, move_s)
        other_wait_s, other_moves, other_cpu_s, _ = replay(arguments.other, folder, move_s)
    row = {"Move": f"{move_s // 60} min"} | cell.label
    row |= {
        "Moves": f"{moves:,}",
        "Moves, ratio": f"{moves / other_moves:.2f}",
        "Wait": seconds(wait_s),
        "Wait, ratio": f"{wait_s / other_wait_s:.2f}",
        "CPU s": f"{cpu_s:.0f}",
        "CPU, ratio": f"{cpu_s / other_cpu_s:.1f}",
        "Bound": seconds(cell.bound),
        "Threshold": seconds(cell.mean_wait(cell.threshold)),
        "Threshold's moves": f"{len(cell.threshold.moves):,}",
    }
    print(*row.values(), sep=" | ", file=sys.stderr, flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("traces", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--trace", nargs="+", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--utilisation", nargs="+", type=int, default=[30, 50, 70])
    parser.add_argument("--move-time", nargs="+", type=int, default=[120, 900], help="in seconds")
    parser.add_argument("--processes", type=int, default=1, help="cells to run at once")
    parser.set_defaults(groups="service", jobs=None)
    arguments = parser.parse_args()
    cases = product(arguments.move_time, arguments.trace, arguments.utilisation)
    with ProcessPoolExecutor(arguments.processes) as pool:
        rows = list(pool.map(compare, cases, repeat(arguments)))
    cells = [list(row.values()) for row in rows]
    print(tables.table(list(rows[0]), cells, "markdown", range(2, len(rows[0]))))


if __name__ == "__main__":
    main()
