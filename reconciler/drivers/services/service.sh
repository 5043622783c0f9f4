# The steps of a service group, in POSIX shell. reports.py lists what they say.
#
# A platform's script adds rc_state, which sets rc_run and rc_boot, and rc_start, rc_confirm,
# rc_enable, rc_disable, rc_stop, rc_owner and rc_facts. Of these, rc_confirm, rc_enable and rc_stop
# read the state back. For what else may start the service it adds rc_read_triggers, rc_disarm and
# rc_rearm. Each step takes the paths of the group's files.
# Hooks run in subshells, so every name here has a prefix that keeps it out of their way.
#
# A service that is enabled but stopped is someone else's hold. We may be killed at any point, so
# we enable only what runs and stop only what is disabled.

rc_look() {
  rc_yield
  rc_read
  [ "$rc_run" != stopped ] || [ -n "$rc_opted_out" ] || rc_healthy
  rc_report "$@"
}

rc_diagnose() {
  rc_facts
  rc_index=0
  for rc_path; do
    [ -z "$(find -H "$rc_path" -prune -perm -004 2>/dev/null)" ] || rc_say "public.$rc_index"
    rc_index=$((rc_index + 1))
  done
  rc_look "$@"
}

rc_drain() {
  rc_begin_leaving "$@"
  if rc_ours; then
    # Without its triggers a stopped worker gets no work. One may start it first, and it is paused.
    [ "$rc_run" != stopped ] || rc_disarm
    rc_pause
  fi
  rc_report "$@"
}

rc_remove() {
  rc_begin_leaving "$@"
  if rc_ours && [ "$rc_run" != changing ] && rc_pause && ! rc_must_wait; then
    rc_disable && rc_stop
    [ -z "$rc_error" ] || rc_state
    rc_busy=
    rc_hold
  fi
  rc_report "$@"
}

# A stop that outlasted its step and then failed says so in the note, which the claim wipes.
rc_begin_leaving() {
  rc_claim
  rc_read
  [ "$rc_pid,$rc_run" = failed,running ] || return 0
  rc_fail "the remove hook outlasted its timeout, and then ended with exit $rc_noted"
  rc_report "$@"
}

rc_add() {
  rc_claim
  rc_state
  rc_await '[ "$rc_run" != changing ]' "$rc_timeout"
  rc_hold
  if [ -n "$rc_held$rc_opted_out" ]; then
    :
  elif [ "$rc_run" = changing ]; then
    rc_fail "it is still starting or stopping"
  elif [ "$rc_run" = running ]; then
    # Work may be running, so whatever fails, it is not stopped.
    { [ "$rc_boot" != off ] || { rc_confirm && rc_enable; }; } && rc_rearm && rc_resume
    [ "$rc_run" = running ] || [ "$rc_boot" != off ] || rc_stop
    rc_hold
  elif ! rc_healthy; then
    rc_fail "$rc_unhealthy"
  elif rc_write "$@"; then
    { rc_start "$@" && rc_confirm && rc_enable && rc_rearm && rc_resume; } || rc_back_out
    rc_hold
  fi
  rc_report "$@"
}

# The worker may already have taken work, so it leaves as carefully as any member.
rc_back_out() {
  rc_state
  rc_disable
  if rc_pause && ! rc_must_wait; then
    rc_busy=
    rc_stop
  fi
}

# A step runs on after its run has timed out or been killed, and may yet start the worker. So each
# step leaves a note of its process, and the service counts as changing while that process lives.
rc_yield() {
  rc_note=/tmp/reconcile.$LOGNAME.$rc_identity
  [ -O "$rc_note" ] && [ ! -w /run ] || rc_note=/run/reconcile.$rc_identity
  [ -r "$rc_note" ] && read -r rc_pid rc_noted <"$rc_note" || return 0
  rc_birth "$rc_pid" && [ "$rc_born" = "$rc_pid $rc_noted" ] || return 0
  [ -z "$1" ] || rc_fail "an earlier step is still running on the host"
  rc_say run changing
  rc_end
}

rc_claim() {
  rc_yield step
  rc_birth self || return 0
  if [ ! -w /run ]; then
    # In /tmp, someone else's file or link must not be written through.
    rc_note=/tmp/reconcile.$LOGNAME.$rc_identity
    rm -f "$rc_note"
    set -C
  fi
  { echo "$rc_born" >"$rc_note"; } 2>/dev/null && rc_claimed=$rc_note
  set +C
}

# A live process's id and start time, which together are never reused.
rc_birth() {
  { read -r rc_stat <"/proc/$1/stat"; } 2>/dev/null || return
  set -- ${rc_stat##*) }
  rc_born="${rc_stat%% *} ${20}"
  [ "$1" != Z ]
}

rc_read() {
  rc_state
  rc_hold
  [ "$rc_run$rc_held" = running ] && [ -n "$rc_drained_hook" ] || return 0
  rc_ask drained "$rc_drained_hook" paused unpaused || return 0
  [ -n "$rc_own_drain" ] && [ "$rc_said" != paused-by-hand ] || rc_held=drained
}

rc_hold() {
  case $rc_boot,$rc_run in
    masked,*) rc_held=masked ;;
    on,stopped | on,crashing) rc_held=$rc_run ;;
    *) rc_held=$rc_by_hand ;;
  esac
  if rc_hidden "$rc_marker"; then rc_give_up "the account may not look for $rc_marker"; fi
  rc_opted_out=
  if [ -e "$rc_marker" ]; then
    rc_opted_out=yes
  elif [ -n "$rc_opt_out_hook" ] && rc_ask opt_out "$rc_opt_out_hook" opted-out opted-in; then
    rc_opted_out=yes
  fi
}

