import pytest

from reconciler.model.fleet import Host, Node
from tests.support.inventories import complaint, load


def node(site, text, name="hosts.ini"):
    return load(site, text, name).fleet(["n1"])["n1"]


def test_our_variables_are_typed_by_schema_not_by_ansible(site):
    assert node(
        site,
        "n1 reconcile_name=000000 reconcile_cpus=064 reconcile_memory=1.5G reconcile_gpus='2' "
        "reconcile_features=1.10,ib reconcile_hold=false reconcile_retire=YES",
    ) == Node("n1", "000000", 64, 1536, 2, ("1.10", "ib"), hold=False, retire=True)


def test_numbers_in_yaml_keep_their_spelling(site):
    text = "all: {hosts: {n1: {reconcile_name: 1.10, reconcile_cpus: 010, reconcile_hold: on}}}"
    assert node(site, text, "hosts.yml") == Node("n1", "1.10", 10, hold=True)


@pytest.mark.parametrize("written", ["a,b", "'a b'", '["a","b"]', "\"['a', 'b']\""])
def test_features_are_a_list_however_written(site, written):
    assert node(site, f"n1 reconcile_features={written}").features == ("a", "b")


def test_bad_and_misspelt_values_are_all_named_once(site):
    site.write("group_vars/all.yml", "reconcile_token: ours\nreconcile_hodl: true")
    inventory = load(site, "n[1:9] reconcile_cpus=many\nn1 reconcile_retire=maybe")
    assert complaint(site, inventory.fleet, inventory.hosts).splitlines() == [
        'group_vars/all.yml:2: unknown variable "reconcile_hodl". Did you mean "reconcile_hold"?',
        "hosts.ini:1: reconcile_cpus: expected a whole number, with no mark between thousands.",
        "hosts.ini:2: reconcile_retire: expected true or false.",
    ]


def test_templates_are_resolved_for_each_host(site, monkeypatch):
    monkeypatch.setenv("LOGIN", "ops")
    site.write(
        "group_vars/all.yml",
        """
        ansible_host: "{{ inventory_hostname_short }}.{{ domain | default('lan') }}"
        ansible_user: "{{ lookup('env', 'LOGIN') }}"
        reconcile_cpus: "{{ sockets * 16 }}"
        reconcile_features: "{{ group_names }}"
        peers: {first: "{{ hostvars[groups.gpu[0]].ansible_host }}", raw: !unsafe "{{ x }}"}
        """,
    )
    inventory = load(site, "[gpu]\nn1.x sockets=1\nn2.x sockets=2")
    one, two = inventory.fleet(inventory.hosts).values()
    assert (one.cpus, two.cpus, two.features) == (16, 32, ("gpu",))
    assert two.vars["peers"] == {"first": "n1.lan", "raw": "{{ x }}"}
    assert inventory.hosts["n2.x"] == Host("n2.x", address="n2.lan", user="ops")


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ ansible_facts.x }}", "is undefined"),
        ("{{ [missing] }}", "is undefined"),
        ("{{ odd }}", "circle"),
        ("{{ 1 | ipaddr }}", "a filter or a test that is not supported"),
        ("{{ lookup('pipe', 'true') }}", 'only "env"'),
        ("{{ ''.__class__ }}", "SecurityError"),
        ("{{ 9 ** 999999999 }}", "too large"),
        ("{{ 'x' * 999999999999 }}", "longer than"),
    ],
)
def test_what_cannot_be_resolved_is_an_error_only_when_used(site, template, message):
    variables = node(site, f"n1 fine=1\n[all:vars]\nodd={template}").vars
    assert (variables["fine"], "odd" in variables, variables.get("absent")) == (1, True, None)
    error = complaint(site, variables.__getitem__, "odd")
    assert error.startswith("hosts.ini:3: odd can't be resolved") and message in error


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", {}),
        ("ansible_connection=smart ansible_ssh_common_args=", {}),
        ("ansible_connection=ansible.builtin.ssh", {"connection": "openssh"}),
        ("ansible_ssh_extra_args='-J gw'", {"connection": "openssh", "ssh_args": ("-J", "gw")}),
        ("ansible_connection=local ansible_ssh_args=-4", {"connection": "local"}),
        ("ansible_ssh_host=::1 ansible_host=b ansible_ssh_port=23", {"address": "::1", "port": 23}),
        ("ansible_private_key_file=k ansible_user=007", {"key_file": "k", "user": "007"}),
        ("ansible_become=yes ansible_become_user=slurm", {"become": True, "become_user": "slurm"}),
        ("reconcile_cluster=1.10", {"cluster": "1.10"}),
    ],
)
def test_connection_variables_and_their_aliases(site, settings, expected):
    assert load(site, f"n1 {settings}").hosts["n1"] == Host("n1", **expected)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("win", "ansible_connection=winrm", "hosts.ini:2: ansible_connection: Windows hosts are"),
        ("win", "ansible_connection=psrp", "OpenSSH"),
        ("n2", "ansible_port=99999", "from 1 to 65535"),
        ("n2", "ansible_host=-oProxyCommand=x", "not a host name"),
        ("n2", "ansible_user='$(id)'", "not a user name"),
        ("head", "reconcile_clustr=a", 'Did you mean "reconcile_cluster"?'),
        ("@local", "", "Give it an ansible_host"),
        ("-v", "", "Give it an ansible_host"),
    ],
)
def test_a_host_that_cannot_be_reached_matters_only_when_used(site, name, settings, message):
    inventory = load(site, f"n1\n{name} {settings}")
    assert (inventory.hosts["n1"], inventory.simulated) == (Host("n1"), False)
    assert name in inventory.hosts
    assert message in complaint(site, inventory.hosts.__getitem__, name)


