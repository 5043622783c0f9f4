import textwrap
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from reconciler.drivers.interface import Context, Sighting
from reconciler.drivers.plugin.spec import PluginSpec
from reconciler.model.errors import InputError
from reconciler.model.fleet import Host, Node
from reconciler.model.policy import Group
from reconciler.model.snapshot import Reservation, Resource
from reconciler.model.specs import PluginRef
from reconciler.plugins.drivers import drivers
from tests.support.plugins import EXAMPLES
from tests.support.slurm import Shells, moves, observe

TOKEN = "S3cr/et+pa"
NATIVE = """\
import os, time
from reconciler.plugins.interface import *

OPTIONS = {"properties": {"key": {"anyOf": [{"writeOnly": True}, {"type": "null"}]}}}

class Mine(PluginDriver):
    shows_drains = False

    def observe(self, nodes, answers, *, queue):
        return Observation(self.add(()))

    def add(self, moves):
        BODY

    drain = remove = add

DRIVER = Mine
"""
CONTROL = """\
from control.plugin.manager import PluginMetadataInterface
from control.resource.resource_control import ResourceControl

class PluginMetadata(PluginMetadataInterface):
    def __init__(self):
        super(PluginMetadata, self).__init__()
    def category(self): return {category!r}
    def name(self): return {name!r}
    def priority(self): return {priority}
    def create_instance(self, options=None): return Scripted(options)

class Scripted(ResourceControl):
    '''A node's name is its state before, the code that a change returns, and its state after.'''
    def __init__(self, options):
        super(Scripted, self).__init__()
        self.changed = set()
    def check_resource_manager_installed(self): return {installed}
    def check_node_state(self, node):
        if node == "who": return 0, "{name}-{priority}"
        if node == "missing": return 1, "not found"
        before, _, after = node.split("/")
        return 0, after if node in self.changed else before
    def add_node_to_resource_pool(self, node):
        self.changed.add(node)
        return int(node.split("/")[1]), "so it says"
    remove_node_from_resource_pool = add_node_to_resource_pool
"""


def hosted(path, /, nodes=("n1",), recorded=(), choose=None, timeout_s=60, lost=None, **options):
    """The lock is held until the file `lost` exists."""
    plugin = PluginRef("mine", path, options, choose, "policy.yaml", 7, timeout_s)
    fleet = {name: Node(name, vars={"rack": 7, "api_token": TOKEN}) for name in nodes}
    context = Context(Shells({"n1": {}}), fleet, {"n1": Host("n1", port=23)}, {"g": recorded})
    if lost:
        context = replace(context, may_write=lambda: not lost.exists())
    return drivers([Group("g", PluginSpec(plugin), frozenset(nodes))], context)[0]


def native(site, body):
    code = textwrap.indent(textwrap.dedent(body), " " * 8).strip()
    return site.write("mine.py", NATIVE.replace("BODY", code))


def control(site, file="mine.py", **settings):
    usual = {"category": "resource_control", "name": "pbs", "priority": 100, "installed": True}
    return site.write(file, CONTROL.format(**usual | settings))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("raise OSError('no API')", "raised OSError: no API (mine.py:13)"),
        ("os._exit(1)", "exited (status 1)"),
        ("self.context.runner.run([Command('n9', 'true')])", 'the unknown host "n9"'),
        ("return {}", "no sighting of n1"),
        ("return {'n1': Sighting(busy='no')}", "Expected `bool | null`, got `str`"),
        ("return {'n1': Sighting(('other',))}", 'named the group "other", which is not its own'),
    ],
)
def test_a_faulty_plugin_gives_unknown_and_never_an_empty_reading(site, body, complaint):
    driver = hosted(native(site, body))
    seen = observe(driver)
    (problem,) = seen.problems
    assert not seen.nodes and problem.unread_groups == problem.unread_demand == ("g",)
    step = driver.drain(moves("n1", "g", None))["n1"]
    assert complaint in problem.message and complaint in step.unknown and step.error


def test_a_plugin_that_hung_is_started_afresh_for_the_next_call(site):
    body = "while moves: pass\nreturn {'n1': Sighting()}"
    driver = hosted(native(site, body), timeout_s=1.5)
    assert "no answer within 1.5 s" in driver.add(moves("n1", None, "g"))["n1"].unknown
    assert list(observe(driver).nodes) == ["n1"]


