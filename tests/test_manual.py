import os
import re
import subprocess

import pytest

from tests.support.manual import SITES, assert_works_as_written, examples, page
from tests.support.site import COMMAND, ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def play(script, folder):
    env = os.environ | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-exc", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_works_as_written(tmp_path):
    said = play("".join(examples("tutorial.md", "sh")), tmp_path)
    assert "drained by root: bad DIMM" in said and (tmp_path / "demo/report.html").exists()


@pytest.mark.parametrize("name", SITES)
def test_a_site_s_walk_through_shows_what_its_commands_print(name, site):
    assert_works_as_written(name, site)


def test_the_commands_for_operating_work_as_written(tmp_path):
    said = play("reconcile init .\n" + "".join(examples("operating.md", "sh")), tmp_path)
    assert "no longer frozen" in said


def test_the_commands_for_seeing_and_undoing_work_as_written(tmp_path):
    said = play("reconcile init .\n" + "".join(examples("status.md", "sh")), tmp_path)
    assert "would redo this" in said and (tmp_path / "status.html").exists()


def test_the_readme_shows_the_real_plan_of_its_policy(site):
    (policy,) = examples("../README.md", "yaml")
    site.policy(policy)
    site.inventory((ROOT / "inventories/demo.ini").read_text().replace("=debug", "=batch"))
    assert site.run("--dry-run").stdout.partition("\n\n")[2] in page("../README.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