rc_ours() {
  [ -z "$rc_held" ] || [ -n "$rc_force" ]
}

rc_pause() {
  [ "$rc_run" = running ] && [ -n "$rc_drain_hook" ] || return 0
  rc_must "the drain hook" eval "$rc_drain_hook" && rc_say drained
}

rc_resume() {
  [ -n "$rc_undrain_hook" ] || return 0
  # A worker that has only just started may not be listening yet.
  rc_await rc_undrain "$rc_linger" || rc_fail "$rc_refusal" || return
  rc_state
  [ "$rc_run" = running ] || rc_fail "it stopped as soon as it was undrained"
}

rc_undrain() {
  if [ -n "$rc_drained_hook" ]; then
    rc_hear drained "$rc_drained_hook" paused unpaused || return
    [ "$rc_said" != paused-by-hand ] || { rc_by_hand=drained; return 0; }
  fi
  rc_try eval "$rc_undrain_hook" && return
  rc_refusal="the undrain hook: $rc_why"
  return 1
}

rc_must_wait() {
  [ -n "$rc_drain_hook" ] && rc_read_busy && [ "$rc_busy" = yes ]
}

rc_read_busy() {
  [ "$rc_run" = running ] && [ -n "$rc_busy_hook" ] && [ -z "$rc_busy" ] || return 0
  if rc_ask busy "$rc_busy_hook" busy idle; then rc_busy=yes; else rc_busy=no; fi
}

rc_healthy() {
  [ -n "$rc_health_hook" ] || return 0
  # A hung mount is the very thing that a health check looks for.
  if command -v timeout >/dev/null; then
    rc_try rc_limit "$rc_health_hook"
  else
    rc_try eval "$rc_health_hook"
  fi && return
  rc_unhealthy="the health hook: $rc_why"
  rc_say unhealthy "$rc_unhealthy"
  printf '%s\n' "$rc_unhealthy" >&2
  return 1
}

# The script may hold a secret, and every account can read a process's arguments.
rc_limit() {
  rc_script=$1 timeout -k 1 "$rc_timeout" sh -c 'eval "unset rc_script; $rc_script"'
}

rc_report() {
  rc_read_busy
  rc_read_triggers
  rc_say run "$rc_run" boot "$rc_boot" held "$rc_held" busy "$rc_busy" \
    opted_out "$rc_opted_out" triggers "$rc_triggers"
  [ "$rc_run" = running ] || set --
  rc_index=0
  for rc_path; do
    rc_digest
    rc_say "file.$rc_index" "$rc_sum"
    rc_index=$((rc_index + 1))
  done
  rc_end
}

rc_await() {
  rc_left=$(($2 * 2))
  until eval "$1"; do
    [ $((rc_left -= 1)) -ge 0 ] || return
    sleep 0.5
    rc_state
  done
}

# Yes or no. Any other answer ends the script.
rc_ask() {
  rc_hear "$@" || rc_give_up "$rc_refusal"
  [ "$rc_answer" = yes ]
}

# Takes a hook's name, its script and its words for yes and no. Get-Answer in windows.ps1 is alike.
# Most programs exit 1 on any error, so that is a no only if nothing else was said.
rc_hear() {
  rc_out=$({ rc_said=$(eval "$2"); printf 'rc_exit=%s,%s' "$?" "$rc_said"; } 2>&1 </dev/null)
  rc_stderr=${rc_out%%rc_exit=*}
  rc_said=${rc_out#"$rc_stderr"rc_exit=}
  rc_code=${rc_said%%,*}
  rc_said=${rc_said#*,}
  case $rc_code,$rc_said in
    [01],"$4" | 1, | 1,0 | 1,no | 1,[Ff]alse | 1,inactive | 1,disabled) rc_answer=no ;;
    0,no | 0,[Ff]alse | 0,*[[:cntrl:]]"$4") rc_answer= ;;
    0,*) rc_answer=yes ;;
    *) rc_answer= ;;
  esac
  [ -n "$rc_answer" ] && [ -z "$rc_stderr" ] && return
  rc_refusal="the $1 hook must print only $3 or $4, with nothing on stderr: exit $rc_code: $rc_stderr$rc_said"
  return 1
}

rc_must() {
  rc_what=$1
  shift
  rc_try "$@" || rc_fail "$rc_what: $rc_why"
}

rc_try() {
  rc_out=$("$@" 2>&1 </dev/null)
  rc_code=$?
  rc_why="exit $rc_code: $rc_out"
  return "$rc_code"
}

# The first failure is the one to tell.
rc_fail() {
  rc_error=${rc_error:-$1}
  return 1
}

rc_give_up() {
  rc_say unknown "$1"
  rc_end "$1"
}

rc_end() {
  # Starting rm would take as long as all the rest of a simple step.
  case $rc_claimed in
    /run/*) true >"$rc_claimed" ;;
    ?*) rm -f "$rc_claimed" ;;
  esac
  [ -z "$rc_error" ] || rc_say error "$rc_error"
  rc_say end
  [ -z "$rc_error$1" ] && exit
  printf '%s\n' "${rc_error:-$1}" >&2
  exit 1
}

# No shell variable can hold a NUL, so no hook's output can pass for a record.
rc_say() {
  printf '%s=%s\000' "$@"
}
