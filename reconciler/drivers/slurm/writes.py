"""The commands that change a cluster.

Each reads its nodes again on the host, just before it writes, so that a colleague's drain or edit
since our last look is left as it is. Names travel on standard input, which has no size limit, and
only those that the controller has just listed are ever passed to it.
"""

import shlex
from collections.abc import Collection, Mapping, Sequence

from reconciler.drivers.slurm.edits import FENCE, PLACE
from reconciler.drivers.slurm.fences import PREFIX
from reconciler.drivers.slurm.reads import ENVIRONMENT, READ_NODES, TIMEOUT_S
from reconciler.drivers.slurm.states import (
    AFTER_REBOOT,
    REBOOTED,
    RESERVED,
    SUSPENDED,
    USABLE,
    WORKING,
)
from reconciler.model.frozen import frozen
from reconciler.remote.commands import TYPED, Command

_TRACE = rf"""
exec 3>&1
scontrol() {{
  case $1 in create | delete | requeue | update) printf '{TYPED}scontrol %s\n' "$*" >&3 ;; esac
  command scontrol "$@"
}}
"""

_SAME_CLUSTER = r"""
config=$(scontrol show config) || exit
found=$(printf '%s\n' "$config" | sed -n 's/^ClusterName *= //p')
[ "$found" = "$cluster" ] || { echo "its cluster is $found, not $cluster" >&2; exit 1; }
"""

# `choose CONDITION` prints "argument, name, partitions, limit" for each ordered node that meets it.
# `batch` joins the names of each argument, in lists that stay under the limit on an argument.
_CHOOSE = rf"""
orders=$(cat)
[ -n "$orders" ] || exit 0
tab=$(printf '\t')
choose() {{
  printf '%s\n' "$orders" - "$nodes" | awk -F '\t' -v OFS='\t' '
    $0 == "-" {{ listed = 1; next }}
    !listed {{ limit[$1] = $6 }}
    !listed {{ argument[$1] = $2; is_forced[$1] = $3; is_fenced[$1] = $4; mark[$1] = $5; next }}
    $1 in argument {{
      if ($2 != state) {{
        odd = reserved = busy = drained = 0
        for (i = split(state = $2, words, "+"); i; i--) {{
          if (words[i] ~ /^({"|".join(sorted(RESERVED))})$/) reserved = 1
          else if (words[i] !~ /^({"|".join(sorted(USABLE))})$/) odd = 1
          if (words[i] ~ /^({"|".join(sorted(WORKING))})$/) busy = 1
          if (words[i] == "DRAIN") drained = 1
        }}
      }}
      forced = is_forced[$1] + 0; fenced = is_fenced[$1] + 0; reason = $4
      if (drained) sub(/ \[[^ ]*@[^ ]*\].*/, "", reason)
      marked = drained && mark[$1] != "" && reason == mark[$1]
      held = odd || reserved && !fenced || drained && !marked
      if ('"$1"') print argument[$1], $1, $3, limit[$1]
    }}'
}}
batch() {{
  awk -F '\t' -v OFS='\t' '
    NF {{ names[$1] = ($1 in size) ? names[$1] "," $2 : $2; size[$1] += length($2) + 1 }}
    NF && size[$1] > 60000 {{ print $1, names[$1]; delete names[$1]; delete size[$1] }}
    END {{ for (key in names) print key, names[key] }}'
}}
"""

# A drain of release 0.1 is lifted only once the fence is up, and from a fresh reading. UNDRAIN,
# unlike RESUME, never brings back a node that is down. Slurm then calls the node not responding
# until it has pinged it, which is worth a short wait.
_DRAIN = r"""
read_wanted && choose 'forced || !held' | fence || exit
[ -n "$(choose 'marked && !held')" ] || exit 0
read_wanted || exit
orders=$(choose 'marked && !held' | cut -f 2)
printf '%s\n' "$orders" | awk 'NF { print "all\t" $1 }' | batch |
  while read -r _ names; do scontrol update "NodeName=$names" State=UNDRAIN || exit; done || exit
for _ in 1 2 3 4 5 6 7 8 9 10; do
  read_wanted && [ -n "$(choose '$2 ~ /NOT_RESPONDING/')" ] || exit 0
  sleep 0.3
done
"""

# Only a retired node, whose order is forced, leaves its partitions. Any other changes fence.
_REMOVE = rf"""
look && paused=$(squeue -a -h --local -t SUSPENDED,STOPPED -o %N) || exit
if [ -n "$paused" ]; then
  paused=$(scontrol show hostnames "$(echo "$paused" | sort -u | paste -s -d , -)") || exit
  nodes=$(printf '%s\n' "$paused" "$nodes" | awk -F '\t' -v OFS='\t' '
    NF == 1 {{ paused[$1]; next }}
    $1 in paused {{ $2 = $2 "+{SUSPENDED}" }}
    {{ print }}')
fi
limit_time '!busy && (forced || !held)' || exit
choose '!busy && !forced && !held' | fence && place '!busy && forced'
"""

# A time limit is up before a borrower has the node, and until it no longer does.
_ADD = r"""
look && limit_time '(forced || !held) && limit[$1] != ""' && place 'forced || !held' || exit
limit_time '(forced || !held) && limit[$1] == ""' || exit
[ "$any_fenced" = 0 ] ||
  choose 'fenced && (forced || !held)' | awk -F '\t' '{ print "\t" $2 }' | fence
"""

