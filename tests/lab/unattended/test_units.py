import shlex
import subprocess

from tests.support.site import COMMAND, ROOT

UNITS = ROOT / "examples/systemd"


def test_systemd_accepts_the_example_units(tmp_path):
    for unit in UNITS.iterdir():
        text = unit.read_text().replace("/opt/reconcile/bin/reconcile", str(COMMAND))
        (tmp_path / unit.name).write_text(text)
    verify = ["systemd-analyze", "verify", *tmp_path.iterdir()]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert done.returncode == 0 and "reconcile" not in done.stderr, done.stderr


def test_the_example_units_use_flags_that_exist(site):
    for unit in UNITS.glob("*.service"):
        (line,) = (line for line in unit.read_text().splitlines() if line.startswith("ExecStart="))
        assert "inventory" in site.run(*shlex.split(line)[1:], code=2).stderr
