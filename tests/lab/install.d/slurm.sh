# Slurm 22.05 from Debian 12, 24.11 in a root file system of Debian 13, and 26.05 in one of sid.
apt_install debootstrap mariadb-client-core mariadb-server-core munge slurm-client slurmctld slurmd
packages=(munge slurm-client slurmctld slurmd slurmdbd)

for release in 24.11:trixie 26.05:sid; do
  version=${release%:*}
  root=$RECONCILE_LAB_CACHE/slurm-$version
  if [ ! -d "$root" ]; then
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
    rm -rf --one-file-system "$root.new"
    debootstrap --variant=minbase --include="$(IFS=,; echo "${packages[*]}")" "${release#*:}" "$root.new" "$mirror"
    mv "$root.new" "$root"
  fi
  # An older root gets what it lacks in place, and with no upgrade, as a lab may be running from it.
  if [ "$(dpkg-query --root "$root" -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
    install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d" <<<$'#!/bin/sh\nexit 101'
    cp /etc/resolv.conf /etc/hosts "$root/etc"
    chroot "$root" apt-get update -q
    DEBIAN_FRONTEND=noninteractive chroot "$root" apt-get install -y -q --no-install-recommends --no-upgrade "${packages[@]}"
  fi
  # sid moves on, and a test must not pass for a version that it didn't run on.
  found=$(dpkg-query --root "$root" -W -f '${Version}' slurmctld)
  [[ $found == "$version".* ]] || { echo "$root has Slurm $found" >&2; exit 1; }
done
