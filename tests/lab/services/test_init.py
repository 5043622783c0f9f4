"""`init -i` on a site of workers under real systemd."""

from tests.support.site import Site

HOSTS = """
    switch ansible_connection=network_cli
    gone
    [blades]
    n[1:4] ansible_become=true
    """


def test_running_workers_become_groups_and_no_member_is_stopped(site, systemd, ssh):
    ssh.register({"gone": "127.1.0.9"}, port=1)
    site.write("hosts.ini", HOSTS)
    assert "Name it with --worker" in site.run("init", "-i", "hosts.ini", "site", code=1).stderr
    for node, worker in {"n1": "render", "n2": "render", "n3": "encode"}.items():
        systemd[node].join(worker)
    assert site.json("init", "-i", "hosts.ini", "guessed")["groups"] == {"render": ["n1", "n2"]}

    written = site.json("init", "-i", "hosts.ini", "--worker", "render", "--worker=encode", "site")
    assert written["groups"] == {"render": ["n1", "n2"], "encode": ["n3"]}
    assert list(written["silent"].values()) == [["gone"]]
    new = Site(site.folder / "site", site.ssh_config)
    for inventory in ([], ["-i", "inventories/staging.ini"]):
        plan = new.plan(*inventory)
        assert (plan["status"], plan["moves"], plan["repairs"]) == ("converged", [], [])
    assert plan["spare"] == 1

    policy = new.folder / "policies/main.yaml"
    text = policy.read_text().replace("    owns: worker_encode\n    loans: {max: 0}", "    max: 0")
    policy.write_text(text)
    new.run("--yes", "--wait", "0s", code=None)
    assert systemd.members("encode") == ["n3"]
