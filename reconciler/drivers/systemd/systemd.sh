# A systemd unit, rc_unit, for service.sh. rc_supplied is set when `files` install the unit.
#
# Other units may start it. When it leaves, its sockets, timers and paths are turned off, and listed
# in rc_folder because systemd forgets a unit that is off. The rest, such as a service that Wants=
# it, are not ours to stop, so a drop-in there lets it start only while it is enabled.

rc_state() {
  rc_try systemctl show -p LoadState,ActiveState,SubState,UnitFileState,Job,Result,InvocationID,User \
    -p Triggers,TriggeredBy,WantedBy,RequiredBy,BoundBy,UpheldBy,OnFailureOf,OnSuccessOf \
    -- "$rc_unit" || rc_give_up "systemctl show: $rc_why"
  rc_active= rc_file= rc_job= rc_triggered= rc_triggered_by= rc_starters=
  while IFS== read -r rc_key rc_value; do
    case $rc_key in
      LoadState) rc_load=$rc_value ;;
      ActiveState) rc_active=$rc_value ;;
      SubState) rc_sub=$rc_value ;;
      UnitFileState) rc_file=$rc_value ;;
      Job) rc_job=${rc_value#0} ;;
      Result) rc_result=$rc_value ;;
      InvocationID) rc_invocation=$rc_value ;;
      User) rc_user=$rc_value ;;
      Triggers) rc_triggered=$rc_value ;;
      TriggeredBy) rc_triggered_by=$rc_value ;;
      *By | *Of) rc_starters="$rc_starters $rc_value" ;;
    esac
  done <<END
$rc_out
END
  # A queued job is a start or a stop that has yet to show, as during a boot.
  case $rc_active,$rc_sub,$rc_result,$rc_job in
    activating,auto-restart*,success,*) rc_run=changing ;;
    activating,auto-restart*) rc_run=crashing ;;
    activating,* | deactivating,* | maintenance,* | *[0-9]) rc_run=changing ;;
    active,* | reloading,* | refreshing,*) rc_run=running ;;
    inactive,* | failed,*) rc_run=stopped ;;
    *) rc_give_up "systemctl show gave no state that we know: $rc_out" ;;
  esac
  # ActiveState is "inactive" for a missing unit too.
  case $rc_load,$rc_file in
    masked,* | *,masked*) rc_boot=masked ;;
    not-found,*) if [ -n "$rc_supplied" ]; then rc_boot=off; else rc_boot=missing; fi ;;
    loaded,enabled) rc_boot=on ;;
    loaded,enabled-runtime) if [ "$rc_run" = stopped ]; then rc_boot=on; else rc_boot=off; fi ;;
    loaded,static | loaded,generated | loaded,transient) rc_boot=fixed ;;
    loaded,*) rc_boot=off ;;
    *) rc_boot=broken ;;
  esac
}

rc_start() {
  rc_unblock || return
  # Any of the group's files may be a drop-in, perhaps written by a step that was cut short.
  [ $# = 0 ] && [ -z "$rc_listed" ] || rc_systemctl daemon-reload || return
  # Earlier failures count toward the unit's start limit.
  [ "$rc_active" != failed ] || rc_systemctl reset-failed -- "$rc_unit" || return
  # A socket can't start after its service.
  rc_try timeout "$rc_timeout" systemctl --no-ask-password start -- $rc_to_start "$rc_unit" && return
  [ "$rc_code" != 124 ] || rc_why="not started after $rc_timeout s"
  rc_fail "systemctl start: $rc_why"
}

rc_confirm() {
  rc_state
  rc_first=$rc_invocation
  sleep "$rc_watch"
  rc_state
  [ "$rc_run,$rc_invocation" = "running,$rc_first" ] ||
    rc_fail "$rc_unit did not stay up after its start: see journalctl -u $rc_unit"
}

rc_enable() {
  rc_systemctl enable -- "$rc_unit" || return
  rc_state
  [ "$rc_boot,$rc_run" = on,running ] || rc_fail "$rc_unit is $rc_file and $rc_active after enable"
}

rc_disable() {
  case $rc_file in
    enabled) rc_systemctl disable -- "$rc_unit" ;;
    enabled-runtime) rc_systemctl disable --runtime -- "$rc_unit" ;;
  esac
}

rc_stop() {
  # A target may want it only because it was enabled, which shows after the stop.
  for rc_other in $rc_triggered_by $rc_starters; do
    [ "${rc_other##*.}" != target ] || continue
    rc_block || return
    break
  done
  rc_halt $rc_triggered_by $rc_triggered "$rc_unit"
  [ -e "$rc_folder/reconcile.conf" ] || rc_block
}

