from tests.support.watching import watching
from tests.support.webhook import NOTIFY


def test_a_paused_desk_that_should_have_left_is_named_once_and_so_is_its_clearing(studio, desks):
    for fact in ("worker", "by_hand"):
        desks.flag("d01", fact).touch()
    group = desks.group(drained=f"test -e {desks.folder}/{{{{ node.name }}}}.by_hand")
    pool = {"algorithm": "static", "split": {"render": 0}}
    studio.declare("d01:d02:d26", {"render": group}, pool, notify=NOTIFY)
    with watching(studio, "1s") as loop:
        loop.sees("d01", clear=desks.flag("d01", "by_hand").unlink)
        assert loop.metrics()["reconcile_nodes", "asleep"] == 1
    assert len(loop.webhook.texts) == 2 and not desks.having("worker")
    assert f"rm {desks.folder}/d01.worker" in studio.run("history", "--run", "last").stdout