def test_a_plugin_that_writes_by_itself_is_stopped_once_the_lock_is_lost(site):
    lost = site.folder / "lost"
    driver = hosted(native(site, f"open('{lost}', 'w')\nwhile True: time.sleep(0.1)"), lost=lost)
    assert "the lock was lost" in driver.add(moves("n1", None, "g"))["n1"].unknown


@pytest.mark.parametrize(("step", "state"), [("add", "drain/0/idle"), ("remove", "idle/0/drain")])
def test_a_resource_control_writes_to_no_further_node_once_the_lock_is_lost(site, step, state):
    path, written = control(site), site.folder / "written"
    note = f"print(node, file=open('{written}', 'a'))"
    path.write_text(path.read_text().replace("self.changed.add(node)", note))
    nodes = [state, state.upper()]
    seen = getattr(hosted(path, nodes, lost=written), step)(moves(" ".join(nodes), None, "g"))
    assert written.read_text().split() == [state]
    assert all("the lock was lost" in each.unknown for each in seen.values())


def test_a_plugin_sees_the_inventory_and_runs_commands(site):
    body = """
        context = self.context
        [done] = context.runner.run([Command("n1", "echo hello")])
        given = context.fleet["n1"].vars
        facts = given["rack"], context.hosts["n1"].port, context.hosts.get("n9")
        return {"n1": Sighting(held=f"{facts} {done.text.strip()} {list(given)}")}
    """
    driver = hosted(native(site, body))
    assert observe(driver).nodes["n1"].held == "(7, 23, None) hello ['rack', 'api_token']"
    assert not driver.shows_drains


@pytest.mark.parametrize(
    ("source", "options"),
    [('self.options["key"]', {"key": TOKEN}), ('self.context.fleet["n1"].vars["api_token"]', {})],
)
def test_a_password_reaches_no_cause_that_a_plugin_gives_in_any_encoding(site, source, options):
    body = f"""
        key = {source}.encode().hex()
        fields = "held unknown anchored unsettled error refence awaited stuck".split()
        seen = {{"n1": Sighting(barred=(Bar("g", key),), **dict.fromkeys(fields, key))}}
        jobs = [Job("1", "g", "pending", reason=key)]
        return Observation(seen, jobs, [Problem(key)], stuck=[Stuck("n1", key)])
    """
    path = native(site, body)
    path.write_text(path.read_text().replace("Observation(self.add(()))", "self.add(())"))
    seen = repr(observe(hosted(path, **options)))
    assert TOKEN.encode().hex() not in seen and seen.count("may hold a secret") == 12


def test_a_password_reaches_no_journal_by_way_of_a_command(site):
    body = """
        key = self.options["key"].encode().hex()
        command = Command("n1", f"echo {key}; exit 1", writes=True, label=key)
        [done] = self.context.runner.run([command])
        journalled = done.command.label, done.command.redact(done.command.script), done.complaint
        return {"n1": Sighting(features=journalled, busy=done.text.strip() == key)}
    """
    seen = observe(hosted(native(site, body), key=TOKEN)).nodes["n1"]
    assert seen.busy and TOKEN.encode().hex() not in repr(seen)


def test_a_plugin_is_told_the_fleets_fences_and_can_report_its_own(site):
    body = """
        from datetime import UTC, datetime
        fences = self.context.fences
        return {"n1": Sighting(
            fenced_for=fences.fleet, refence=" ".join(fences.inherited), listed_in=("g",),
            resources=(Resource("mig", 7),), awaited="job 8", opted_out=True, stuck="odd",
            reservation=Reservation("course", datetime(2027, 1, 4, tzinfo=UTC), ("g", None)),
        )}
    """
    driver = hosted(native(site, body))
    observe(driver)
    driver.context.fences.fleet, driver.context.fences.inherited = "0badcafe", ["n1"]
    assert observe(driver).nodes["n1"] == Sighting(
        fenced_for="0badcafe",
        refence="n1",
        listed_in=("g",),
        resources=(Resource("mig", 7),),
        awaited="job 8",
        opted_out=True,
        stuck="odd",
        reservation=Reservation("course", datetime(2027, 1, 4, tzinfo=UTC), ("g", None)),
    )


