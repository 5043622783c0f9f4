# A site's own check, add and remove commands, for service.sh.

rc_state() {
  if rc_ask check "$rc_check_hook" member nonmember; then rc_run=running; else rc_run=stopped; fi
}

rc_start() {
  rc_must "the add hook" eval "$rc_add_hook"
}

rc_confirm() {
  rc_state
  rc_await '[ "$rc_run" = running ]' "$rc_linger" ||
    rc_fail "the add hook succeeded, but check says that it is not a member"
}

rc_stop() {
  [ "$rc_run" = running ] || return 0
  if [ -n "$rc_claimed" ] && command -v timeout >/dev/null; then
    rc_outlast
  else
    rc_must "the remove hook" eval "$rc_remove_hook"
  fi || return
  rc_state
  rc_await '[ "$rc_run" = stopped ]' "$rc_linger" ||
    rc_fail "the remove hook succeeded, but check says that it is still a member"
}

# The hook may wait for a long task. Past the timeout it goes on by itself under the step's note.
rc_outlast() {
  rc_out=$({ rc_remove_apart </dev/null 2>/dev/null & } | timeout "$rc_timeout" cat 2>/dev/null)
  case ${rc_out#*,} in
    "exit 0:"*) return ;;
    exit*) rc_fail "the remove hook: ${rc_out#*,}"; return ;;
  esac
  echo "${rc_out%,}" >"$rc_claimed"
  rc_claimed=
  rc_say run changing
  rc_end
}

rc_remove_apart() {
  rc_birth self
  printf '%s,' "$rc_born"
  rc_try eval "$rc_remove_hook"
  trap '' PIPE
  printf %s "$rc_why" || [ "$rc_code" = 0 ] || [ -h "$rc_claimed" ] || [ ! -O "$rc_claimed" ] ||
    echo "failed $rc_code" >"$rc_claimed"
}

# Surviving a reboot is up to the site's commands.
rc_enable() {
  :
}

rc_disable() {
  :
}

rc_read_triggers() {
  :
}

rc_disarm() {
  :
}

rc_rearm() {
  :
}

rc_owner() {
  :
}

rc_facts() {
  :
}
