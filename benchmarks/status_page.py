"""Writes the page of docs/status.png, from a day on a simulated campus.

python -m benchmarks.status_page FOLDER
"""

import sys
from pathlib import Path

from reconciler.model.snapshot import Job
from tests.support.days import Days
from tests.support.site import Site

site = Site(Path(sys.argv[1]))
days = Days(site, 2)
days.watch(30)
days.cluster.advance(5400)
days.watch(6)
days.cluster.hold("c07", "NHC: /scratch is not mounted")
days.watch(7)
days.cluster.submit(Job("4711", "gpu", "pending", "u3", gpus=16, runtime_s=3600))
days.cluster.submit(Job("4720", "gpu", "pending", "u5", 6, cpus=8, runtime_s=6 * 3600))
days.watch(2.5)
days.cluster.submit(Job("4733", "physics", "pending", "u7", 7, cpus=8, runtime_s=7200))
days.watch(0.85)
print(site.run("status", "--html", "status.html").stdout)
print(site.run("report", "--since", "2d", "--html", "report.html").stdout)
