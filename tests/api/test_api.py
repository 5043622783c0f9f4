import subprocess
import sys
from datetime import datetime

import pytest

import reconciler
from tests.support.manual import examples
from tests.support.site import ROOT
from tests.support.switches import Switches


def python(source, folder):
    done = subprocess.run(
        [sys.executable, "-c", source], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_manuals_program_works_as_written(site):
    site.run("init", ".")
    assert " render " in python(examples("api.md", "python")[0], site.folder)
    assert site.json("history")["runs"][0]["moves"]


def test_importing_the_package_loads_none_of_it(tmp_path):
    source = "import reconciler, sys; print([m for m in sys.modules if 'reconciler.' in m])"
    assert python(source, tmp_path) == "[]\n"


def test_every_public_name_is_there_and_no_other():
    assert all(getattr(reconciler, name).__name__ == name for name in reconciler.__all__)
    assert not hasattr(reconciler, "allowing")


def test_a_program_changes_real_hosts_unpatched_and_its_arguments_stay_out_of_the_journal(tmp_path):
    site = Switches(tmp_path).site(on="n1,n2")
    source = f"""if True:
        import reconciler, sys
        sys.argv += ["--token", "hunter2"]
        site = reconciler.load_site("{site.env["RECONCILE_INVENTORY"]}", "policy.yaml")
        with reconciler.connect(site) as cluster:
            declined = cluster.apply(confirm=lambda plan: False)
            print(declined.applied, cluster.apply().status, cluster.preview().plan.moves)
        import socket
        print(socket.socket.__module__)
    """
    assert python(source, site.folder) == "False converged ()\nsocket\n"
    assert site.json("history")["runs"][0]["arguments"] == []


def test_bad_input_names_its_file_and_line(site):
    hosts, policy = site.inventory("n1"), site.policy("version: 1\nnodez: all\n")
    with pytest.raises(reconciler.InputError) as raised:
        reconciler.load_site(hosts, policy)
    assert (str(policy), 2) in [(each.source, each.line) for each in raised.value.mistakes]


def test_a_secret_in_place_of_its_variable_is_not_quoted(site):
    policy = (ROOT / "policies/studio.yaml").read_text()
    policy = policy.replace("per_node: 1", "credentials_env: 'ops:hunter2'")
    policy = site.policy(f"{policy}notify: {{webhook_env: 'https://chat/hunter2'}}")
    with pytest.raises(reconciler.InputError) as raised:
        reconciler.load_site(ROOT / "inventories/studio.ini", policy)
    assert str(raised.value).count("environment variable") == 2
    assert "hunter2" not in str(raised.value)


def test_a_time_with_no_zone_and_a_guard_outside_a_list_are_bad_input(site):
    hosts = site.inventory((ROOT / "inventories/studio.ini").read_text())
    naive = datetime.fromisoformat("2027-01-01")
    with reconciler.connect(reconciler.load_site(hosts, ROOT / "policies/studio.yaml")) as cluster:
        with pytest.raises(reconciler.InputError, match=r"at: .* needs a time zone"):
            cluster.preview(at=naive)
        with pytest.raises(reconciler.InputError, match=r"since: .* needs a time zone"):
            cluster.report(naive)
        with pytest.raises(reconciler.InputError, match=r"until: .* Write it like 30d"):
            cluster.report("30d", "soon")
        assert cluster.report("30d").unobserved_hours >= 30 * 24
        with pytest.raises(reconciler.InputError, match="expected a list"):
            cluster.preview(allow="max_change")
