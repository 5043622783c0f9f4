from tests.support.waiting import until


def test_a_loop_tells_of_a_node_that_is_now_to_go_elsewhere(simulated):
    simulated.split(3, 1)
    policy, log = simulated.folder / "policy.yaml", simulated.folder / "log"
    edited = simulated.write("next.yaml", policy.read_text().replace('"render": 1', '"render": 0'))
    flags = ["--dry-run", "--watch", "0.1s", "--format", "json"]
    with log.open("w") as file, simulated.start(*flags, stdout=file) as loop:
        try:
            until(lambda: '"to":"render"' in log.read_text())
            edited.replace(policy)
            until(lambda: '"to":null' in log.read_text())
        finally:
            loop.terminate()


def test_a_loop_heeds_a_new_hold_while_its_policy_is_broken(simulated):
    simulated.split(3, 1)
    hosts, log = simulated.folder / "hosts.ini", simulated.folder / "log"
    edited = simulated.write("next.ini", f"{hosts.read_text()}[fleet]\nn2 reconcile_hold=true\n")
    flags = ["--dry-run", "--watch", "0.1s"]
    with log.open("w") as file, simulated.start(*flags, stdout=file, stderr=file) as loop:
        try:
            until(lambda: "dry run" in log.read_text())
            simulated.policy("groups: [")
            until(lambda: "last good policy" in log.read_text())
            edited.replace(hosts)
            until(lambda: "reconcile_hold" in log.read_text())
        finally:
            loop.terminate()
