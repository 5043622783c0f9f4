"""Nodes go between Slurm and HTCondor through the real command."""

from tests.lab.servers.htcondor import NODES

POLICY = """
version: 1
nodes: compute
groups:
  batch: {driver: slurm, controller: head, partition: a, owns: compute, loans: {after: 0s}}
  grid: {driver: htcondor, host: cm}
pools:
  main: {share: 100%, algorithm: deadline}
guards: {min_stay: 0}
"""


def moved(run):
    return [(move["node"], move["from"], move["to"]) for move in run["moves"]]


def test_a_node_goes_to_waiting_jobs_and_returns_with_no_eviction_and_a_drain_kept(
    site, slurm, htcondor
):
    slurm.update("PartitionName=a", "Nodes=n[1-3]")
    site.inventory("head\ncm\n[compute]\nn[1:3]\n")
    site.policy(POLICY)
    for node in NODES:
        htcondor.set_mark(node, "none")
    htcondor.drain("n1", "bad DIMM")
    job = htcondor.submit("request_cpus=4")

    run = site.apply()
    assert moved(run) == [("n2", "batch", "grid")]
    assert [(one["name"], one["reason"]) for one in run["held"]] == [
        ("n1", "condor_drain: bad DIMM")
    ]
    assert htcondor.await_start(job) == "n2" and list(slurm.fences()) == ["n2"]

    recalls = slurm.submit("-p", "a", "-w", "n2")
    site.apply()
    assert not htcondor.is_open("n2") and list(slurm.fences()) == ["n2"]
    assert slurm.job(recalls) == "PENDING"

    htcondor.finish(job)
    assert moved(site.apply("--wait", "1m")) == [("n2", "grid", "batch")]
    slurm.wait_for(recalls, "RUNNING")
    assert htcondor.ask("n1", "DrainReason") == "bad DIMM"

    htcondor.reboot("n2")
    assert htcondor.ask("n2", "ReconcileMark").endswith("/out/batch") and not htcondor.is_open("n2")
    htcondor.reboot("n2", wipe=True)
    assert not htcondor.is_open("n2")
    plan = site.plan()
    assert (plan["moves"], plan["repairs"]) == ([], [])


def test_init_gives_an_empty_plan_and_a_member_that_loses_its_mark_is_opened(site, htcondor):
    htcondor.reboot("n3", config="")
    htcondor.submit("request_cpus=8", "hold=true")
    written = site.json("init", "--from-htcondor", "cm")
    assert (written["groups"], written["held"]) == ({"htcondor": [f"{n}.lab" for n in NODES]}, {})
    policy = site.folder / "policies/main.yaml"
    assert "Before n3.lab can be lent" in policy.read_text()
    policy.write_text(
        policy.read_text().replace("{host: cm}", f"{{host: cm, path: {site.folder}/s}}")
    )
    for inventory in ([], ["-i", "inventories/staging.ini"]):
        plan = site.plan(*inventory)
        assert (plan["status"], plan["moves"], plan["repairs"]) == ("converged", [], [])
    assert "n3.lab: its startd lacks" in site.run("doctor", code=1).stdout
    site.apply()
    htcondor.reboot("n1", wipe=True)
    assert not htcondor.is_open("n1")
    site.apply()
    assert htcondor.is_open("n1")
