import pytest

from tests.lab.base import sh
from tests.support.site import COMMAND


@pytest.fixture
def members(site, serve, tmp_path):
    """Three nodes, all of which the policy wants in a group. A member has a file here."""
    serve("head", "n1", "n2", "n3")
    (members := tmp_path / "members").mkdir()
    mark = f"{members}/{{{{ node.name }}}}"
    commands = {"check": f"test -e {mark}", "add": f"touch {mark}", "remove": f"rm {mark}"}
    site.inventory("head\n[nodes]\nn[1:3]\n")
    site.policy(
        {
            "version": 1,
            "nodes": "nodes",
            "groups": {"work": {"driver": "command", "stop_is_safe": True, **commands}},
            "pools": {"main": {"share": "100%", "algorithm": "static", "split": {"work": "100%"}}},
            "state": {"host": "head", "path": str(tmp_path / "state")},
        }
    )
    return lambda: sorted(path.name for path in members.iterdir())


def replace_known_key(ssh, line_number):
    sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", ssh.folder / "other")
    lines = ssh.known_hosts.read_text().splitlines(keepends=True)
    lines[line_number] = f"{lines[line_number].split()[0]} {(ssh.folder / 'other.pub').read_text()}"
    ssh.known_hosts.write_text("".join(lines))


def test_a_policy_is_applied_over_either_transport(site, members, transport):
    assert site.apply("--transport", transport)["status"] == "converged"
    assert members() == ["n1", "n2", "n3"]


def test_a_wrong_host_key_is_one_error_and_its_node_does_not_move(site, members, ssh, transport):
    replace_known_key(ssh, 2)
    done = site.run("--yes", "--transport", transport, code=1)
    (error,) = (line for line in (done.stdout + done.stderr).splitlines() if "ssh-keygen" in line)
    assert error.startswith("error: n2: the host key does not match")
    assert members() == ["n1", "n3"]


def test_nothing_moves_when_the_state_host_has_a_wrong_key(site, members, ssh, transport):
    replace_known_key(ssh, 0)
    done = site.run("--yes", "--transport", transport, code=1)
    assert (done.stdout + done.stderr).count("host key does not match") == 1
    assert members() == []


def test_a_relative_include_in_the_systems_configuration_is_found_beside_it(
    site, members, ssh, transport, tmp_path
):
    (system := tmp_path / "ssh").mkdir()
    (system / "ssh_config").write_text("Include sites/*.conf\n")
    (system / "sites").mkdir()
    (system / "sites/lab.conf").write_text(ssh.config.read_text())
    mount = 'mount --bind "$0" /etc/ssh && exec "$@"'
    arguments = ["-i", "hosts.ini", "-p", "policy.yaml", "--yes", "--transport", transport]
    sh("unshare", "--mount", "sh", "-c", mount, system, COMMAND, *arguments, cwd=site.folder)
    assert members() == ["n1", "n2", "n3"]
