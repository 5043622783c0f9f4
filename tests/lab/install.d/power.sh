# Simulated BMCs: OpenIPMI's ipmi_sim, and OpenStack's Redfish emulator in an environment of its own.
apt_install curl ipmitool openipmi openssl python3.11-venv
sushy=$RECONCILE_LAB_CACHE/sushy
if [ ! -x "$sushy/bin/sushy-emulator" ]; then
  /usr/bin/python3 -m venv "$sushy"
  "$sushy/bin/pip" install -q sushy-tools==2.2.0
fi
