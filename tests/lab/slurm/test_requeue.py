"""What `preempt: requeue` takes off a node, and what it names as awaited."""

from tests.lab.base import until
from tests.support.slurm import errors, intercepting, looked, moves, observe


def evicted(driver, nodes, source="a"):
    leaving = moves(nodes, source, "render")
    driver.drain(leaving)
    for _ in range(2):
        seen = driver.evict(leaving)
        assert not errors(seen)
    return seen


def restarts(slurm, *jobs):
    return [slurm.job(job, "RestartCnt") for job in jobs]


def test_jobs_are_requeued_only_where_that_frees_their_node(each_slurm):
    slurm = each_slurm
    array = slurm.submit("-p", "a", "--array=1-2", "-c", "5", "-x", "n[3-4]")
    slurm.wait_for(array, "RUNNING")
    first, last = (slurm.job(f"{array}_{task}", "NodeList") for task in (1, 2))
    stubborn = slurm.occupy(first, "-p", "a", "--no-requeue", "-t", "10")
    willing, foreign = slurm.occupy("n3", "-p", "a"), slurm.occupy("n3")
    driver = looked(slurm, requeue="a")
    seen = observe(driver).nodes
    assert seen[first].awaited.startswith(f"job {stubborn} of root ends by ")
    assert (seen[last].awaited, seen["n3"].awaited) == (
        "",
        f"job {foreign} of root has no time limit",
    )

    evicted(driver, "n1 n2 n3")
    assert restarts(slurm, f"{array}_2", f"{array}_1", stubborn, willing, foreign) == list("10000")


def test_a_job_that_ends_just_before_its_requeue_is_not_run_again(slurm, tmp_path):
    job = slurm.submit("-p", "a", "-w", "n1")
    slurm.wait_for(job, "RUNNING")
    end = f"touch {slurm.gate(job)}; while squeue -h | grep -q .; do sleep 0.1; done"
    env = intercepting(slurm, tmp_path, f'[ "$1" != requeue ] || {{ {end}; }}')
    evicted(looked(slurm, env, requeue="a"), "n1")
    assert slurm.job(job) == "COMPLETED"


def test_a_heterogeneous_job_is_requeued_whole_if_every_component_may_be(each_slurm):
    slurm = each_slurm
    script = slurm.folder / "sleep.sh"
    script.write_text("#!/bin/sh\nsleep 600\n")
    jobs = [
        slurm.run(
            *f"sbatch --parsable -o /dev/null {first} : -p a -w {node} {script}".split()
        ).strip()
        for first, node in (("-p a -w n1", "n2"), ("-p b -w n5", "n3"))
    ]
    until(lambda: len(slurm.run("squeue", "-ht", "RUNNING").splitlines()) == 4)
    seen = evicted(looked(slurm, requeue="a"), "n2 n3")
    assert restarts(slurm, *jobs) == ["1", "0"]
    assert seen["n3"].awaited.startswith(f"job {jobs[1]}+1 of root")


def on_campus(campus):
    return looked(campus, nodes=["c01", "c02", "g01"], partitions=["batch"], requeue=["batch"])


def test_other_partitions_jobs_are_requeued_where_slurm_would_preempt_them(campus):
    scavenger = campus.occupy("c01", "-p", "scavenger")
    short = campus.occupy("c02", "-p", "short", user="u2")
    seen = evicted(on_campus(campus), "c01 c02", "batch")
    assert restarts(campus, scavenger, short) == ["1", "0"]
    assert seen["c02"].awaited.startswith(f"job {short} of u2 ends by ")


def test_under_preemption_by_qos_only_a_qos_that_can_be_preempted_is_requeued(campus):
    campus.configure(edit=lambda text: text.replace("preempt/partition_prio", "preempt/qos"))
    campus.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "Preempt=capped")
    try:
        low = campus.occupy("c01", "-p", "short", "--qos=capped")
        normal = campus.occupy("c02", "-p", "short")
        evicted(on_campus(campus), "c01 c02", "batch")
    finally:
        campus.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "Preempt=")
    assert restarts(campus, low, normal) == ["1", "0"]
