"""The commands that read a cluster. None writes anything, not even a temporary file."""

import shlex
from typing import Literal

from reconciler.drivers.slurm.fences import PREFIX
from reconciler.remote.commands import Command

TIMEOUT_S = 180
"""A loaded controller is slow, and a client tries each backup in turn before it gives up."""

SECTION = "@@ "
SEPARATOR = "\x1f"

RUNNING_FIELDS = (
    "JobArrayID",
    "UserName",
    "Partition",
    "QOS",
    "StateCompact",
    "Requeue",
    "BatchFlag",
    "StartTime",
    "EndTime",
    "TimeLimit",
    "NodeList",
    "Reservation",
)
QOS_FIELDS = ("Name", "Preempt", "PreemptMode", "PreemptExemptTime", "GraceTime")

Jobs = Literal["always", "if_fenced", "if_fenced_or_preempting", "never"]
"""When to list the running jobs, which costs the controller more than all else."""

ENVIRONMENT = r"""
for name in $(env | sed -n -E 's/^((SQUEUE|SINFO|SCONTROL|SCANCEL)_[A-Za-z0-9_]*)=.*/\1/p'); do
  unset "$name"
done
unset SLURM_CLUSTERS SLURM_JSON SLURM_YAML
export SINFO_LOCAL=1 LC_ALL=C TZ=UTC0 SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
"""

# Sets $nodes to a line of tab-separated fields for each node. This is a tenth of what scontrol
# prints, and the writes check their nodes against it without leaving the host. Free text is cut
# off first, as it may hold anything that looks like a field. Slurm 20.11 has suffixes for flags.
#
# The first line of input may list the only nodes that are wanted, which is much quicker. If that
# list is too long for an argument, or one of its nodes has gone, all are read.
READ_NODES = r"""
read_nodes() {
  nodes=$({ scontrol -a -o show node "$@"; echo "status $?"; } | awk -v OFS='\t' '
    function cut(key,  at, rest) {
      if (!(at = index(line, key))) return ""
      rest = substr(line, at + length(key)); line = substr(line, 1, at - 1)
      return rest
    }
    function field(key,  at, rest) {
      if (!(at = index(line, key))) return ""
      rest = substr(line, at + length(key))
      return substr(rest, 1, index(rest, " ") - 1)
    }
    { last = $0 }
    /^NodeName=/ && index($0, " CfgTRES=") {
      line = $0; cut(" Extra="); cut(" Comment="); reason = cut(" Reason="); gsub(/\t/, " ", reason)
      line = line " "
      state = field(" State=")
      if (state ~ /[*~#%]/) {
        sub(/\*/, "+NOT_RESPONDING", state); sub(/~/, "+POWERED_DOWN", state)
        sub(/#/, "+POWERING_UP", state); sub(/%/, "+POWERING_DOWN", state)
      }
      if ((cpus = field(" CPUEfctv=")) == "") cpus = field(" CPUTot=")
      print field("NodeName="), state, field(" Partitions="), reason, cpus, field(" RealMemory="),
        field(" Gres="), field(" AvailableFeatures="), field(" SuspendTime="), field(" TmpDisk="),
        field(" Sockets="), field(" CoresPerSocket="), field(" ThreadsPerCore=")
    }
    END { exit last != "status 0" }')
}
read -r wanted
read_wanted() { { [ -n "$wanted" ] && read_nodes "$wanted" 2>/dev/null; } || read_nodes; }
"""

_RUNNING = rf"""
running() {{
  case $jobs:$config in
    *_preempting:*preempt/partition_prio* | *_preempting:*preempt/qos*) jobs=always ;;
    *_preempting:*) jobs=if_fenced ;;
  esac
  case $jobs:$reservations in
    always:* | if_fenced:*ReservationName={PREFIX}*) ;;
    *) return 0 ;;
  esac
  echo '{SECTION}running'
  squeue -a -h --local -t RUNNING,CONFIGURING,SUSPENDED,STOPPED \
    -O '{":|,".join(RUNNING_FIELDS)}:' || return
  case $jobs:$config in always:*preempt/qos*)
    echo '{SECTION}qos'
    # Without the answer no job counts as preemptible.
    sacctmgr -n -P show qos format={",".join(QOS_FIELDS)} 2>/dev/null || true
  esac
}}
"""

