"""The commands that change a cluster.

Each reads its nodes again on the host, just before it writes, so that a colleague's drain or edit
since our last look is left as it is. Names travel on standard input, which has no size limit, and
only those that the controller has just listed are ever passed to it.
"""

import shlex
from collections.abc import Collection, Mapping, Sequence

from reconciler.drivers.slurm.reads import ENVIRONMENT, MARK_SUSPENDED, READ_NODES, TIMEOUT_S
from reconciler.drivers.slurm.states import OUR_REASON, USABLE, WORKING
from reconciler.model.frozen import frozen
from reconciler.remote.commands import Command

_SAME_CLUSTER = r"""
config=$(scontrol show config) || exit
found=$(printf '%s\n' "$config" | sed -n 's/^ClusterName *= //p')
[ "$found" = "$cluster" ] || { echo "its cluster is $found, not $cluster" >&2; exit 1; }
"""

# `choose CONDITION` prints "argument, name, partitions" for each ordered node that meets it.
# `batch` joins the names of each argument, in lists that stay under the limit on an argument.
_CHOOSE = rf"""
orders=$(cat)
[ -n "$orders" ] || exit 0
tab=$(printf '\t')
choose() {{
  printf '%s\n' "$orders" - "$nodes" | awk -F '\t' -v OFS='\t' '
    !listed {{ if ($0 == "-") listed = 1; else {{ argument[$1] = $2; retiring[$1] = $3 }}; next }}
    $1 in argument {{
      if ($2 != state) {{
        odd = busy = drained = 0
        for (i = split(state = $2, words, "+"); i; i--) {{
          if (words[i] !~ /^({"|".join(sorted(USABLE))})$/) odd = 1
          if (words[i] ~ /^({"|".join(sorted(WORKING))})$/) busy = 1
          if (words[i] == "DRAIN") drained = 1
        }}
      }}
      held = odd || drained && index($4, "{OUR_REASON}") != 1; retire = retiring[$1] + 0
      if ('"$1"') print argument[$1], $1, $3
    }}'
}}
batch() {{
  awk -F '\t' -v OFS='\t' '
    NF {{ names[$1] = ($1 in size) ? names[$1] "," $2 : $2; size[$1] += length($2) + 1 }}
    NF && size[$1] > 60000 {{ print $1, names[$1]; delete names[$1]; delete size[$1] }}
    END {{ for (key in names) print key, names[key] }}'
}}
"""

# Slurm has no conditional update, so a colleague's drain can land between our read and our write.
# The controller logs each reason, so `carefully WRITE` can put back any that WRITE has wiped out.
_CAREFULLY = rf"""
drain() {{
  choose "$1" | batch | while IFS=$tab read -r reason names; do
    scontrol update "NodeName=$names" State=DRAIN "Reason=$reason" || exit
  done
}}
put_back() (
  orders=$({{ printf '%s\n' "$orders" -; tail -c "+$((logged + 1))" "$log"; }} | awk -F '\t' '
    !in_log {{ if ($0 == "-") in_log = 1; else ordered[$1]; next }}
    sub(/^\[[^]]*\] update_node: node /, "") {{
      gsub(/\t/, " "); name = substr($0, 1, index($0, " ") - 1)
      if (name in ordered && sub(/^[^ ]* reason set to: /, "") && index($0, "{OUR_REASON}") != 1)
        print name "\t" $0
    }}')
  [ -z "$orders" ] || {{ read_wanted && drain '!drained || index($4, "{OUR_REASON}") == 1'; }}
)
carefully() {{
  log=$(printf '%s\n' "$config" | sed -n 's/^SlurmctldLogFile *= //p')
  logged=$(wc -c 2>/dev/null <"$log")
  read_wanted || return
  "$@"
  status=$?
  [ -z "$logged" ] || put_back || return
  return "$status"
}}
"""

_DRAIN = r"""
carefully drain '!held && !drained'
"""

