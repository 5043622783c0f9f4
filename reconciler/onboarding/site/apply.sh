#!/bin/sh
# Applies the policy, with any further options of reconcile, and says what is left to do.
# Exits as reconcile does, where 4 is "waiting for running work", or with 5 if something is stuck.
set -eu
reconcile=$(dirname "$0")/reconcile

code=0
"$reconcile" --yes "$@" || code=$?
[ "$code" -eq 0 ] || [ "$code" -eq 4 ] || exit "$code"

# No exit code tells a wait, which a later run ends, from what needs a person.
left=$("$reconcile" --dry-run --format json)
printf '%s\n' "$left" | python3 -c '
import json, sys
stuck = json.load(sys.stdin)["stuck"]
for one in stuck:
    print("Stuck:", one["subject"] + ":", one["reason"])
sys.exit(5 if stuck else 0)'
exit "$code"
