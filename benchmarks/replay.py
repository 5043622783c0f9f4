"""One replay for moves.py, by whichever release of reconcile this Python has."""

import json
import pickle
import sys
import time
from dataclasses import fields
from pathlib import Path
from statistics import fmean

from reconciler.cli.options import Options
from reconciler.cli.site import load_site
from reconciler.model.snapshot import Job
from reconciler.simulation.backtest import Bench, Timing
from reconciler.simulation.scores import fates
from reconciler.simulation.workload import Arrival


def main():
    folder, move_s = Path(sys.argv[1]), int(sys.argv[2])
    site = load_site(Options((folder / "hosts.ini",), folder / "policy.yaml"))
    arrivals = [
        Arrival(at, Job(**{field.name: job[field.name] for field in fields(Job)}), runtime_s)
        for at, job, runtime_s in pickle.loads((folder / "jobs").read_bytes())
    ]
    bench, began = Bench(site.policy, site.fleet, arrivals), time.process_time()
    history = bench.under("default", site.policy, site.fleet, Timing(move_s=move_s))
    cpu_s = time.process_time() - began
    wait_s = fmean(fate.wait_s for fate in fates(arrivals, history, bench.slas))
    print(json.dumps([wait_s, len(history.moves), cpu_s, history.plans]))


if __name__ == "__main__":
    main()