# `place CONDITION` leaves each chosen node in the partition that is its argument, and in no other
# of $managed. Partitions that gain come first, so a failure strands no node outside them all.
#
# Before 23.11, "Nodes+=" is refused and "Nodes=+n3" empties the partition, so `rewrite` sends the
# whole list. It takes members from the nodes, as a partition's own list is wrong after a failed
# update, and adds those that only the list shows: hidden cloud and future nodes. If someone edits
# the list while the nodes are being read, it reads them again. While sinfo agrees with the lists,
# they can speak for all but the ordered nodes, which saves most of the reading.
_PLACE = r"""
lists() {
  shown=$(scontrol -a -o show partition) || return
  printf '%s\n' "$shown" | awk '/^PartitionName=[^ ]* AllowGroups=/ {
    for (i = NF; i; i--) { split($i, pair, "="); field[pair[1]] = pair[2] }
    sub(/^\(null\)$/, "", field["Nodes"])
    print field["PartitionName"] "=" field["TotalNodes"] "=" field["Nodes"]
  }'
}
list_of() { for list in $2; do case $list in "$1="*) echo "$list" ;; esac; done; }
sound() {
  by_nodes=$(sinfo -h -p "$managed" -o %R=%N 2>/dev/null) || return
  for partition in $(echo "$managed" | tr , ' '); do
    list=$(list_of "$partition" "$before")
    [ "$(list_of "$partition" "$by_nodes")" = "$partition=${list##*=}" ] || return
  done
}
case $(scontrol --version) in
  *" 1"?.* | *" 2"[0-2].* | *" 23.0"*)
    how=rewrite
    look() { before=$(lists) || return; sound & read_wanted && { wait $! || read_nodes; }; } ;;
  *) how=amend; look() { read_wanted; } ;;
esac
changes_of() {
  printf '%s\n' "$changes" | awk -F '\t' -v name="$1" '$1 "" == name { print $2 "\t" $3 }'
}
amend() {
  changes_of "$1" | batch | while IFS=$tab read -r sign names; do
    scontrol update "PartitionName=$1" "Nodes$sign=$names" || exit
  done
}
rewrite() {
  for _ in 1 2 3 4 5; do
    old=$(list_of "$1" "$before") listed=
    [ -z "${old##*=}" ] || listed=$(scontrol show hostnames "${old##*=}") || return
    new=$(printf '%s\n' "$(changes_of "$1")" "$nodes" "$listed" | awk -F '\t' -v name="$1" '
      NF == 2 { sign[$2] = $1 }
      NF > 2 { shown[$1] }
      NF > 2 && (($1 in sign) ? sign[$1] == "+" : index("," $3 ",", "," name ",")) { print $1 }
      NF == 1 && !($1 in shown)')
    [ -z "$new" ] || new=$(printf '%s\n' "$new" | scontrol show hostlist /dev/stdin) || return
    now=$(lists) || return
    if [ "$(list_of "$1" "$now")" = "$old" ]; then
      scontrol update "PartitionName=$1" "Nodes=$new"
      return
    fi
    look || return
  done
  echo "someone else keeps changing partition $1" >&2
  return 1
}
place() {
  changes=$(choose "$1" | awk -F '\t' -v OFS='\t' -v managed="$managed" '{
    if ($1 != "" && !index("," $3 ",", "," $1 ",")) print $1, "+", $2
    for (i = split($3, now, ","); i; i--)
      if (now[i] "" != $1 && index("," managed ",", "," now[i] ",")) print now[i], "-", $2
  }')
  gaining_first=$(printf '%s\n' "$changes" | sort -k 2,2 | awk '!seen[$1]++ { print $1 }')
  for partition in $gaining_first; do
    "$how" "$partition" || return
  done
}
"""

_REMOVE = r"""
look && mark_suspended && place '!busy && (retire || drained && !held)'
"""

# UNDRAIN, unlike RESUME, can be repeated and never brings back a node that is down. Slurm then
# calls the node not responding until it has pinged it, which is worth a short wait.
_ADD = r"""
undrain() {
  ours=$(choose 'drained && !held')
  printf '%s\n' "$ours" | awk -F '\t' 'NF { print "all\t" $2 }' | batch |
    while read -r _ names; do scontrol update "NodeName=$names" State=UNDRAIN || exit; done
}
look && place 'retire || !held' || exit
case $nodes in *DRAIN*) ;; *) exit 0 ;; esac
[ -n "$(choose 'drained && !held')" ] || exit 0
carefully undrain || exit
orders=$(printf '%s\n' "$ours" | cut -f 2)
for _ in 1 2 3 4 5 6 7 8 9 10; do
  read_wanted && [ -n "$(choose '$2 ~ /NOT_RESPONDING/')" ] || exit 0
  sleep 0.3
done
"""

# The plain id of an array's last task names the whole array, hence JobArrayID. A job that ends
# between the listing and the requeue makes scontrol fail, hence the second try.
_EVICT = r"""
requeue() {
  fields='JobArrayID: ,Requeue: ,BatchFlag:'
  jobs=$(squeue -a -h -t RUNNING,SUSPENDED -p "$1" -w "$2" -O "$fields") || return
  printf '%s\n' "$jobs" | awk '$2 == 1 && $3 > 0 { print "all\t" $1 }' | batch |
    while read -r _ ids; do scontrol requeue "$ids" || exit; done
}
read_wanted || exit
choose 'drained && !held' | batch | while IFS=$tab read -r partition names; do
  requeue "$partition" "$names" || requeue "$partition" "$names" || exit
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
    "drain": _CAREFULLY + _DRAIN,
    "remove": MARK_SUSPENDED + _PLACE + _REMOVE,
    "add": _PLACE + _CAREFULLY + _ADD,
    "evict": _EVICT,
}


@frozen
class Order:
    """`argument` is a drain's reason, or else a partition, where empty is none."""

    node: str
    argument: str
    retire: bool


def step(
    name: str,
    host: str,
    cluster: str,
    managed: Collection[str],
    orders: Sequence[Order],
    wanted: str,
) -> Command:
    """`wanted` is the orders' nodes, as a host list."""
    variables = {"cluster": cluster, "managed": ",".join(sorted(managed))}
    lines = [f"{wanted}\n", *(f"{one.node}\t{one.argument}\t{one.retire:d}\n" for one in orders)]
    label = f"{name} {wanted}"
    return _command(host, variables, READ_NODES + _CHOOSE + _STEPS[name], "".join(lines), label)


def save(host: str, cluster: str, path: str, lines: Sequence[str]) -> Command:
    """Replace the file's lines that start with the same word as one of `lines`."""
    variables = {"cluster": cluster, "path": path}
    return _command(host, variables, _SAVE, "\n".join(lines) + "\n\n", f"replace {path}")


def _command(host: str, variables: Mapping[str, str], body: str, data: str, label: str) -> Command:
    settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    script = f"set -f; {settings}{ENVIRONMENT}{_SAME_CLUSTER}{body}"
    return Command(host, script, data.encode(), writes=True, timeout_s=TIMEOUT_S, label=label)
