"""How a step's commands are put to a node. A driver for other nodes than Linux has its own."""

import shlex
from collections.abc import Mapping
from hashlib import sha256
from math import ceil

from reconciler.drivers.languages import POSIX, Language
from reconciler.remote.commands import Command

TIMED_OUT = 124
"""The exit code of a command that was ended at its time limit."""

_GRACE_S = 15
# A command runs on after its run has been killed, so a repeat waits for it. The script may hold a
# secret, and every account can read a process's arguments.
_LIMITED = """\
set -- sh -c 'eval "unset rc_script; $rc_script"'
[ -w /run ] || rc_lock=${rc_lock:+/tmp/$(id -u).${rc_lock#/run/}}
[ -z "$rc_lock" ] || ! command -v flock >/dev/null || set -- flock -o "$rc_lock" "$@"
! command -v timeout >/dev/null || set -- timeout -k 5 "$rc_timeout" "$@"
rc_script=$rc_script "$@" 2>&1
"""
# `who` lists terminals. logind also knows logins without one, and those that have left a process
# behind, such as tmux. Our own session is the one in our control group.
_UNUSED = r"""
[ "$(systemctl is-system-running 2>/dev/null)" != stopping ] || exit 0
unknown() { echo "its logins can't be read"; exit 3; }
users=$(who) || unknown
users=$(printf '%s\n' "$users" | awk '{print $1}')
if [ -d /run/systemd/sessions ]; then
  sessions=$(loginctl list-sessions --no-legend) || unknown
  for id in $(printf '%s\n' "$sessions" | awk '{print $1}'); do
    ! grep -Fq "/session-$id.scope" /proc/self/cgroup || continue
    facts=$(loginctl show-session -p Class -p Name "$id" 2>&1) ||
      case $facts in *"No session"* | *"nknown object"*) continue ;; *) unknown ;; esac
    case $facts in *Class=user*) users="$users $(echo "$facts" | sed -n 's/^Name=//p')" ;; esac
  done
fi
set -f
set -- $users
[ $# = 0 ] || { echo "$1 is logged in"; exit 3; }
"""


class NodeShell:
    language: Language = POSIX

    read_boot = (
        "case $(systemctl is-system-running 2>/dev/null) in\n"
        '  initializing | starting | stopping) echo "it is still booting"; exit 1 ;;\n'
        "esac\n"
        "cat /proc/sys/kernel/random/boot_id"
    )
    """Prints what changes at each boot, once the node is up."""
    reboot = "PATH=$PATH:/usr/sbin:/sbin reboot"
    unused = _UNUSED
    """Exits 3 with the reason, unless it is sure that nobody is logged in."""
    shut_down = "PATH=$PATH:/usr/sbin:/sbin shutdown -h now"

    def command(
        self, node: str, script: str, variables: Mapping[str, str], timeout_s: float, *, alone: bool
    ) -> Command:
        """`variables` are its environment. With `alone` it waits for any other such command."""
        lock = f"/run/reconcile.{sha256(node.encode()).hexdigest()[:16]}.step" if alone else ""
        settings = {"rc_script": script, "rc_lock": lock, "rc_timeout": str(ceil(timeout_s))}
        lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        lines += [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
        return Command(node, "\n".join([*lines, _LIMITED]), timeout_s=timeout_s + _GRACE_S)
