# `opt_out: in-use` and `logged-in`, from systemd-logind. `asked` is the one that the policy has.
sessions=$(loginctl list-sessions --no-legend) || exit 2
for id in $(printf '%s\n' "$sessions" | awk '{print $1}'); do
  if ! facts=$(loginctl show-session -p Class -p State -p Seat -p Type -p LockedHint -p IdleHint "$id" 2>&1); then
    # It may have ended since it was listed.
    case $facts in *"No session"* | *"nknown object"*) continue ;; esac
    echo "$facts" >&2
    exit 2
  fi
  has() { printf '%s\n' "$facts" | grep -Eqx "$1"; }
  # A login over SSH, such as ours, has neither a seat nor a display. A login screen is no user.
  has 'Class=user(-early|-light|-early-light)?' && has 'Seat=.+|Type=(x11|wayland|mir)' || continue
  has 'State=closing' && continue
  [ "$asked" = in-use ] && has 'State=online|LockedHint=yes|IdleHint=yes' && continue
  echo opted-out
  exit
done
echo opted-in