# A cutoff takes nothing from a hold, so the nodes need not be read.
_CUT_OFF = r"""
kind=cutoff
printf '%s\n' "$orders" | awk -F '\t' '{ print $2 "\t" $1 }' | fence
"""

# Without Incomplete, a job that has just ended would be run again.
_EVICT = r"""
read_wanted || exit
choose '!held' | cut -f 1 | tr , '\n' | sort -u | awk 'NF { print "all\t" $1 }' | batch |
  while read -r _ ids; do scontrol requeue Incomplete "$ids" || exit; done
"""

# Each id comes after r, to requeue the job, or c, to cancel it.
_STOP = r"""
read_wanted || exit
choose '!held' | cut -f 1 | tr , '\n' | sort -u | sed "s/^./&$tab/" | batch |
  while read -r how ids; do
    case $how in
      r) scontrol requeue Incomplete "$ids" ;;
      c) scancel -Q $(echo "$ids" | tr , ' ') ;;
    esac || exit
  done
"""

# Unless ReturnToService is 2, Slurm sets a node down when its slurmd reports a boot that it didn't
# order, which may be after we have put it back. Resuming a node that is down forgets its last boot,
# and keeps jobs off it until its slurmd answers. A drain, or any other reason, is someone else's.
_REVIVE = rf"""
read_wanted || exit
choose '!busy && !drained && $2 !~ /FAIL|REBOOT|POWER/ &&
  ($2 !~ /DOWN/ || reason ~ /^({"|".join(AFTER_REBOOT)})( \[|$)/)' | batch |
  while read -r _ names; do
    scontrol update "NodeName=$names" State=DOWN 'Reason={REBOOTED}' &&
      scontrol update "NodeName=$names" State=RESUME || exit
  done
"""

# Other lines stay, since slurm.conf may still name their sets. So do the owner, the mode and a
# symbolic link. Slurm's clients read the file at every start, so it is never seen half written.
_SAVE = r"""
set -e
path=$(readlink -f -- "$path") || { echo "the folder of the file is missing" >&2; exit 1; }
new=$(mktemp "${path%/*}/.reconcile.XXXXXX")
trap 'rm -f "$new"' EXIT
old=/dev/null
if [ -e "$path" ]; then old=$path; cp -p "$old" "$new"; else chmod 644 "$new"; fi
awk '
  { key = tolower(substr($1, 1, length("NodeSet="))) substr($1, length("NodeSet=") + 1) }
  !ours { ours = $0 == ""; if (!ours) line[order[++count] = key] = $0; next }
  continued { continued = /\\\r?$/; next }
  !(key in line) { print; next }
  { continued = /\\\r?$/ }
  !done[key]++ { print line[key] }
  END { for (i = 1; i <= count; i++) if (!done[order[i]]) print line[order[i]] }' - "$old" >"$new"
sync "$new"
mv -f "$new" "$path"
"""

_STEPS = {
    "drain": FENCE + _DRAIN,
    "remove": FENCE + PLACE + _REMOVE,
    "add": FENCE + PLACE + _ADD,
    "cut_off": FENCE + _CUT_OFF,
    "evict": _EVICT,
    "stop": _STOP,
    "revive": _REVIVE,
}


@frozen
class Order:
    node: str
    argument: str
    """A fence to put up, the partitions to be in, or the jobs to requeue. It may be empty."""
    forced: bool = False
    """It is carried out even if the node is held."""
    fenced: bool = False
    """The node is behind our fence, so being reserved doesn't hold it."""
    mark: str = ""
    """The reason of a drain that release 0.1 left on it, and that is ours."""
    limit: str | None = None
    """The time limit to leave it with. Empty takes one away, and None is a node without any."""


def step(
    name: str,
    host: str,
    cluster: str,
    fleet: str,
    managed: Collection[str],
    orders: Sequence[Order],
    wanted: str,
) -> Command:
    """`wanted` is the orders' nodes, as a host list."""
    variables = {
        "cluster": cluster,
        "prefix": f"{PREFIX}{fleet}-",
        "managed": ",".join(sorted(managed)),
        "any_fenced": f"{any(one.fenced for one in orders):d}",
        "any_limited": f"{any(one.limit is not None for one in orders):d}",
    }
    lines = "".join(
        f"{one.node}\t{one.argument}\t{one.forced:d}\t{one.fenced:d}\t{one.mark}"
        f"\t{one.limit or ''}\n"
        for one in orders
    )
    script = READ_NODES + _CHOOSE + _STEPS[name]
    return _command(host, variables, script, f"{wanted}\n{lines}", f"{name} {wanted}")


def save(host: str, cluster: str, path: str, lines: Sequence[str]) -> Command:
    """Replace the file's lines that start with the same word as one of `lines`."""
    variables = {"cluster": cluster, "path": path}
    return _command(host, variables, _SAVE, "\n".join(lines) + "\n\n", f"replace {path}")


def _command(host: str, variables: Mapping[str, str], body: str, data: str, label: str) -> Command:
    settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    script = f"set -f; {settings}{ENVIRONMENT}{_TRACE}{_SAME_CLUSTER}{body}"
    return Command(
        host, script, data.encode(), writes=True, timeout_s=TIMEOUT_S, label=label, traces=True
    )
