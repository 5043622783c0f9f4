# A host's files and hardware, for service.sh.

rc_write() {
  for rc_path; do
    read -r rc_mode rc_wanted rc_data || rc_fail "the content of $rc_path did not arrive" || return
    rc_digest
    [ "$rc_mode,$rc_sum" != 600,missing ] || rc_owner || return
    [ "$rc_sum" = "$rc_wanted" ] || rc_must "writing $rc_path" rc_replace || return
  done
}

rc_replace() {
  umask 022
  mkdir -p "${rc_path%/*}/" && rc_path=$(readlink -f "$rc_path") || return
  rc_new=$(mktemp "${rc_path%/*}/.reconcile.XXXXXX") || return
  if [ -e "$rc_path" ]; then
    cp -a "$rc_path" "$rc_new"
  elif [ "$rc_mode" != 600 ] || [ -z "$rc_user" ] || ! rc_group=$(id -gn "$rc_user"); then
    chmod "$rc_mode" "$rc_new"
  elif [ "$rc_group" = "$rc_user" ]; then
    chgrp "$rc_user" "$rc_new" && chmod 640 "$rc_new"
  else
    # Its group has other members.
    chown "$rc_user" "$rc_new" && chmod 600 "$rc_new"
  fi && printf %s "$rc_data" | base64 -d >"$rc_new" && mv -f "$rc_new" "$rc_path" && return
  rm -f "$rc_new"
  return 1
}

rc_digest() {
  if [ -e "$rc_path" ]; then
    rc_sum=$(sha256sum 2>/dev/null <"$rc_path") || rc_sum=unreadable
    rc_sum=${rc_sum%% *}
  elif rc_hidden "$rc_path"; then
    rc_sum=unreadable
  else
    rc_sum=missing
  fi
}

# Whether a folder that we may not enter stands in the way of a path.
rc_hidden() {
  rc_above=$1
  until [ -z "$rc_above" ] || [ -e "$rc_above" ]; do rc_above=${rc_above%/*}; done
  [ -d "$rc_above" ] && [ ! -x "$rc_above" ]
}

rc_measure() {
  [ -r /proc/meminfo ] || return 0
  read -r _ rc_count _ </proc/meminfo
  rc_say memory_mib $((rc_count / 1024))
  rc_count=0
  read -r rc_ranges </sys/devices/system/cpu/online
  while [ -n "$rc_ranges" ]; do
    rc_range=${rc_ranges%%,*}
    rc_count=$((rc_count + ${rc_range#*-} - ${rc_range%-*} + 1))
    rc_ranges=${rc_ranges#"$rc_range"}
    rc_ranges=${rc_ranges#,}
  done
  [ "$rc_count" = 0 ] || rc_say cpus "$rc_count"
  rc_count=0
  for rc_path in /proc/driver/nvidia/gpus/*/information /sys/class/kfd/kfd/topology/nodes/*/gpu_id; do
    # AMD's driver lists the CPUs too, with the id 0.
    [ -r "$rc_path" ] && read -r rc_id <"$rc_path" && [ "$rc_id" != 0 ] && rc_count=$((rc_count + 1))
  done
  rc_say gpus "$rc_count"
}
