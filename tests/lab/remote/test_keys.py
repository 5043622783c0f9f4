import subprocess
from pathlib import Path

import pytest

from tests.lab.base import sh, until


def new_key(path, kind="ed25519", passphrase=""):
    sh("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path)
    return path


def public(key):
    return Path(f"{key}.pub").read_text()


def only_key(ssh, line):
    ssh.config.write_text(ssh.config.read_text().replace(f"IdentityFile {ssh.key}", line))


@pytest.fixture
def agent(tmp_path):
    socket = tmp_path / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as process:
        until(socket.exists)
        yield {"SSH_AUTH_SOCK": str(socket)}
        process.terminate()


@pytest.mark.parametrize("hashed", [False, True])
@pytest.mark.parametrize(
    ("known", "remedy"),
    [
        ("elsewhere {right}", "ssh-keyscan"),
        ("{place} {wrong}", "ssh-keygen -R"),
        ("{place} {right}@revoked * {right}", "revoked"),
    ],
)
def test_an_untrusted_host_gets_no_login(serve, reach, ssh, tmp_path, known, remedy, hashed):
    server = serve("n1")
    place, wrong = ssh.known_hosts.read_text().split()[0], public(new_key(tmp_path / "key"))
    ssh.known_hosts.write_text(known.format(place=place, right=public(ssh.host_key), wrong=wrong))
    if hashed:
        sh("ssh-keygen", "-H", "-f", ssh.known_hosts)
    before = ssh.known_hosts.read_text()
    result = reach("n1", config="StrictHostKeyChecking accept-new").one("n1", "true")
    assert result.fault == "untrusted"
    assert remedy in result.cause
    assert "Accepted" not in server.log.read_text()
    assert ssh.known_hosts.read_text() == before


@pytest.mark.parametrize("kind", ["rsa", "ecdsa"])
def test_any_one_of_a_hosts_keys_is_enough_among_hashed_names(serve, reach, ssh, tmp_path, kind):
    key = new_key(tmp_path / "key", kind)
    serve("n1", settings=f"HostKey {key}")
    place = ssh.known_hosts.read_text().split()[0]
    others = "".join(f"other{i} {public(ssh.host_key)}" for i in range(3000))
    ssh.known_hosts.write_text(f"@cert-authority *.org {public(key)}{others}{place} {public(key)}")
    sh("ssh-keygen", "-H", "-f", ssh.known_hosts)
    assert reach("n1").one("n1", "true").ok


def test_a_key_added_to_known_hosts_counts_without_a_restart(serve, reach, ssh):
    serve("n1")
    ssh.known_hosts.write_text("")
    remote = reach("n1", config="HostKeyAlias rack")
    assert remote.one("n1", "true").fault == "untrusted"
    ssh.known_hosts.write_text(f"rack {public(ssh.host_key)}")
    assert remote.one("n1", "true").ok


def test_host_certificates_work_with_openssh_or_point_to_it(serve, reach, ssh, tmp_path, transport):
    authority = new_key(tmp_path / "authority")
    sh("ssh-keygen", "-s", authority, "-h", "-I", "lab", f"{ssh.host_key}.pub")
    serve("n1", settings=f"HostCertificate {ssh.host_key}-cert.pub")
    ssh.known_hosts.write_text(f"@cert-authority * {public(authority)}")
    result = reach("n1").one("n1", "true")
    assert result.ok if transport == "openssh" else "--transport openssh" in result.cause


@pytest.mark.parametrize("kind", ["ed25519", "rsa", "ecdsa"])
def test_a_key_from_the_inventory_logs_in_with_its_certificate(serve, reach, tmp_path, ssh, kind):
    authority, key = new_key(tmp_path / "authority"), new_key(tmp_path / "key", kind)
    sh("ssh-keygen", "-s", authority, "-I", "lab", "-n", "root", f"{key}.pub")
    serve("n1", settings=f"TrustedUserCAKeys {authority}.pub")
    only_key(ssh, "IdentityFile none")
    assert reach("n1", key_file=str(key)).one("n1", "true").ok


def test_a_refused_login_says_where_windows_keeps_keys(serve, reach, ssh, tmp_path):
    serve("n1", settings="AuthenticationMethods publickey")
    only_key(ssh, f"IdentityFile {new_key(tmp_path / 'key')}")
    remote = reach("n1")
    linux, windows = remote.one("n1", "true"), remote.one("n1", "ver", raw=True)
    assert (linux.fault, windows.fault) == ("unreachable", "unreachable")
    assert 'login as "root" was refused' in linux.cause
    assert "administrators_authorized_keys" not in linux.cause
    assert "administrators_authorized_keys" in windows.cause


def test_a_key_with_a_passphrase_is_never_asked_for_and_comes_from_the_agent(
    serve, reach, ssh, agent
):
    serve("n1")
    sh("ssh-add", ssh.key, env=agent)
    sh("ssh-keygen", "-p", "-a", "1", "-N", "secret", "-f", ssh.key)
    assert reach("n1").one("n1", "true").fault == "unreachable"
    assert reach("n1", env=agent).one("n1", "true").ok


@pytest.mark.parametrize("transport", ["paramiko"])
def test_the_right_key_is_found_after_more_agent_keys_than_a_server_allows(
    serve, reach, ssh, agent, tmp_path
):
    serve("n1")
    sh("ssh-add", *(new_key(tmp_path / f"key{i}") for i in range(13)), ssh.key, env=agent)
    only_key(ssh, "IdentityFile none")
    assert reach("n1", config="IdentitiesOnly no", env=agent).one("n1", "true").ok


@pytest.mark.parametrize(
    ("kind", "certified"), [("ed25519", False), ("ed25519", True), ("rsa", False), ("ecdsa", True)]
)
def test_an_encrypted_key_is_found_in_the_agent_with_no_pub_file(
    serve, reach, ssh, agent, tmp_path, kind, certified
):
    authority, key = new_key(tmp_path / "authority"), new_key(tmp_path / "key", kind)
    sh("ssh-add", key, env=agent)
    trusted = Path(f"{key}.pub").rename(tmp_path / "trusted.pub")
    if certified:
        sh("ssh-keygen", "-s", authority, "-I", "lab", "-n", "root", trusted)
        (tmp_path / "trusted-cert.pub").rename(f"{key}-cert.pub")
    else:
        Path(f"{ssh.key}.pub").write_text(trusted.read_text())
    serve("n1", settings=f"TrustedUserCAKeys {authority}.pub")
    sh("ssh-keygen", "-p", "-a", "1", "-N", "secret", "-f", key)
    only_key(ssh, f"IdentityFile {key}")
    assert reach("n1", config="IdentitiesOnly yes", env=agent).one("n1", "true").ok


def test_identities_only_offers_no_other_key_of_the_agent(serve, reach, ssh, agent, tmp_path):
    serve("n1")
    sh("ssh-add", ssh.key, env=agent)
    only_key(ssh, f"IdentityFile {new_key(tmp_path / 'key')}")
    assert not reach("n1", config="IdentitiesOnly yes", env=agent).one("n1", "true").ok


def test_every_certificate_file_is_tried(serve, reach, ssh, tmp_path):
    authority, key = new_key(tmp_path / "authority"), new_key(tmp_path / "key")
    for user in ("nobody", "root"):
        sh("ssh-keygen", "-s", authority, "-I", "lab", "-n", user, f"{key}.pub")
        Path(f"{key}-cert.pub").rename(tmp_path / user)
    serve("n1", settings=f"TrustedUserCAKeys {authority}.pub")
    only_key(ssh, f"IdentityFile {key}")
    config = f"CertificateFile {tmp_path}/nobody\nCertificateFile {tmp_path}/%r"
    assert reach("n1", config=config).one("n1", "true").ok


@pytest.mark.parametrize("match", ["", "Match all\n"])
def test_a_keys_path_may_hold_a_space_and_a_token(serve, reach, ssh, tmp_path, match):
    serve("n1")
    ssh.key.rename(tmp_path / "my rack.key")
    only_key(ssh, "")
    ssh.known_hosts.write_text(f"rack {public(ssh.host_key)}")
    config = f"{match}HostKeyAlias Rack\nIdentityFile {tmp_path}/my\\ %k.key"
    assert reach("n1", config=config).one("n1", "true").ok
