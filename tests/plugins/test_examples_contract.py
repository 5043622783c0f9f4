import json
import shutil

import pytest

from reconciler.plugins.contract import DriverContract, load_driver
from tests.support.plugins import EXAMPLES


class Folders:
    group = "workers"
    nodes = ("n1", "n2")

    def __init__(self, root, plugin=EXAMPLES / "flag_files.py"):
        self.root = root / "it's $(here)"
        for node in self.nodes:
            (self.root / node).mkdir(parents=True)
            (self.root / node / "member").touch()
        self.driver = load_driver(plugin, self.group, self.nodes, folder=f"{self.root}/{{node}}")

    def takes_work(self, node):
        return (self.root / node / "member").exists() and not (self.root / node / "paused").exists()

    def start_work(self, node):
        (self.root / node / "busy").touch()

    def end_work(self, node):
        assert (self.root / node / "member").exists()
        (self.root / node / "busy").unlink()

    def hold(self, node):
        (self.root / node / "hold").touch()

    def cut_off(self):
        shutil.rmtree(self.root)


class States:
    group = "workers"
    nodes = ("n1", "n2")

    def __init__(self, root):
        self.path = root / "states.json"
        self.path.write_text(json.dumps(dict.fromkeys(self.nodes, "idle")))
        plugin = EXAMPLES / "state_file.py"
        self.driver = load_driver(plugin, self.group, self.nodes, path=str(self.path))

    def takes_work(self, node):
        return json.loads(self.path.read_text())[node] != "drain"

    def start_work(self, node):
        self._change(node, "idle", "alloc")

    def end_work(self, node):
        self._change(node, "alloc", "idle")

    def hold(self, node):
        self._change(node, "idle", "drain")

    def cut_off(self):
        self.path.unlink()

    def _change(self, node, before, after):
        states = json.loads(self.path.read_text())
        assert states[node] == before
        self.path.write_text(json.dumps(states | {node: after}))


class TestNativeExample(DriverContract):
    @pytest.fixture
    def system(self, tmp_path):
        return Folders(tmp_path)


class TestResourceControlExample(DriverContract):
    @pytest.fixture
    def system(self, tmp_path):
        return States(tmp_path)


@pytest.mark.parametrize(
    ("guard", "test"),
    [
        ("[ -e busy ] || ", DriverContract.test_a_busy_node_stays_until_its_work_has_ended),
        (
            "[ -e hold ] || ",
            DriverContract.test_no_step_touches_a_node_that_was_held_after_it_was_observed,
        ),
    ],
)
def test_the_contract_fails_a_driver_that_lacks_a_guard(site, guard, test):
    careless = site.write("bad.py", (EXAMPLES / "flag_files.py").read_text().replace(guard, ""))
    with pytest.raises(AssertionError):
        test(DriverContract(), Folders(site.folder, careless))
