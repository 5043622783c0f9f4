"""The package as users get it, outside the checkout. Needs a package index and Python 3.13."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.site import ROOT

CACHE = Path(os.environ.get("RECONCILE_LAB_CACHE", "/var/cache/reconcile-lab"))
PYTHONS = {"3.11": "python3.11", "3.13": CACHE / "python-3.13/bin/python"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+file://{ROOT}"}


@pytest.fixture(scope="module", params=PYTHONS)
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(PYTHONS[request.param], "-m", "venv", folder, cwd=folder)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_makes_a_site_plans_applies_and_simulates(
    environment, sources, source, tmp_path
):
    pip, reconcile, site = environment / "pip", environment / "reconcile", tmp_path / "site"
    run(pip, "uninstall", "--yes", "reconcile", cwd=tmp_path)
    run(
        pip,
        "install",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        sources[source],
        cwd=tmp_path,
    )
    run(reconcile, "init", site, cwd=tmp_path)
    assert "dry run" in run(reconcile, "--dry-run", cwd=site)
    run(reconcile, "--yes", "--wait", "1h", cwd=site)
    run(reconcile, "simulate", "--trace", "sample", "--html", "report.html", cwd=site)
    assert "</html>" in (site / "report.html").read_text()
