import os
from pathlib import Path

import pytest

from reconciler.model.fleet import Host
from tests.lab.base import scratch, sh
from tests.support.remote import ChildRemote

SHELLS = {"bashful": "/bin/bash", "cshful": "/usr/bin/tcsh", "fishy": "/usr/bin/fish"}


@pytest.fixture(params=["paramiko", "openssh"])
def transport(request):
    return request.param


@pytest.fixture
def ssh(ssh):
    """These tests spoil keys and configurations, so each has its own."""
    own = type(ssh)()
    own._ports = ssh._ports
    return own


@pytest.fixture
def serve(ssh):
    servers = []

    def serve(*names, **settings):
        servers.append(ssh.serve(*names, **settings))
        return servers[-1]

    yield serve
    for server in servers:
        if server.process.poll() is None:
            server.stop()


@pytest.fixture
def reach(ssh, transport):
    """Connect to hosts by name. `config` goes before the lab's own, and so wins over it."""
    children = []

    def reach(*names, config="", env=None, launcher=(), **settings):
        path = ssh.folder / f"config{len(children)}"
        path.write_text(f"{config}\n{ssh.config.read_text()}")
        hosts = [Host(name, **{"connection": transport} | settings) for name in names]
        env = os.environ | {"SSH_AUTH_SOCK": ""} | (env or {})
        children.append(ChildRemote(hosts, path, env, launcher))
        return children[-1]

    yield reach
    for child in children:
        child.finish()


@pytest.fixture
def accounts():
    """The accounts of SHELLS, of which all but `bashful` may use sudo, in this namespace only."""
    folder = scratch("accounts")
    (folder / "sudoers.d").mkdir()
    (folder / "sudoers.d/lab").write_text("cshful,fishy ALL=(ALL) NOPASSWD: ALL\n")
    added = {
        "passwd": "{name}:x:{id}:65534::/:{shell}\n",
        "shadow": "{name}:*:19000:0:99999:7:::\n",
    }
    for file, line in added.items():
        lines = (line.format(name=n, id=61000 + i, shell=SHELLS[n]) for i, n in enumerate(SHELLS))
        (folder / file).touch(0o644 if file == "passwd" else 0o600)
        (folder / file).write_text(Path("/etc", file).read_text() + "".join(lines))
    for path in folder.iterdir():
        sh("mount", "--bind", path, f"/etc/{path.name}")
    yield
    for path in folder.iterdir():
        sh("umount", "--lazy", f"/etc/{path.name}")
