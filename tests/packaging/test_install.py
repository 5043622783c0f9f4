"""The package as users get it, outside the checkout. Needs a package index and Python 3.13."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.manual import SITES, assert_works_as_written
from tests.support.site import ROOT, Site

CACHE = Path(os.environ.get("RECONCILE_LAB_CACHE", "/var/cache/reconcile-lab"))
PINS = ROOT / "constraints.txt"
PYTHONS = {"3.11": "python3.11", "3.13": CACHE / "python-3.13/bin/python"}


def run(*command, cwd):
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return {"wheel": next(folder.glob("*.whl")), "git": f"git+file://{ROOT}"}


@pytest.fixture(scope="module", params=PYTHONS)
def environment(request, tmp_path_factory):
    return new_environment(request.param, tmp_path_factory.mktemp("venv"))


def new_environment(python, folder):
    run(PYTHONS[python], "-m", "venv", folder, cwd=folder)
    return folder / "bin"


def named(requirement):
    return canonicalize_name(Requirement(requirement).name)


def install(environment, source, *wanted):
    """Whatever is not `wanted`, as NAME==VERSION, is installed as pinned."""
    free = {named(each) for each in wanted}
    pins = [pin for pin in PINS.read_text().split() if named(pin) not in free]
    (environment / "pins").write_text("\n".join(pins))
    pip = environment / "pip"
    run(pip, "uninstall", "--yes", "reconcile", cwd=environment)
    run(pip, "install", "--no-compile", "-c", "pins", source, *wanted, cwd=environment)


def try_out(reconcile, site):
    run(reconcile, "init", site, cwd=site.parent)
    assert "dry run" in run(reconcile, "--dry-run", cwd=site)
    run(reconcile, "--yes", "--wait", "1h", cwd=site)
    run(reconcile, "simulate", "--trace", "sample", "--html", "report.html", cwd=site)
    assert "</html>" in (site / "report.html").read_text()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_demo_and_the_three_example_sites(
    environment, sources, source, tmp_path
):
    install(environment, sources[source])
    try_out(environment / "reconcile", tmp_path / "site")
    for name in SITES:
        assert_works_as_written(name, Site(tmp_path, command=environment / "reconcile"))


def test_it_runs_on_the_oldest_libraries_that_it_accepts(sources, tmp_path):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    oldest = [need.split(",")[0].replace(">=", "==") + ".*" for need in needs if ">=" in need]
    environment = new_environment("3.11", tmp_path)
    install(environment, sources["wheel"], *oldest)
    try_out(environment / "reconcile", tmp_path / "site")


def test_an_ansible_that_masks_secrets_still_gives_a_vault_s_values(sources, tmp_path, monkeypatch):
    environment = new_environment("3.13", tmp_path)
    install(environment, sources["wheel"], "ansible-core==2.22.1")
    monkeypatch.setenv("PATH", str(environment), prepend=os.pathsep)
    monkeypatch.setenv("ANSIBLE_VAULT_PASSWORD_FILE", "password")
    site = Site(tmp_path)
    site.write("password", "open sesame")
    site.write("hosts.ini", "n1 reconcile_features='{{ vault_feature }}'")
    sealed = site.write("group_vars/all/vault.yml", "vault_feature: infiniband")
    run("ansible-vault", "encrypt", sealed, cwd=tmp_path)
    assert "infiniband" in run("reconcile", "inventory", "-i", "hosts.ini", cwd=tmp_path)
