"""The real daemon, and a client written from docs/allocator.md alone."""

import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.networks import HOSTS, LAB
from tests.support.site import Site


@contextmanager
def running(site, *options):
    """Yields the port."""
    with site.start("allocator", "--root", ".", "--listen", "0", *options) as process:
        try:
            greeting = process.stderr.readline()
            assert greeting.startswith("Listening on 127.0.0.1:"), greeting
            yield int(greeting.rpartition(":")[2])
        finally:
            process.terminate()
        assert (process.communicate(timeout=60), process.returncode) == (("", ""), 0)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("served") / "root")
    for folder in (".", ".."):
        site.write(f"{folder}/lab", LAB)
        site.write(f"{folder}/hosts", HOSTS)
    return site


@pytest.fixture(scope="module")
def port(root):
    with running(root, "--request-timeout", "5m") as port:
        yield port


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def request(network="lab", hosts="hosts", load="1", algorithm="5", info=""):
    return b"".join(
        str(field).encode() + b"\0" for field in (network, hosts, load, algorithm, info)
    )


def reply(connection):
    def text(field):
        return field.rstrip(b"\0").decode()

    with connection, connection.makefile("rb") as stream:
        result, load, count, info = struct.unpack("!ifi256s", stream.read(268))
        vms = list(struct.iter_unpack("!256sfiff256s", stream.read()))
    assert len(vms) == count
    return result, load, text(info), [(text(vm[0]), *vm[1:5], text(vm[5])) for vm in vms]


def ask(port, data):
    connection = connect(port)
    connection.sendall(data)
    return reply(connection)


def refusal(port, data):
    result, _, cause, vms = ask(port, data)
    assert (result, vms) == (0, [])
    assert ask(port, request(algorithm=1))[0] == 1
    return cause


@pytest.mark.parametrize("algorithm", "12345")
def test_a_request_sent_a_byte_at_a_time_gets_the_commands_answer(root, port, algorithm):
    connection = connect(port)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in request(root.folder / "lab", root.folder / "hosts", 0.3, algorithm, 2):
        connection.sendall(bytes([byte]))
    result, load, info, vms = reply(connection)
    options = "--target-load", "0.3", "--algorithm", algorithm, "--info", "2"
    local = root.json("allocate", "lab", "hosts", *options)
    assert (result, load, info) == (
        1,
        pytest.approx(local["target_load"]),
        local["additional_info"],
    )
    assert vms == [tuple(vm.values()) for vm in local["vms"]]


def test_the_command_prints_the_same_through_a_server(root, port):
    root.write("small", "h[1:2] reconcile_cpus=37 reconcile_memory=100")
    local = root.json("allocate", "lab", "small")
    assert local["vms"][0]["completion_rate"] < 1
    assert root.json("allocate", "lab", "small", "--server", f"127.0.0.1:{port}") == local
    assert "outside" in root.run("allocate", "../lab", "small", "--server", port, code=1).stderr


def test_idle_and_cut_off_clients_disturb_nobody(port):
    with ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(connect(port)).sendall(b"lab\0")
        for data in (b"", b"lab\0hos", request()):
            with connect(port) as gone:
                gone.sendall(data)
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(ask, [port] * 8, [request()] * 8))
    assert answers[0][0] == 1
    assert answers == answers[:1] * 8


def test_a_request_that_ends_early_is_told_so(port):
    connection = connect(port)
    connection.sendall(b"lab\0hosts\0")
    connection.shutdown(socket.SHUT_WR)
    assert reply(connection)[::2] == (0, "The request ended after 2 of 5 fields.")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"x" * 100_000, "longer than 16,384 bytes"),
        (request(load="much"), "target load"),
        (request(algorithm=6), "unknown algorithm"),
        (request(network="hosts"), "hosts:1: "),
        (request(network="missing"), "No such file"),
        (request(network="."), "not a regular file"),
        (b"\xff\0\xfe\0001\0001\0\0", "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_result_0_and_the_cause(port, data, cause):
    assert cause in refusal(port, data)


def test_nothing_outside_the_root_is_read(root, port):
    outside = root.folder.parent
    (root.folder / "link").symlink_to(outside / "lab")
    for network in ("../lab", "../missing", outside / "lab", "link"):
        assert "outside the server's root" in refusal(port, request(network))
    root.write("../vars/all.yml", "reconcile_cpus: 1")
    for site, link, target in (
        ("a", "group_vars", "vars"),
        ("b", "group_vars/all.yml", "vars/all.yml"),
        ("c", "more", "hosts"),
    ):
        root.write(f"{site}/hosts", HOSTS)
        (root.folder / site / link).parent.mkdir(exist_ok=True)
        (root.folder / site / link).symlink_to(outside / target)
        assert "outside the server's root" in refusal(port, request(hosts=site))


def test_a_fifo_is_not_waited_for(root, port):
    os.mkfifo(root.folder / "fifo")
    assert "not a regular file" in refusal(port, request(hosts="fifo"))


def test_a_host_file_never_runs_anything_or_sees_the_environment(root, port):
    root.write("script", f"#!/bin/sh\ntouch {root.folder}/ran\necho {{}}\n").chmod(0o755)
    assert "runs no programs" in refusal(port, request(hosts="script"))
    assert not (root.folder / "ran").exists()
    root.write("plugin.yml", "plugin: ansible.builtin.constructed")
    assert "needs ansible-inventory" in refusal(port, request(hosts="plugin.yml"))
    root.write("env", """h1 reconcile_cpus="{{ lookup('env', 'PATH') }}" """)
    assert "a variable that is undefined" in refusal(port, request(hosts="env"))


def test_slow_clients_and_slow_allocations_are_cut_off(root):
    root.write("many", "h[1:150000] reconcile_cpus=100 reconcile_memory=100")
    with running(root, "--request-timeout", "1s", "--work-timeout", "0.05s") as port:
        assert "1 of 5 fields after 1 s" in ask(port, b"lab\0")[2]
        assert "took longer than" in ask(port, request(hosts="many"))[2]