def test_simulated_and_real_hosts_do_not_mix(site):
    assert load(site, "n1\n[all:vars]\nansible_connection=simulated").simulated
    mixed = load(site, "n1 ansible_connection=simulated\nn2")
    assert "n1 is simulated but n2 is real" in complaint(site, lambda: mixed.simulated)


def test_the_digest_follows_meaning_not_layout_or_secrets(site):
    def digest(text):
        return load(site, text + "\n[all:vars]\nansible_host={{ ip }}").digest

    base = digest("[a]\nn[1:2] ip=x reconcile_cpus=4")
    assert base == digest("[a]\nn2 ansible_password=p\nn1\n[a:vars]\nip=x\nreconcile_cpus=4")
    for changed in ("n[1:3] ip=x", "n[1:2] ip=y", "n[1:2] ip=x reconcile_hold=1"):
        assert base != digest(f"[a]\n{changed} reconcile_cpus=4")
    assert base != digest("[b]\nn[1:2] ip=x reconcile_cpus=4")


def test_a_comment_after_one_of_our_group_variables_is_no_part_of_it(site):
    text = "n1\n[all:vars]\nreconcile_features=a,b # fast\nreconcile_hold=true ; bad DIMM"
    assert node(site, text) == Node("n1", features=("a", "b"), hold=True)


@pytest.mark.parametrize("setting", ["reconcile_memory=256.000", "reconcile_cpus=1.000"])
def test_a_point_that_may_mark_thousands_is_refused(site, setting):
    assert "no mark between thousands" in complaint(site, node, site, f"n1 {setting}")


def test_the_hosts_of_one_range_each_get_their_own_values(site):
    site.write("host_vars/n2.yml", "reconcile_hold: true")
    inventory = load(site, "n[1:3] a=1\nm[1:2] reconcile_name={{inventory_hostname}}x")
    nodes = inventory.fleet(inventory.hosts).values()
    assert [each.hold for each in nodes] == [False, True, False, False, False]
    assert [each.scheduler_name for each in nodes] == [None, None, None, "m1x", "m2x"]
