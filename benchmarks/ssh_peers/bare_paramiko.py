"""The job with nothing but paramiko: about the least that it can cost in Python."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paramiko

job = json.loads(Path(sys.argv[1]).read_text())
key = paramiko.Ed25519Key.from_private_key_file(job["key"])
host_key = paramiko.PKey.from_path(job["host_key"])


def log_in(plug):
    transport = paramiko.Transport(plug)
    transport.connect(hostkey=host_key, username="root", pkey=key)
    return transport


def dial(address, port):
    plug = socket.create_connection((address, port))
    plug.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return plug


def run(transport, command):
    with transport.open_session() as channel:
        channel.exec_command(command)
        return channel.recv_exit_status()


def visit(host):
    place = (host, job["port"])
    plug = bastion.open_channel("direct-tcpip", place, ("", 0)) if bastion else dial(*place)
    # It stays open: threads that close tunnels race in paramiko, and the bastion hangs up on all.
    transport = log_in(plug)
    if run(transport, job["read"].format(host=host)) == 1:
        assert run(transport, job["change"].format(host=host)) == 0


bastion = job["bastion"] and log_in(dial(*job["bastion"]))
with ThreadPoolExecutor(job["fanout"]) as pool:
    list(pool.map(visit, job["hosts"]))
