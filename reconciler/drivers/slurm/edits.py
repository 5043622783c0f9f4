"""Shell functions that edit partitions and fences, for the steps in `writes`."""

from reconciler.drivers.slurm.fences import LIFETIME_DAYS
from reconciler.model.snapshot import CLOCKS_DIFFER_S, CUTOFF_S

# `place CONDITION` leaves each chosen node in the partitions that are its argument, and in no other
# of $managed. Partitions that gain come first, so a failure strands no node outside them all.
#
# Before 23.11, "Nodes+=" is refused and "Nodes=+n3" empties the partition, so `rewrite` sends the
# whole list. It takes members from the nodes, as a partition's own list is wrong after a failed
# update, and adds those that only the list shows: hidden cloud and future nodes. If someone edits
# the list while the nodes are being read, it reads them again. While sinfo agrees with the lists,
# they can speak for all but the ordered nodes, which saves most of the reading.
PLACE = r"""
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
    for (i = split($1, wanted, ","); i; i--)
      if (!index("," $3 ",", "," wanted[i] ",")) print wanted[i], "+", $2
    for (i = split($3, now, ","); i; i--)
      if (!index("," $1 ",", "," now[i] ",") && index("," managed ",", "," now[i] ","))
        print now[i], "-", $2
  }')
  gaining_first=$(printf '%s\n' "$changes" | sort -k 2,2 | awk '!seen[$1]++ { print $1 }')
  for partition in $gaining_first; do
    "$how" "$partition" || return
  done
}
"""

# `fence` reads lines of "fence, node", and leaves each node behind that fence and no other of ours,
# whose names start with $prefix. An empty name is no fence. All gains come before any loss, so a
# node is never open between two fences. Whole lists are sent, since 22.05 has no "Nodes+=" here.
#
# IGNORE_JOBS lets running jobs go on, OVERLAP lets other reservations have the same nodes, and
# STATIC_ALLOC keeps Slurm from replacing a node that is down. Only an update gives nodes the
# RESERVED flag at once, which power saving goes by, so one follows each creation.
# `fenced_now` gives such lines, after one for each fence that says whether it has yet to start.
#
# Only reservations of the one $kind are seen or changed. A cutoff's name has its start. It is of
# its own kind until then, and a fence from a little earlier. A time limit's name has how far ahead
# it floats, and `limit_time CONDITION` gives each chosen node the one of its order, or none.
FENCE = rf"""
kind=fence
limit_time() {{
  [ "$any_limited" = 0 ] || choose "$1" | awk -F '\t' '{{ print $4 "\t" $2 }}' | (kind=max; fence)
}}
fenced_now() {{
  shown=$(scontrol -o show reservation) || return
  printf '%s\n' "$shown" |
    awk -v ours="ReservationName=$prefix" -v now="$(date +%s)" -v kind="$kind" '
    function is_of_kind(name, ahead) {{
      if (name ~ /^max-/) return kind == "max"
      if (name !~ /^by-/) return kind == "fence"
      return kind == "fence" ? ahead <= {CLOCKS_DIFFER_S} : kind == "cutoff" && ahead > 0
    }}
    index($1, ours) == 1 && sub(/^StartTime=/, "", $2) {{
      if (!is_of_kind(substr($1, length(ours) + 1), $2 - now)) next
      for (i = 3; i < NF && $i !~ /^Nodes=/; i++);
      sub(/^[^=]*=/, "", $1); sub(/^[^=]*=/, "", $i)
      print $1, ($2 - now > {CLOCKS_DIFFER_S}), $i
    }}' | while read -r name later list; do
      printf '%s\t\t%s\n' "$name" "$later"
      case $list in "" | "(null)") continue ;; esac
      list=$(scontrol show hostnames "$list") || exit
      printf '%s\n' "$list" | awk -v name="$name" '{{ print name "\t" $0 }}'
    done
}}
write_fence() {{
  if [ -z "$2" ]; then scontrol delete "ReservationName=$1"; return; fi
  list=$(printf '%s\n' "$2" | sort -u | scontrol show hostlist /dev/stdin) || return
  later=$(printf '%s\n' "$had" | awk -F '\t' -v name="$1" '$1 == name {{ print $3 }}')
  start=now end=EndTime=now+{LIFETIME_DAYS}days flags=IGNORE_JOBS,OVERLAP,STATIC_ALLOC
  case ${{1#"$prefix"}} in
    max-*)
      [ -z "$later" ] || {{ scontrol update "ReservationName=$1" "Nodes=$list"; return; }}
      scontrol create reservation "ReservationName=$1" "Nodes=$list" Users=root \
        "StartTime=now+${{1##*-}}econds" Duration={LIFETIME_DAYS}-0 "Flags=$flags,TIME_FLOAT"
      return ;;
    by-*)
      start=$(echo "${{1#"$prefix"by-}}" |
        sed -E 's/(....)(..)(..)T(..)(..)(..).*/\1-\2-\3T\4:\5:\6/')
      end=Duration={CUTOFF_S // 60} ;;
  esac
  set -- "ReservationName=$1" "Nodes=$list" "$end"
  case $later in
    "") scontrol create reservation "$@" Users=root "StartTime=$start" "Flags=$flags" || return ;;
    1) set -- "$@" "StartTime=$start" ;;
  esac
  scontrol update "$@"
}}
nodes_of() {{
  printf '%s\n' "$2" | awk -F '\t' -v name="$1" '$1 == name && $2 != "" {{ print $2 }}'
}}
fence() {{
  given=$(cut -f 1,2)
  [ -n "$given" ] || return 0
  had=$(fenced_now) || return
  for name in $(printf '%s\n' "$given" | cut -f 1 | sort -u); do
    write_fence "$name" "$(nodes_of "$name" "$had"; nodes_of "$name" "$given")" || return
  done
  had=$(fenced_now) || return
  kept=$(printf '%s\n' "$given" - "$had" | awk -F '\t' '
    !listed {{ if ($0 == "-") listed = 1; else fence[$2] = $1; next }}
    !($2 in fence) || fence[$2] == $1')
  for name in $(printf '%s\n' "$had" | cut -f 1 | uniq); do
    left=$(nodes_of "$name" "$kept")
    [ -n "$left" ] && [ "$left" = "$(nodes_of "$name" "$had")" ] ||
      write_fence "$name" "$left" || return
  done
}}
"""
