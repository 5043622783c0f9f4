import re
import urllib.request
from contextlib import contextmanager, suppress

from tests.lab.base import scratch, until
from tests.support.switches import Switches


def metric(name):
    """The sum over a metric's labels, and 0 before the server is up."""
    with suppress(OSError), urllib.request.urlopen("http://127.0.0.1:9400/metrics") as page:
        found = re.findall(rf"^{re.escape(name)}\S* (\S+)$", page.read().decode(), re.M)
        return sum(map(float, found))
    return 0


def cycles(count=2):
    goal = metric("reconcile_cycles_total") + count
    until(lambda: metric("reconcile_cycles_total") >= goal, timeout=600)


@contextmanager
def watching(site, interval):
    log = site.folder / "log"
    with log.open("w") as file:
        flags = ["--yes", "--watch", interval, "--metrics", 9400]
        with site.start(*flags, stdout=file, stderr=file) as loop:
            try:
                yield log
            finally:
                loop.terminate()
    assert loop.returncode == 0 and "Traceback" not in log.read_text()


def test_a_loop_follows_edits_and_outlives_broken_ones_and_outages(ssh):
    server = ssh.serve("head", "n1", "n2", "n3", "n4", "n5")
    switches = Switches(scratch("switches"), ssh.config)
    site = switches.site(on="n1")
    with watching(site, "0.2s") as log:
        until(lambda: switches.members() == ["n1"])
        switches.edit(site, on="n2")
        until(lambda: switches.members() == ["n2"])
        assert server.log.read_text().count("Accepted publickey") == 6

        site.policy("version: 1\ngroups: [")
        until(lambda: "last good policy" in log.read_text())
        (switches.folder / "on/n4").touch()
        until(lambda: switches.members() == ["n2"])
        cycles()
        assert metric("reconcile_config_ok") == 0

        server.stop(sessions_too=True)
        until(lambda: metric('reconcile_cycles_total{status="failed"'))
        switches.edit(site, on="n3")
        server.start()
        until(lambda: switches.members() == ["n3"])
        cycles()
        assert metric("reconcile_config_ok") == metric('reconcile_group_nodes{group="on"') == 1


def test_memory_and_files_stay_flat_over_a_thousand_cycles(ssh):
    ssh.serve("head", "n1", "n2", "n3", "n4", "n5")
    switches = Switches(scratch("switches"), ssh.config)
    with watching(switches.site(on="n1,n2"), "0.001s"):
        cycles(100)
        memory, files = metric("process_resident_memory_bytes"), metric("process_open_fds")
        for _ in range(10):
            (switches.folder / "on/n4").touch()
            cycles(100)
        growth = metric("process_resident_memory_bytes") - memory
        print(f"{memory / 2**20:.1f} MiB, then {growth / 2**20:+.2f} MiB")
        assert memory and growth < 2 << 20
        # A cycle that is under way has some more open. A leak never comes down again.
        until(lambda: 0 < metric("process_open_fds") <= files + 2)
