# Slurm 22.05 from Debian 12, and 24.11 in a root file system of Debian 13.
apt_install debootstrap munge slurm-client slurmctld slurmd
root=$RECONCILE_LAB_CACHE/slurm-24.11
if [ ! -d "$root" ]; then
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
  rm -rf --one-file-system "$root.new"
  debootstrap --variant=minbase --include=slurmctld,slurmd,slurm-client,munge trixie "$root.new" "$mirror"
  mv "$root.new" "$root"
fi
