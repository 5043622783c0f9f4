# Vagrant, which is enough to validate the Vagrantfile. Running a locally built box needs the rest.
apt_install vagrant
[ -z "${RECONCILE_BOX:-}" ] || apt_install debootstrap dnsmasq-base e2fsprogs iptables \
  libvirt-daemon-system qemu-system-x86 qemu-utils vagrant-libvirt
