"""The job as a pyinfra deploy: one fact, then one operation."""

from pyinfra import host
from pyinfra.facts.server import Command
from pyinfra.operations import server

if host.get_fact(Command, host.data.read.format(host=host.name) + "; echo $?") == "1":
    server.shell(host.data.change.format(host=host.name))
