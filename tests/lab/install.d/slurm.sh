# Slurm 22.05 from Debian 12, 24.11 in a root file system of Debian 13, and 26.05 in one of sid.
apt_install debootstrap mariadb-client-core mariadb-server-core munge slurm-client slurmctld slurmd
packages=(munge slurm-client slurmctld slurmd slurmdbd)

# slurm_root VERSION SUITE
slurm_root() {
  local root=$RECONCILE_LAB_CACHE/slurm-$1 mirror
  if [ ! -d "$root" ]; then
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
    rm -rf --one-file-system "$root.new"
    debootstrap --variant=minbase "$2" "$root.new" "$mirror"
    add_packages "$root.new" "$1"
    mv "$root.new" "$root"
  fi
  add_packages "$root" "$1"
}

# add_packages ROOT VERSION
# In place, and with no upgrade, as a lab may be running from the root.
add_packages() {
  if [ "$(dpkg-query --root "$1" -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
    install -m 755 /dev/stdin "$1/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
    cp /etc/resolv.conf /etc/hosts "$1/etc"
    chroot "$1" apt-get update -q
    DEBIAN_FRONTEND=noninteractive chroot "$1" apt-get install -y -q --no-install-recommends --no-upgrade "${packages[@]}"
    chroot "$1" apt-get clean
  fi
  # sid moves on, and a test must not pass for a version that it didn't run on.
  local found
  found=$(dpkg-query --root "$1" -W -f '${Version}' slurmctld)
  [[ $found == "$2".* ]] || { echo "$1 has Slurm $found, not $2" >&2; exit 1; }
}

slurm_root 24.11 trixie
slurm_root 26.05 sid
