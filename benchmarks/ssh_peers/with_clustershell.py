"""The job with ClusterShell's library, which saves starting `clush` twice."""

import json
import sys
from pathlib import Path

from ClusterShell.Task import task_self

job = json.loads(Path(sys.argv[1]).read_text())
# Every host gets the same command, so each finds its name in the address that it was reached at.
read, change = (
    "set -- $SSH_CONNECTION; " + job[key].format(host="$3") for key in ("read", "change")
)
task = task_self()
task.set_info("fanout", job["fanout"])
task.set_info("ssh_options", job["ssh_options"])

task.run(read, nodes=",".join(job["hosts"]))
absent = [host for host in job["hosts"] if task.node_retcode(host) == 1]
task.run(change, nodes=",".join(absent))
sys.exit(task.max_retcode())
