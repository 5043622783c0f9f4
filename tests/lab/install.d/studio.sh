# The studio's render queue: Celery on Redis.
apt_install celery python3-redis redis-server

# What opens a logind session on its workstation. Unpacked, since installing it would change how
# every login of this machine works.
root=$RECONCILE_LAB_CACHE/pam-systemd
if [ ! -d "$root" ]; then
  mkdir -p "$root.new" && cd "$root.new"
  apt-get update -q
  apt-get download -q libpam-systemd
  dpkg-deb -x libpam-systemd_*.deb .
  mv "$root.new" "$root"
fi