rc_halt() {
  # The stop is systemd's job, and goes on when we no longer wait for it.
  rc_try timeout "$rc_linger" systemctl --no-ask-password stop -- "$@" ||
    [ "$rc_code" = 124 ] || rc_fail "systemctl stop: $rc_why"
  rc_state
}

rc_read_triggers() {
  if [ "$rc_run" = running ]; then
    [ ! -e "$rc_folder/reconcile.triggers" ] || rc_triggers=off
  elif [ "$rc_run" = stopped ] && [ "$rc_boot" != on ] && [ "$rc_boot" != masked ]; then
    [ -e "$rc_folder/reconcile.conf" ] || ! rc_armed || rc_triggers=on
  fi
}

# Whether another unit may start it, now or at the next boot. rc_found lists the triggers that may.
rc_armed() {
  set -- $rc_triggered_by $rc_starters
  [ $# != 0 ] || return
  rc_try systemctl show -p Id,ActiveState,UnitFileState -- "$@" ||
    rc_give_up "systemctl show: $rc_why"
  rc_any= rc_found= rc_on=
  # An empty line ends each unit's properties.
  while IFS== read -r rc_key rc_value; do
    case $rc_key=$rc_value in
      Id=*) rc_other=$rc_value ;;
      UnitFileState=enabled) rc_on=enabled ;;
      ActiveState=inactive | ActiveState=failed) ;;
      ActiveState=*) rc_on=${rc_on:-active} ;;
      =)
        case $rc_on,\ $rc_triggered_by\  in
          ?*,*" $rc_other "*) rc_found="$rc_found $rc_on $rc_other" ;;
        esac
        rc_any=$rc_any$rc_on rc_on=
        ;;
    esac
  done <<END
$rc_out

END
  [ -n "$rc_any" ]
}

rc_block() {
  rc_armed || return 0
  rc_must "writing $rc_folder/reconcile.conf" rc_write_block || return
  set -- $rc_found
  while [ $# != 0 ]; do
    [ "$1" != enabled ] || rc_systemctl disable --no-reload -- "$2" || return
    shift 2
  done
  rc_systemctl daemon-reload
}

rc_write_block() {
  umask 022
  mkdir -p "$rc_folder" && printf '%s %s\n' $rc_found >>"$rc_folder/reconcile.triggers" &&
    printf '%s\n' '# The node has left its group. reconcile removes this file when it joins.' \
      '[Unit]' 'ConditionPathExistsGlob=/etc/systemd/system/*/%n' >"$rc_folder/reconcile.conf"
}

rc_disarm() {
  [ "$rc_boot" != on ] && [ "$rc_boot" != masked ] || return 0
  rc_block && rc_state || return
  # Stopping a socket would stop a worker that it has just started.
  [ "$rc_run" != stopped ] || [ -z "$rc_triggered_by" ] || rc_halt $rc_triggered_by
}

rc_unblock() {
  rc_listed= rc_to_start= rc_to_enable=
  [ -e "$rc_folder/reconcile.triggers" ] || return 0
  rc_listed=yes
  while read -r rc_on rc_other; do
    # It may have been uninstalled meanwhile.
    [ -n "$rc_other" ] && rc_try systemctl cat -- "$rc_other" || continue
    rc_to_start="$rc_to_start $rc_other"
    [ "$rc_on" != enabled ] || rc_to_enable="$rc_to_enable $rc_other"
  done <"$rc_folder/reconcile.triggers"
  rc_must "removing $rc_folder/reconcile.conf" rm -f "$rc_folder/reconcile.conf"
}

rc_rearm() {
  rc_unblock || return
  [ -n "$rc_listed" ] || return 0
  [ -z "$rc_to_enable" ] || rc_systemctl enable --no-reload -- $rc_to_enable || return
  rc_systemctl daemon-reload || return
  # Where someone has started the worker without its socket, that must wait for the next start.
  [ -z "$rc_to_start" ] || rc_try systemctl --no-ask-password start -- $rc_to_start
  rc_must "removing $rc_folder/reconcile.triggers" rm -f "$rc_folder/reconcile.triggers"
}

# The files that come before this one may have installed the unit, or changed its User=.
rc_owner() {
  rc_systemctl daemon-reload && rc_state
}

rc_systemctl() {
  rc_must "systemctl $1" systemctl --no-ask-password "$@"
}

rc_facts() {
  rc_say uid "$(id -u)"
  for rc_key in TimeoutStopUSec KillMode; do
    rc_say "$rc_key" "$(systemctl show --value -p "$rc_key" -- "$rc_unit" 2>/dev/null)"
  done
}
