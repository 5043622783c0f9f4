"""Resource-control plugins that import from their own product, in each of its three forms."""

import pytest

from tests.plugins.test_drivers import hosted
from tests.support.slurm import moves, observe

BASE = """\
from ..resource_control import ResourceControl
from ...utilities.utilities import Utilities

class Files(ResourceControl):
    def __init__(self, folder):
        ResourceControl.__init__(self)
        self.folder, self.tools = folder, Utilities()
    def put(self, node, state):
        self.tools.execute_no_capture(["sh", "-c", f"echo {state} >{self.folder}/{node}"])
        return 1, "no word of success"
    def check_resource_manager_installed(self): return True
    def remove_node_from_resource_pool(self, node): return self.put(node, "drain")
    def add_node_to_resource_pool(self, node): return self.put(node, "idle")
"""
METADATA = """
from ...plugin.manager import PluginMetadataInterface

class PluginMetadata(PluginMetadataInterface):
    def category(self): return "resource_control"
    def name(self): return "files"
    def priority(self): return 1
    def create_instance(self, options=None): return Mine(**options)

class Mine(Files):
    def check_node_state(self, node):
        return 0, self.tools.execute_with_capture(["cat", f"{self.folder}/{node}"]).split("\\n")[0]
"""
DECLARED = """
from ...plugin import DeclarePlugin

@DeclarePlugin("files", 1)
class Mine(Files):
    def check_node_state(self, node):
        return 0, self.tools.execute_subprocess(["cat", f"{self.folder}/{node}"]).stdout + ""
"""
LISTS = """
from ...plugin import DeclarePlugin
from ..resource_control_common import table

@DeclarePlugin("files", 1)
class Mine(Files):
    def check_resource_manager_running(self): return True
    def check_nodes_state(self, nodes):
        state = self.tools.execute_subprocess(["cat", f"{self.folder}/{nodes[0]}"]).stdout.decode()
        return 0, table(["n/a"], [state.strip(), *nodes])
    def remove_nodes_from_resource_pool(self, nodes): return self.put(*nodes, "drain")
    def add_nodes_to_resource_pool(self, nodes): return self.put(*nodes, "idle")
"""
COMMON = """\
from ..utilities import Utilities

def table(*rows):
    return "\\n" + Utilities.print_nested_list([["STATE", "NODELIST"], *rows])
"""


@pytest.mark.parametrize(
    ("form", "named"),
    [(METADATA, "files/mine.py"), (DECLARED, "files"), (LISTS, "files/mine.py"), (LISTS, ".")],
    ids=["metadata", "declared", "lists", "lists, by their folder"],
)
def test_it_loads_unchanged_and_moves_a_node_out_and_in(site, form, named):
    site.write("resource/files/mine.py", BASE + form)
    site.write("resource/resource_control_common.py", COMMON)
    state = site.write("n1", "idle\n")
    driver = hosted(site.folder / "resource" / named, folder=str(site.folder))
    assert observe(driver).nodes["n1"].open
    out = driver.remove(moves("n1", "g", None))["n1"]
    assert not (out.groups or out.held or out.error) and state.read_text() == "drain\n"
    back = driver.add(moves("n1", None, "g"))["n1"]
    assert back.open and not back.error
