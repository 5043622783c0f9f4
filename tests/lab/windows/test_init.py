"""`init -i` on a Windows host, under Wine."""


def test_a_running_windows_worker_becomes_a_group(site, windows):
    windows.join("render")
    site.write("hosts.ini", "w1")
    written = site.json("init", "-i", "hosts.ini")
    assert (written["groups"], written["state_host"]) == ({"render": ["w1"]}, "localhost")
    plan = site.plan()
    assert (plan["status"], plan["moves"], plan["repairs"]) == ("converged", [], [])