def test_resource_control_states_are_understood(site):
    states = ["idle", "alloc", "mix", "drain", "DRAINED", "drng", "idle*", "odd"]
    nodes = [*(f"{state}//" for state in states), "missing", "raises"]
    seen = observe(hosted(control(site), nodes, recorded=["DRAINED//", "idle*//"])).nodes
    assert {name: (bool(s.groups), s.busy, bool(s.held), s.absent) for name, s in seen.items()} == {
        "idle//": (True, False, False, False),
        "alloc//": (True, True, False, False),
        "mix//": (True, True, False, False),
        "drain//": (False, False, False, False),
        "DRAINED//": (True, False, True, False),
        "drng//": (False, False, True, False),
        "idle*//": (True, False, True, True),
        "odd//": (False, False, True, False),
        "missing": (False, False, False, False),
        "raises": (False, False, False, False),
    }
    assert [name for name, sighting in seen.items() if sighting.unknown] == ["missing", "raises"]


def test_resource_control_return_codes_are_understood(site):
    removals = {
        "idle/0/drain": "out",
        "idle/4/drain": "out",
        "idle/2/drain": "out",
        "idle/3/alloc": "busy",
        "idle/3/idle": "busy",
        "idle/2/idle": "error",
        "idle/1/idle": "error",
        "idle/5/down": "held",
    }
    additions = {
        "drain/0/idle": "in",
        "drain/8/idle": "in",
        "drain/6/idle": "in",
        "drain/7/alloc": "busy",
        "drain/6/drain": "error",
        "drain/9/down": "held",
    }
    driver = hosted(control(site), [*removals, *additions], recorded=list(removals))
    seen = {
        **driver.remove(moves(" ".join(removals), "g", None)),
        **driver.add(moves(" ".join(additions), None, "g")),
    }

    def verdict(sighting):
        trouble = (word for word in ("error", "held", "busy") if getattr(sighting, word))
        return next(trouble, "in" if sighting.groups else "out")

    assert {name: verdict(sighting) for name, sighting in seen.items()} == removals | additions
    assert seen["idle/2/idle"].error == "the plugin returned 2: so it says"


def test_a_node_that_has_yet_to_respond_after_it_was_added_is_a_member(site):
    node = "drain/0/idle*"
    seen = hosted(control(site), [node]).add(moves(node, None, "g"))[node]
    assert (seen.groups, seen.open, seen.absent, seen.error) == (("g",), True, True, "")


def test_a_member_that_turns_drain_between_our_look_and_our_step_is_held(site):
    states = site.write("states.json", '{"n1": "idle"}')
    driver = hosted(EXAMPLES / "state_file.py", path=str(states))
    observe(driver)
    states.write_text('{"n1": "drain"}')
    assert driver.remove(moves("n1", "g", None))["n1"].held


def test_a_resource_manager_that_is_not_installed_leaves_the_group_unread(site):
    (problem,) = observe(hosted(control(site, installed=False))).problems
    assert "not installed" in problem.message and problem.unread_groups == ("g",)


@pytest.mark.parametrize(("choose", "chosen"), [(None, "lsf-5"), ("pbs", "pbs-50")])
def test_the_lowest_priority_number_wins(site, choose, chosen):
    control(site, "all/old.py")
    control(site, "all/site/new.py", priority=50)
    control(site, "all/lsf.py", name="lsf", priority=5)
    control(site, "all/power.py", category="power_control", priority=1)
    driver = hosted(site.folder / "all", ["who"], choose=choose)
    assert observe(driver).nodes["who"].held.endswith(chosen)


@pytest.mark.parametrize(
    ("path", "choose", "complaint"),
    [
        ("all", "pbs", 'has "pbs" and "pbs" at the same priority, 100'),
        ("all", "pb", 'no resource control named "pb". Did you mean "pbs"'),
        ("power.py", None, 'no PluginMetadata whose category is "resource_control"'),
    ],
)
def test_a_choice_that_is_not_clear_is_a_mistake_in_the_policy(site, path, choose, complaint):
    control(site, "all/one.py")
    control(site, "all/two.py")
    control(site, "power.py", category="power_control")
    with pytest.raises(InputError, match=f"^policy.yaml:7: .*{complaint}"):
        hosted(site.folder / path, choose=choose)


def test_a_resource_controls_time_limit_is_for_each_node(site):
    path = control(site)
    slow = "        __import__('time').sleep(0.1)\n        if node == \"who\""
    path.write_text(path.read_text().replace('        if node == "who"', slow))
    nodes = [f"idle/{i}/" for i in range(25)]
    assert list(observe(hosted(path, nodes, timeout_s=2)).nodes) == nodes
