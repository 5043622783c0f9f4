"""The commands that read a cluster. None writes anything, not even a temporary file."""

import shlex

from reconciler.drivers.slurm.states import OUR_REASON, SUSPENDED
from reconciler.remote.commands import Command

TIMEOUT_S = 180
"""A loaded controller is slow, and a client tries each backup in turn before it gives up."""

SECTION = "@@ "
SEPARATOR = "\x1f"

ENVIRONMENT = r"""
for name in $(env | sed -n -E 's/^((SQUEUE|SINFO|SCONTROL)_[A-Za-z0-9_]*)=.*/\1/p'); do
  unset "$name"
done
unset SLURM_CLUSTERS SLURM_JSON SLURM_YAML
export LC_ALL=C TZ=UTC0 SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
"""

# Sets $nodes to a line of tab-separated fields for each node. This is a tenth of what scontrol
# prints, and the writes check their nodes against it without leaving the host. Free text is cut
# off first, as it may hold anything that looks like a field. Slurm 20.11 has suffixes for flags.
#
# The first line of input may list the only nodes that are wanted, which is much quicker. If that
# list is too long for an argument, or one of its nodes has gone, all are read.
READ_NODES = r"""
read_nodes() {
  nodes=$({ scontrol -a -o show node "$@"; echo "status $?"; } | awk '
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
      state = field(" State=")
      if (state ~ /[*~#%]/) {
        sub(/\*/, "+NOT_RESPONDING", state); sub(/~/, "+POWERED_DOWN", state)
        sub(/#/, "+POWERING_UP", state); sub(/%/, "+POWERING_DOWN", state)
      }
      if ((cpus = field(" CPUEfctv=")) == "") cpus = field(" CPUTot=")
      printf "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", field("NodeName="), state, field(" Partitions="),
        reason, cpus, field(" RealMemory="), field(" Gres="), field(" AvailableFeatures=")
    }
    END { exit last != "status 0" }')
}
read -r wanted
read_wanted() { { [ -n "$wanted" ] && read_nodes "$wanted" 2>/dev/null; } || read_nodes; }
"""

# Asking for jobs costs the controller more than all else, so only our drained nodes are worth it.
MARK_SUSPENDED = rf"""
mark_suspended() {{
  case $nodes in *{OUR_REASON}*) ;; *) return 0 ;; esac
  paused=$(squeue -a -h -t SUSPENDED,STOPPED -o %N) || return
  [ -n "$paused" ] || return 0
  paused=$(scontrol show hostnames "$(echo "$paused" | sort -u | paste -s -d , -)") || return
  nodes=$(printf '%s\n' "$paused" "$nodes" | awk -F '\t' -v OFS='\t' '
    NF == 1 {{ paused[$1]; next }}
    $1 in paused {{ $2 = $2 "+{SUSPENDED}" }}
    {{ print }}')
}}
"""

# The nodes take longest, so partitions and reservations are read meanwhile. Most nodes are alike,
# so each kind is sent once, after a tab, and a node as its name and the number of its kind.
_CLUSTER = rf"""
echo '{SECTION}config'; scontrol show config || exit
{{
  echo '{SECTION}partitions' && scontrol -a -o show partition &&
    echo '{SECTION}reservations' && scontrol -o show reservation
}} &
read_wanted && mark_suspended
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

_DEFINITIONS = r"""
show() {
  awk '{ sub(/#.*/, ""); if (sub(/\\[ \t\r]*$/, "")) printf "%s", $0; else print }' "$1" |
    while read -r word rest; do
      case $word in
        [Ii][Nn][Cc][Ll][Uu][Dd][Ee]) show "$rest" ;;
        [Pp][Aa][Rr][Tt]*) printf '%s\n' "$word $rest" ;;
      esac
    done
}
cd "${conf%/*}/" && show "$conf"
"""


def cluster(host: str, only: str = "") -> Command:
    """`only` is a host list, or empty for all the nodes."""
    script = ENVIRONMENT + READ_NODES + MARK_SUSPENDED + _CLUSTER
    label = "read Slurm's nodes and settings"
    return Command(host, script, f"{only}\n".encode(), timeout_s=TIMEOUT_S, label=label)


def definitions(host: str, conf: str) -> Command:
    """The `PartitionName` lines of slurm.conf and of the files that it includes."""
    script = f"conf={shlex.quote(conf)}{_DEFINITIONS}"
    return Command(host, script, label="read the partitions in slurm.conf")


def file(host: str, path: str) -> Command:
    """A file that is not there reads as empty."""
    quoted = shlex.quote(path)
    return Command(host, f"[ ! -e {quoted} ] || cat <{quoted}")
