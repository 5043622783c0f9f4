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
    "HostName %h.Example.ORG\nPort http\nUser 'DOM\\ann'",
    "HostName fe80::1%%Eth0\nUser DOM\\\\ann",
    "Match all\nHostName fe80::1%%Eth0\nUser a\\ b",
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


@pytest.mark.parametrize("match", ["", "Match all\n"])
@pytest.mark.parametrize(
    "path", ["%C", "%L-%l", "%h-%n-%k", "%p-%r-%u-%i", "%%h", "${RACK}", "$RACK", "${ODD}"]
)
def test_tokens_and_variables_mean_what_they_do_to_openssh(tmp_path, monkeypatch, path, match):
    for name, value in {"RACK": "r7", "ODD": "%h", "LOGNAME": "other", "USER": "other"}.items():
        monkeypatch.setenv(name, value)
    (config := tmp_path / "config").write_text(
        f"{match}HostName %h.Example.org\nHostKeyAlias Rack\nPort 7\n"
        f"UserKnownHostsFile /{path}\nIdentityAgent /{path}\nIdentityFile /{path}\n"
    )
    theirs = dict(line.split(" ", 1) for line in sh("ssh", "-G", "-F", config, "N1").splitlines())
    ours = Routes(config).to(Host("N1"))
    assert {ours.known_hosts[0], ours.agent, *ours.key_files} == {theirs["userknownhostsfile"]}


def test_a_bastion_may_be_named_with_tokens(tmp_path):
    (config := tmp_path / "config").write_text("Host n?\n User ann\n ProxyJump %r@gate-%h\n")
    routes = Routes(config)
    bastions = [routes.to(Host(name)).bastion for name in ("n1", "n2")]
    assert [(one.user, one.address) for one in bastions] == [("ann", "gate-n1"), ("ann", "gate-n2")]
