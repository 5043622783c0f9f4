import pytest

from reconciler.model.fleet import Host
from reconciler.remote.builtin.route import Routes
from tests.lab.base import sh

INCLUDED = "Host n1\n  User included\nHost other\n  Port 9\n"
CONFIGS = [
    "Host n1 n2\n Port 1\nHost n*\n Port 2\n User u # a remark\nHost *\n HostName %h.example.org",
    "Host n? !n1\n Port 3\nHost=n1\n user = 'two'\n HostKeyAlias rack",
    "Include {folder}/*.conf\nPort 4\n",
    "Host n2\n Include {folder}/a.conf\n Port 5\n",
    "Host n1\n ProxyJump none\nHost n*\n ProxyJump me@Gate:7\n",
    "Host n1\n ProxyCommand none\nHost n*\n ProxyJump Gate\n",
    "Host n1\n HostName real\nMatch host real\n Port 6\nMatch !originalhost n1\n User others",
    'Match exec "test %h = n2"\n Port 7\nMatch final all\n User last',
]


@pytest.mark.parametrize("text", CONFIGS)
@pytest.mark.parametrize("name", ["n1", "n2"])
def test_a_configuration_means_what_it_does_to_openssh(tmp_path, text, name):
    (tmp_path / "a.conf").write_text(INCLUDED)
    (config := tmp_path / "config").write_text(text.format(folder=tmp_path))
    theirs = dict(line.split(" ", 1) for line in sh("ssh", "-G", "-F", config, name).splitlines())
    ours = Routes(config).to(Host(name))
    assert [ours.address, str(ours.port), ours.user] == [
        theirs[key] for key in ("hostname", "port", "user")
    ]
    assert bool(ours.bastion) == ("proxyjump" in theirs)
