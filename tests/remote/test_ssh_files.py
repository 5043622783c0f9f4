from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.model.fleet import Host
from reconciler.remote.builtin.known_hosts import HostKey, KnownHosts, load_known_hosts
from reconciler.remote.builtin.route import Routes
from reconciler.remote.faults import FaultError

KEY = HostKey("ssh-ed25519", b"key")
LINE = "ssh-ed25519 a2V5"


def text_of(*words):
    return st.lists(st.sampled_from([*words, " ", " ", "\n", "#", "*", "!", "x"])).map("".join)


@pytest.mark.parametrize(
    ("line", "trusted"),
    [
        (f"other,N1 {LINE} a comment", True),
        (f"n?,!n2 {LINE}", True),
        (f"n*,!n1 {LINE}", False),
        (f"n[1] {LINE}", False),
        (f"#n1 {LINE}", False),
        (f"# n1 {LINE}", False),
        (f"@cert-authority n1 {LINE}", False),
        (f"@unheard-of n1 {LINE}", False),
        (f"n1 {LINE}\n@revoked * {LINE}", False),
        (f"|1|broken {LINE}\nn1 ssh-rsa\n\nn1 {LINE}", True),
    ],
)
def test_only_a_line_that_names_the_host_makes_its_key_trusted(line, trusted):
    assert KnownHosts(line.splitlines()).trusts(["n1"], KEY) == trusted


@given(text_of("|1|", "|", "@revoked", "@cert-authority", LINE, "=", "é", "[", ","))
def test_no_known_hosts_file_is_an_error(text):
    assert KnownHosts(text.splitlines()).refusal(["n1"], KEY).fault == "untrusted"


@given(text_of("Host ", "Port ", "ProxyJump ", "IdentityFile ", "%", '"', "=", ":", "[", "@", ","))
def test_a_broken_configuration_is_a_fault(tmp_path_factory, text):
    config = tmp_path_factory.getbasetemp() / "ssh_config"
    config.write_text(text)
    with suppress(FaultError):
        assert Routes(config).to(Host("x", user="u")).address == "x"


@pytest.mark.parametrize("saved", [b"Host n1\r\n\tPORT=7\r\n", b"\xef\xbb\xbfhost n1\n\nPort 7"])
def test_a_configuration_saved_on_windows_is_read(tmp_path, saved):
    (tmp_path / "config").write_bytes(saved)
    routes = Routes(tmp_path / "config")
    assert [routes.to(Host(name, user="u")).port for name in ("n1", "n2")] == [7, 22]


def test_files_in_utf_16_are_refused_rather_than_taken_for_empty(tmp_path):
    (path := tmp_path / "saved").write_text(f"n1 {LINE}", "utf-16")
    with pytest.raises(FaultError, match="save it as UTF-8"):
        Routes(path).to(Host("n1"))
    with pytest.raises(FaultError, match="save it as UTF-8"):
        load_known_hosts((str(path),))


def test_an_account_with_no_name_is_told_to_name_a_user(tmp_path, monkeypatch):
    """As in a container that runs under an arbitrary id."""
    monkeypatch.setattr("os.getuid", lambda: 1_000_987_654)
    (config := tmp_path / "config").write_text("Host n1\n User deploy\n")
    assert Routes(config).to(Host("n1")).user == "deploy"
    with pytest.raises(FaultError, match="Set ansible_user"):
        Routes(config).to(Host("n2"))
