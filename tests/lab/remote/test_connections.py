import signal
import socket
from contextlib import contextmanager

import pytest

from reconciler.remote.commands import Command, StreamError
from tests.lab.base import sh, until

IMPATIENT = "ServerAliveInterval 2\nServerAliveCountMax 2"


def logins(server):
    return server.log.read_text().count("Accepted publickey")


def names(count):
    return [f"n{i}" for i in range(count)]


def all_ok(remote, hosts):
    results = remote.run([Command(name, f"echo {name}") for name in hosts])
    return [result.cause or result.text.strip() for result in results] == hosts or results


@contextmanager
def cut_off(server):
    rules = f"chain in {{ type filter hook input priority 0; tcp dport {server.port} drop; }}"
    sh("nft", "-f", "-", input=f"table inet remote {{ {rules}; }}\n")
    try:
        yield
    finally:
        sh("nft", "delete", "table", "inet", "remote")


def test_one_login_serves_every_run_and_stream(serve, reach):
    server = serve("n1")
    remote = reach("n1")
    remote.open(Command("n1", "cat"))
    assert remote.one("n1", "echo $$").text == remote.one("n1", "echo $$").text
    assert remote.one("n1", "true", raw=True).ok
    assert logins(server) == 1


def test_many_hosts_on_one_server_stay_under_its_limit_of_handshakes(serve, reach):
    server = serve(*names(40), settings="MaxStartups 10")
    assert all_ok(reach(*names(40)), names(40)) is True
    assert logins(server) == 40


def test_more_hosts_than_we_may_have_open_files(serve, reach):
    serve(*names(32))
    remote = reach(*names(32), launcher=["prlimit", "--nofile=30:30"])
    assert all_ok(remote, names(32)) is True


def test_a_handshake_that_the_server_dropped_is_tried_again(serve, reach):
    server = serve("n1", settings="MaxStartups 1\nLogLevel VERBOSE")
    remote = reach("n1")
    with socket.create_connection(("127.0.0.1", server.port)):
        remote.begin("run", [Command("n1", "true")])
        until(lambda: "drop connection" in server.log.read_text())
    assert remote.answer()[0].ok


def test_all_hosts_share_one_login_to_their_bastion(serve, reach):
    bastion, _ = serve("gate"), serve(*names(20))
    remote = reach(*names(20), config="Host gate\nProxyJump none\nHost *\nProxyJump gate")
    assert all_ok(remote, names(20)) is True
    assert logins(bastion) == 1


@pytest.mark.parametrize(
    "way", ["ProxyJump outer,root@inner", "ProxyCommand ssh -F {config} -W %h:%p inner"]
)
def test_a_chain_of_bastions_or_a_proxy_command_leads_to_the_host(serve, reach, ssh, way):
    _, inner, _ = serve("outer"), serve("inner"), serve("n1")
    assert reach("n1", config=f"Host n1\n{way.format(config=ssh.config)}").one("n1", "true").ok
    assert logins(inner) == 1


def test_an_unknown_bastion_is_named_as_the_cause(serve, reach):
    serve("gate"), serve("n1")
    config = "Host n1\nProxyJump gate\nHost gate\nUserKnownHostsFile /dev/null"
    result = reach("n1", config=config).one("n1", "true")
    assert result.fault == "untrusted"
    assert result.cause.startswith("at the bastion, the host key is not in known_hosts")


def test_hosts_that_are_down_have_one_cause_and_hold_up_no_other(serve, reach):
    serve("up"), serve("n0", "n1").stop()
    hosts = ["n0", "n1", "up"]
    results = reach(*hosts).run([Command(name, "true") for name in hosts])
    assert [result.cause for result in results] == ["can't connect: Connection refused"] * 2 + [""]


@pytest.mark.parametrize("name", ["@local", "-V", "a b", "$(true)"])
def test_an_odd_name_is_neither_an_option_nor_this_machine(reach, name):
    result = reach(name).one(name, "true")
    assert (result.fault, "set ansible_host" in result.cause) == ("unreachable", True)


@pytest.mark.parametrize("way", ["", "ProxyJump gate"])
def test_a_host_that_is_cut_off_is_noticed_and_reached_again_later(serve, reach, tmp_path, way):
    serve("gate")
    server = serve("n1")
    remote = reach("n1", config=f"Host n1\n{way}\n{IMPATIENT}")
    remote.open(Command("n1", "cat"))
    remote.begin("run", [Command("n1", f"echo >>{tmp_path}/runs; sleep 99", timeout_s=600)])
    until((tmp_path / "runs").exists)
    with cut_off(server):
        assert remote.answer()[0].fault == "lost"
        with pytest.raises(StreamError, match="lost"):
            remote.ask(b"there?\n")
    assert remote.one("n1", f"wc -l <{tmp_path}/runs").text == "1\n"


def test_a_quiet_command_outlasts_the_keepalives(serve, reach):
    serve("n1")
    assert reach("n1", config="ServerAliveInterval 1").one("n1", "sleep 4").ok


@pytest.mark.parametrize("raw", [False, True])
def test_a_connection_that_dropped_between_runs_is_made_again(serve, reach, raw):
    server = serve("n1")
    remote = reach("n1")
    sh("kill", remote.one("n1", "echo $PPID", raw=raw).text.strip())
    until(lambda: not sh("ss", "-Htn", "state", "established", f"sport = {server.port}"))
    assert remote.one("n1", "true", raw=raw).ok
    assert logins(server) == 2


@pytest.mark.parametrize("transport", ["paramiko", "openssh", "local"])
def test_a_stream_is_usable_during_a_run_and_ends_when_we_are_killed(serve, reach, tmp_path):
    serve("n1")
    remote = reach("n1")
    remote.open(Command("n1", f"read -r a; touch {tmp_path}/asked; echo $a; cat; >{tmp_path}/end"))
    wait = Command("n1", f"until [ -e {tmp_path}/asked ]; do sleep 0.05; done")
    answers, (waited,) = remote.ask_during(b"beat\n", [wait])
    assert (answers, waited.ok) == ([b"beat\n"], True)
    assert not (tmp_path / "end").exists()
    remote.process.kill()
    until((tmp_path / "end").exists, timeout=20)


def test_ctrl_c_interrupts_a_run(serve, reach, tmp_path):
    serve("n0", "n1")
    remote = reach("n0", "n1")
    script = f"touch {tmp_path}/started; while head -c 9999 /dev/zero; do :; done"
    remote.begin("run", [Command(name, script) for name in ("n0", "n1")])
    until((tmp_path / "started").exists)
    remote.process.send_signal(signal.SIGINT)
    assert remote.answer() == "interrupted"


@pytest.mark.parametrize("transport", ["openssh", "local"])
def test_other_transports_do_not_load_the_ssh_libraries(serve, reach):
    serve("n1")
    remote = reach("n1")
    assert remote.one("n1", "true").ok
    assert not remote.imported() & {"paramiko", "pyinfra"}


@pytest.mark.parametrize("transport", ["openssh"])
def test_ssh_arguments_from_the_inventory_cannot_turn_host_keys_off(serve, reach):
    bastion, _ = serve("gate"), serve("n1")
    assert reach("n1", ssh_args=("-J", "gate")).one("n1", "true").ok
    assert logins(bastion) == 1
    lax = ("-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null")
    assert reach("n1", ssh_args=lax).one("n1", "true").fault == "untrusted"
