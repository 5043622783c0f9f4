import shutil

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("flock"), reason="a state host needs flock")


def test_a_bad_template_costs_one_wave_however_many_runs_follow(switches):
    config = switches.folder / "config"
    add = f"cd {switches.folder} && grep -q good config && touch on/{{{{ node.name }}}}"
    settings = {"on": "n1,n2,n3", "add": add, "files": {str(config): "t.j2"}}
    site = switches.site(**settings, guards={"in_flight": 1, "max_failures": 1})
    site.write("t.j2", "good")
    # These nodes share one disk, so two must never write the file at once.
    for node in "n1", "n2", "n3":
        site.apply("--limit", node)
    site.write("t.j2", "bad")
    site.apply(code=1)
    for _ in range(2):
        # Give the others their old file back.
        config.write_text("good")
        assert "did not come back with these files" in site.run("--yes").stdout
    assert len(switches.members()) == 2


def test_a_saved_plan_is_void_once_a_variable_that_a_hook_uses_has_changed(switches):
    site = switches.site(on="n1", health="test {{ node.vars.token }}")
    site.plan("--out", "plan.json")
    hosts = site.folder / "hosts.ini"
    hosts.write_text(hosts.read_text().replace("hunter2", "hunter3"))
    assert "inventory has changed" in site.run("--yes", "--plan", "plan.json", code=3).stdout
