#!/bin/sh
# reconcile, as the pipelines run it: installed from ci/requirements.txt, with the job's SSH key.
#
#   RECONCILE_SSH_KEY      a private key. Without it, the runner's own SSH settings are used.
#   RECONCILE_KNOWN_HOSTS  lines of known_hosts. Unknown hosts are refused.
#   RECONCILE_SSH_USER     the account, for hosts with no ansible_user
#   ci/ssh_config          further settings, such as a ProxyJump
set -eu
cd "$(dirname "$0")/.."

if grep -q '^[[:space:]]*[^#[:space:]]' ci/requirements.txt; then
  if ! cmp -s ci/requirements.txt .venv-ci/installed; then
    python3 -m venv --clear .venv-ci >&2
    .venv-ci/bin/pip install --quiet --requirement ci/requirements.txt >&2
    cp ci/requirements.txt .venv-ci/installed
  fi
  PATH=$PWD/.venv-ci/bin:$PATH
elif ! command -v reconcile >/dev/null; then
  echo "ci/requirements.txt: name the source to install reconcile from." >&2
  exit 2
fi

[ -n "${RECONCILE_SSH_KEY:-}" ] || exec reconcile "$@"

ssh=$(mktemp -d)
trap 'rm -rf "$ssh"' EXIT
trap 'exit 1' HUP INT TERM
(umask 077 && printf '%s\n' "$RECONCILE_SSH_KEY" | tr -d '\r' >"$ssh/key")
printf '%s\n' "${RECONCILE_KNOWN_HOSTS:-}" | tr -d '\r' >"$ssh/known_hosts"
{
  [ ! -e ci/ssh_config ] || cat ci/ssh_config
  printf '\nHost *\n  IdentityFile %s\n  UserKnownHostsFile %s\n' "$ssh/key" "$ssh/known_hosts"
  [ -z "${RECONCILE_SSH_USER:-}" ] || printf '  User %s\n' "$RECONCILE_SSH_USER"
} >"$ssh/config"
unset RECONCILE_SSH_KEY
reconcile --ssh-config "$ssh/config" "$@"
