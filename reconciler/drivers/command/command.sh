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
  rc_must "the remove hook" eval "$rc_remove_hook" || return
  rc_state
  rc_await '[ "$rc_run" = stopped ]' "$rc_linger" ||
    rc_fail "the remove hook succeeded, but check says that it is still a member"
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
