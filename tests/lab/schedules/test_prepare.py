"""A schedule's `prepare` on the campus site, by the real clock and through the real command."""

from datetime import UTC, datetime, timedelta

from tests.lab.base import until
from tests.lab.campus.farm import Farm
from tests.lab.servers.campus import HOSTS

PARTITION = {"driver": "slurm", "controller": "head"}


def declare(site, farm, opens):
    """From `opens` on, batch gives two nodes to the farm and two to chem."""
    when = (
        {"from": opens.isoformat(), "to": (opens + timedelta(days=1)).isoformat()} if opens else {}
    )
    pools = {"main": {"split": {"farm": 2, "chem": 3}}}
    split = {"batch": "rest", "chem": 1}
    site.inventory(HOSTS)
    site.policy(
        {
            "version": 1,
            "nodes": "cpu:k01",
            "groups": {"batch": PARTITION, "chem": PARTITION, "farm": farm.group()},
            "pools": {"main": {"share": "100%", "algorithm": "static", "split": split}},
            "guards": {"in_flight": 1},
            "schedules": [{"name": "class", "when": when, "prepare": "8h", "pools": pools}]
            if opens
            else [],
        }
    )


def in_a_while(**span):
    return datetime.now(UTC).replace(microsecond=0) + timedelta(**span)


def hostnames(campus, folded):
    return set(campus.run("scontrol", "show", "hostnames", folded).split())


def cutoffs(campus):
    """By destination."""
    dated = {name: each for name, each in campus.reservations().items() if "-by-" in name}
    return {name.split("-")[-1]: hostnames(campus, each["Nodes"]) for name, each in dated.items()}


def test_cutoffs_follow_a_colleagues_drain_an_edit_and_a_lost_state(site, each_campus):
    campus, farm = each_campus, Farm()
    declare(site, farm, in_a_while(hours=3))
    assert site.apply()["status"] == "converged"
    lost, kept = sorted(cutoffs(campus)["farm"])
    campus.update(f"NodeName={lost}", "State=DRAIN", "Reason=bad disk")
    campus.run("rm", "-r", "/var/lib/reconcile/campus")
    site.apply()
    now = cutoffs(campus)
    assert kept in now["farm"] and lost not in now["farm"] | now["chem"]
    assert len(now["farm"]) == len(now["chem"]) == 2
    assert campus.reason(lost) == "bad disk"

    long = campus.submit("-w", kept, "-t", "4:00:00")
    campus.finish(campus.occupy(kept, "-t", "2:00:00"))
    assert campus.job(long) == "PENDING"
    declare(site, farm, None)
    site.apply()
    assert list(campus.reservations()) == ["nightly"]
    campus.wait_for(long, "RUNNING")


def test_every_node_is_on_time_behind_long_jobs_and_short_ones_ran_up_to_then(site, campus):
    farm = Farm()
    running = [campus.occupy(f"c0{n}", "-c8", "-t", "8:00:00") for n in (1, 3, 5, 7)]
    queued = [campus.submit("--hold", "-c8", "-t", "8:00:00") for _ in range(4)]
    short = [campus.submit("--hold", "-c8", "-t", "1") for _ in range(4)]
    # Slurm's shortest time limit is a minute.
    opens = in_a_while(seconds=90)
    declare(site, farm, opens)
    site.apply()
    campus.run("scontrol", "release", ",".join(queued + short))
    chosen = cutoffs(campus)
    everyone = chosen["farm"] | chosen["chem"]
    assert everyone == {"c02", "c04", "c06", "c08"}
    for job in short:
        campus.wait_for(job, "RUNNING")
    assert {campus.job(job, "NodeList") for job in short} == everyone

    # They end within their limit, and the cutoff now counts as a fence.
    until(lambda: in_a_while(seconds=45) >= opens)
    for job in short:
        campus.finish(job)
    assert site.json("--check")["status"] == "converged"
    assert not farm.workers() and {campus.job(job) for job in queued} == {"PENDING"}

    until(lambda: datetime.now(UTC) >= opens)
    done = site.apply()
    assert {move["node"]: move["outcome"]["state"] for move in done["moves"]} == dict.fromkeys(
        everyone, "done"
    )
    assert farm.workers().keys() == chosen["farm"]
    assert (
        hostnames(campus, campus.run("sinfo", "-h", "-p", "chem", "-o", "%N").strip())
        >= (chosen["chem"])
    )
    assert not cutoffs(campus) and not farm.record()
    assert {(campus.job(job), campus.job(job, "RestartCnt")) for job in running} == {
        ("RUNNING", "0")
    }
    for node in chosen["chem"]:
        campus.occupy(node, "-p", "chem", "-c8", "-t", "8:00:00", user="owner2")
    farm.close()
