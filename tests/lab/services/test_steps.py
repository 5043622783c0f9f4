"""The site's steps around real systemd workers."""


def test_steps_run_with_no_worker_up_and_health_is_asked_only_after_them(site, systemd, declare):
    site.inventory("here ansible_connection=local\n[compute]\nn[1:2] ansible_become=true\n")
    for name in ("n1", "n2"):
        systemd[name].join("render")
    note = "echo $RECONCILE_FROM $RECONCILE_TO $(id -un) >>/var/lib/workers/events"
    ready = "/var/lib/workers/encode/ready"
    encode = systemd.group(
        "encode",
        on_join=[{"command": f"test {{{{ node.name }}}} = n2 || touch {ready}"}],
        health=f"test -e {ready}",
    )
    declare({"encode": "rest"}, render=systemd.group(on_leave=[{"command": note}]), encode=encode)

    site.apply(code=1)
    events = ["render paused", "render stopped", "render encode root", "encode started"]
    assert systemd["n1"].events()[1:] == events and systemd["n2"].events()[1:] == events[:-1]
    [held] = site.plan()["held"]
    assert held["quarantined"] and "the health hook" in held["reason"]

    systemd["n2"].flag("encode", "ready").touch()
    site.run("node", "add", "n2", "--yes")
    assert systemd["n2"].events()[1:] == events
