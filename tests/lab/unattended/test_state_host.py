import pytest

from tests.lab.base import scratch
from tests.lab.servers.slurm import STATE
from tests.support.slurm import partitions

HALVES = {"a": "50%", "b": "50%"}


@pytest.fixture
def pair(site, slurm, ssh):
    """Lists some of `head` and `backup` as the controllers. Each has a disk of its own."""
    disk = scratch("backup")
    mounting = f'mount --bind {disk} {STATE} && eval "$SSH_ORIGINAL_COMMAND"'
    server = ssh.serve(
        "backup", env=slurm.env, settings=f"ForceCommand unshare -m sh -c '{mounting}'"
    )

    def controllers(*names, **policy):
        site.inventory("\n".join(["[controllers]", *names, "[compute]", "n[1:8]"]))
        site.policy(partitions(HALVES) | policy)

    controllers.backup, controllers.server = disk / "lab", server
    return controllers


def as_release_0_1_left_it(pair):
    for folder in (STATE / "lab", pair.backup):
        (folder / "state-host").unlink(missing_ok=True)


@pytest.mark.parametrize("before", [("head", "backup"), ("head",)], ids=["swapped", "added"])
def test_the_state_is_found_when_another_controller_comes_first(site, pair, before):
    pair(*before)
    site.run("node", "remove", "n2", "--yes")
    site.run("freeze", "incident")
    as_release_0_1_left_it(pair)
    pair("backup", "head")
    assert len(site.json("history")["runs"]) == 1
    assert "incident" in site.run("freeze", "--lift").stdout
    assert [node["name"] for node in site.apply()["held"]] == ["n2"]
    assert [path.name for path in pair.backup.iterdir()] == ["state-host"]


def test_nothing_runs_once_the_state_host_is_dropped_until_the_state_is_moved(site, pair):
    pair("head", "backup")
    site.run("freeze", "incident")
    pair("backup")
    for command in ("--yes", "--dry-run", "freeze", "history"):
        said = site.run(command, code=3)
        assert "it is on head" in said.stdout + said.stderr
    (pair.backup / "freeze").write_bytes((STATE / "lab/freeze").read_bytes())
    assert "incident" in site.run("freeze", "--lift").stdout


def test_no_new_state_is_begun_while_slurm_has_a_controller_that_was_not_asked(site, slurm, pair):
    pair("head", "backup")
    site.run("freeze")
    as_release_0_1_left_it(pair)
    slurm.conf.write_text(slurm.conf.read_text() + "SlurmctldHost=backup(127.0.0.2)\n")
    pair("backup")
    assert "slurm.conf lists 2 controllers" in site.run("--yes", code=3).stdout
    assert not (pair.backup / "state.json").exists()
    pair("backup", state={"host": "backup"})
    site.run("freeze")


def test_a_state_host_that_is_named_by_its_position_does_not_leave_the_state_behind(site, pair):
    pair("head", "backup", state={"host": "controllers[0]"})
    site.run("freeze")
    pair("backup", "head", state={"host": "controllers[0]"})
    assert "it is on head" in site.run("--yes", code=3).stdout


def test_of_two_states_neither_is_taken(site, pair):
    for name in ("head", "backup"):
        pair(name)
        site.run("freeze", name)
    pair("head", "backup")
    assert "each have a state" in site.run("--yes", code=3).stdout


def test_only_the_controller_with_the_state_must_be_up(site, pair):
    pair("head", "backup")
    site.run("freeze", "incident")
    pair.server.stop()
    pair("backup", "head")
    assert "incident" in site.run("freeze", "--lift").stdout
