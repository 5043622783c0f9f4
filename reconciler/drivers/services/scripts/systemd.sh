# A systemd unit, rc_unit, for service.sh. rc_supplied is set when `files` install the unit.

rc_state() {
  rc_try systemctl show -p LoadState,ActiveState,SubState,UnitFileState,Job,Result,InvocationID,User \
    -- "$rc_unit" || rc_give_up "systemctl show: $rc_why"
  rc_active= rc_file= rc_job=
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
  # Any of the group's files may be a drop-in, perhaps written by a step that was cut short.
  [ $# = 0 ] || rc_systemctl daemon-reload || return
  # Earlier failures count toward the unit's start limit.
  [ "$rc_active" != failed ] || rc_systemctl reset-failed -- "$rc_unit" || return
  rc_try timeout "$rc_timeout" systemctl --no-ask-password start -- "$rc_unit" && return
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
  # The stop is systemd's job, and goes on when we no longer wait for it.
  rc_try timeout "$rc_linger" systemctl --no-ask-password stop -- "$rc_unit" ||
    [ "$rc_code" = 124 ] || rc_fail "systemctl stop: $rc_why"
  rc_state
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
