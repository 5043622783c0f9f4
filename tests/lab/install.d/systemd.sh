# A Debian 12 root file system with systemd, sshd and sudo, for hosts under systemd-nspawn.
apt_install debootstrap systemd-container
root=$RECONCILE_LAB_CACHE/systemd
if [ ! -d "$root" ]; then
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n 1p)
  rm -rf --one-file-system "$root.new"
  debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,openssh-server,sudo \
    bookworm "$root.new" "$mirror"
  chroot "$root.new" useradd --create-home --password '*' deploy
  mv "$root.new" "$root"
fi