# The controller doesn't show what a NodeSet selects, nor where a partition's nodes came from once
# it has been edited. A host that is no controller may lack slurm.conf, which gives no lines.
_DEFINITIONS = r"""
show() {
  awk '{ sub(/#.*/, ""); if (sub(/\\[ \t\r]*$/, "")) { line = line $0; next } }
    { $0 = line $0; line = "" }
    tolower($1) ~ /^(include$|partitionname=|nodeset=)/' "$1" </dev/null |
    while read -r word rest; do
      case $word in
        *=*) printf '%s\n' "$word $rest" ;;
        *) printf '%s\n' "Include $rest"; show "$rest" ;;
      esac
    done
}
definitions() (
  conf=$(printf '%s\n' "$config" | sed -n 's/^SLURM_CONF *= //p')
  [ -r "$conf" ] && cd "${conf%/*}/" && show "$conf"
  exit 0
) 2>/dev/null
"""

# With a topology.yaml, the plugin shows as flat and a partition may name a topology of its own.
# A cluster that really is flat may have nothing to answer with.
_TOPOLOGY = rf"""
topology() {{
  echo '{SECTION}topology'
  case $config in
    *topology/tree* | *topology/block*) scontrol show topology || return ;;
    *topology/flat*) scontrol show topology 2>/dev/null ;;
  esac
  case $partitions in *' Topology='*) ;; *) return 0 ;; esac
  printf '%s\n' "$partitions" | sed -n 's/.* Topology=\([^ ]*\).*/\1/p' | sort -u |
    while read -r name; do
      printf 'Topology=%s\n' "$name"
      scontrol show topology "$name" </dev/null 2>/dev/null || true
    done
}}
"""

# The nodes take longest, so partitions and reservations are read meanwhile. Most nodes are alike,
# so each kind is sent once, after a tab, and a node as its name and the number of its kind.
_CLUSTER = rf"""
config=$(scontrol show config) || {{ failed=$?; printf '%s\n' "$config"; exit "$failed"; }}
printf '%s\n' '{SECTION}config' "$config"
{{
  echo '{SECTION}definitions'; definitions
  partitions=$(scontrol -a -o show partition) &&
    printf '%s\n' '{SECTION}partitions' "$partitions" && topology &&
    reservations=$(scontrol -o show reservation) &&
    printf '%s\n' '{SECTION}reservations' "$reservations" && running
}} &
read_wanted
failed=$?
wait $! || exit
[ "$failed" = 0 ] || exit "$failed"
echo '{SECTION}nodes'
printf '%s\n' "$nodes" | awk '(at = index($0, "\t")) {{
  if (!((kind = substr($0, at)) in number)) {{ number[kind] = kinds++; print kind }}
  print substr($0, 1, at) number[kind]
}}' || exit
printf '%s\n' '{SECTION}clock' "$(date +%s)" '{SECTION}account' "$(id -un)"
[ "$(id -u)" = 0 ] || scontrol -o show assoc_mgr flags=users "users=$(id -un)" 2>/dev/null
exit 0
"""


def cluster(host: str, only: str = "", jobs: Jobs = "if_fenced") -> Command:
    """`only` is a host list, or empty for all the nodes."""
    script = f"jobs={jobs}{ENVIRONMENT}{READ_NODES}{_RUNNING}{_DEFINITIONS}{_TOPOLOGY}{_CLUSTER}"
    label = "read Slurm's nodes and settings"
    return Command(host, script, f"{only}\n".encode(), timeout_s=TIMEOUT_S, label=label)


def file(host: str, path: str) -> Command:
    """A file that is not there reads as empty."""
    quoted = shlex.quote(path)
    return Command(host, f"[ ! -e {quoted} ] || cat <{quoted}")
