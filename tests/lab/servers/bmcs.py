"""Simulated BMCs, wired to the power of rebootable hosts. No real BMC is involved.

Each kind has `addresses`, the `reconcile_bmc` of each host, and `keys`, for the policy's `power`.
"""

import json
import os
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack, suppress
from http.client import HTTPSConnection

import pytest

from tests.lab.base import CACHE, scratch, sh, until

USER, PASSWORD = "admin", "s3cr3t\\$x"
CHASSIS = """\
#!/bin/sh
case "$2 $3 $4" in
  "get power ") if [ -e "$1/stay-down" ]; then echo power:0; else echo power:1; fi ;;
  "set power 1") rm -f "$1/stay-down" ;;
esac
"""
IPMI = """\
name "{host.name}"
set_working_mc 0x20
startlan 1
  addr {host.address} 623
  priv_limit admin
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "{chassis} {host.folder}"
user 2 true "{user}" "{password}" admin 10 md5
"""
BMC = "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n"
# The emulator takes up to 11 s over a reset, at random. Here it takes the least, which is 1 s.
SUSHY = """\
import bcrypt, random
random.randint = min
SUSHY_EMULATOR_AUTH_FILE = "{folder}/htpasswd"
with open(SUSHY_EMULATOR_AUTH_FILE, "w") as file:
    file.write("{user}:" + bcrypt.hashpw({password!r}.encode(), bcrypt.gensalt(4)).decode())
SUSHY_EMULATOR_STATE_DIR = "{folder}"
SUSHY_EMULATOR_FAKE_SYSTEMS = {systems}
"""


class Bmcs(ExitStack):
    def __init__(self):
        super().__init__()
        self.folder = scratch("bmc")

    def serve(self, *command):
        with (self.folder / "log").open("ab") as log:
            env = os.environ | {"TMPDIR": str(self.folder)}
            server = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=env
            )
        self.enter_context(server)
        self.callback(server.kill)

    def repeat(self, work):
        stopped = threading.Event()

        def loop():
            while not stopped.wait(0.3):
                work()

        thread = threading.Thread(target=loop)
        thread.start()
        self.callback(thread.join)
        self.callback(stopped.set)


class Ipmi(Bmcs):
    def start(self, hosts):
        chassis, bmc = self.folder / "chassis", self.folder / "bmc"
        chassis.write_text(CHASSIS)
        chassis.chmod(0o755)
        bmc.write_text(BMC)
        for host in hosts:
            conf = host.folder / "ipmi.conf"
            conf.write_text(IPMI.format(host=host, chassis=chassis, user=USER, password=PASSWORD))
            self.serve("ipmi_sim", "-n", "-c", conf, "-f", bmc, "-s", scratch("ipmi"))
        until(lambda: all(f"{host.address}:623" in sh("ss", "-lun") for host in hosts))
        self.addresses = {host.name: host.address for host in hosts}
        self.keys = {"method": "ipmi", "cipher_suite": 3}


class Redfish(Bmcs):
    def start(self, hosts):
        key, self._certificate, conf = (self.folder / name for name in ("key", "crt", "conf"))
        curve = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        names = ("-subj", "/CN=bmc", "-addext", "subjectAltName=IP:127.0.0.1")
        sh("openssl", "req", "-x509", *curve, *names, "-keyout", key, "-out", self._certificate)
        ids = {host: f"00000000-0000-0000-0000-{at:012}" for at, host in enumerate(hosts)}
        systems = [{"uuid": ids[h], "name": h.name, "power_state": "On", "nics": []} for h in hosts]
        conf.write_text(
            SUSHY.format(folder=self.folder, user=USER, password=PASSWORD, systems=systems)
        )
        tls = ("--ssl-certificate", self._certificate, "--ssl-key", key)
        emulator = CACHE / "sushy/bin/sushy-emulator"
        self.serve(emulator, "--fake", "--config", conf, "-i", "127.0.0.1", "-p", "8443", *tls)
        self._paths = {host: f"/redfish/v1/Systems/{ids[host]}" for host in hosts}
        self._down = set()
        until(lambda: self._state(hosts[0]), 120)
        self.repeat(self._follow)
        self.addresses = {h.name: f"https://127.0.0.1:8443{self._paths[h]}" for h in hosts}
        self.keys = {"method": "redfish", "ca_file": str(self._certificate)}

    def _follow(self):
        for host, path in self._paths.items():
            if not host.is_on and host not in self._down:
                self._ask(f"{path}/Actions/ComputerSystem.Reset", '{"ResetType": "ForceOff"}')
                until(lambda host=host: self._state(host) == "Off")
                self._down.add(host)
            elif host in self._down and self._state(host) == "On":
                self._down.remove(host)
                host.switch_on()

    def _state(self, host):
        with suppress(OSError):
            return json.loads(self._ask(self._paths[host]))["PowerState"]

    def _ask(self, path, body=None):
        login = b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        trust = ssl.create_default_context(cafile=self._certificate)
        connection = HTTPSConnection("127.0.0.1", 8443, context=trust)
        try:
            connection.request("POST" if body else "GET", path, body, headers)
            return connection.getresponse().read()
        finally:
            connection.close()


class WakeOnLan(Bmcs):
    def start(self, hosts):
        self.addresses = {host.name: f"02:00:00:00:00:{at:02}" for at, host in enumerate(hosts)}
        self.keys = {"method": "wake_on_lan", "broadcast": "127.0.0.1"}
        macs = {bytes.fromhex(self.addresses[h.name].replace(":", "")): h for h in hosts}
        card = self.enter_context(socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK))
        card.bind(("127.0.0.1", 9))

        def listen():
            with suppress(BlockingIOError):
                packet = card.recv(200)
                if packet == b"\xff" * 6 + packet[6:12] * 16:
                    macs[packet[6:12]].switch_on()

        self.repeat(listen)


@pytest.fixture
def bmcs():
    """Starts BMCs of one method for some hosts."""
    with ExitStack() as running:

        def start(method, hosts):
            kind = {"ipmi": Ipmi, "redfish": Redfish, "wake_on_lan": WakeOnLan}[method]
            (started := running.enter_context(kind())).start(list(hosts))
            return started

        yield start
