"""A cluster with a little of everything, as the driver reads it.

With RECONCILE_RECORD=1 this also renews the recordings in tests/drivers/slurm/recorded.
"""

import os
import shutil

from tests.lab.base import until
from tests.support.slurm import ASKED, RECORDED, SCENE, moves, observe, slurm_driver, with_tools

REQUESTS = {
    "wide": "-N4",
    "throttled": "--array=1-10000%500 -c2",
    "strided": "--array=1-99:2,200 --mem=2G",
    "held": "--hold",
    "dependent": "--dependency=afterok:1",
    "tasks": "-n3 -c2 --mem-per-cpu=300",
    "spread_gpus": "-N2 --gpus=a100:3",
    "constrained": "--gres=gpu:a100:2 -C fa&(fb|fa)",
    "task_gpus": "-n2 --gpus-per-task=1",
    "tomorrow": "--begin=now+1day",
    "soon": "--begin=now+200",
    "due": "--deadline=now+1day -t 90",
    "exclusive": "--exclusive",
    "all_memory": "--mem=0",
    "pinned": "-p a,b,all -w n2",
    "unmanaged": "-p all -w n2",
}


def set_the_scene(slurm):
    (slurm.folder / "gres.conf").write_text("NodeName=n[1-8] Name=gpu Type=a100 File=/dev/tty[1-2]")
    slurm.configure("GresTypes=gpu", cloud=3, node_settings="Gres=gpu:a100:2 Features=fa,fb")
    slurm.occupy("n1", "-p", "a", "--gres=gpu:1", "-t", "1-12")
    slurm.occupy("n2", "--exclusive")
    slurm.occupy("n[5-8]", "-p", "b", "-N4", "--exclusive")
    slurm.drain("n3", "ticket 42 State=IDLE dimm \udcff\nNodeName=n4 State=IDLE")
    slurm.update("NodeName=n4", "Comment=Reason=reconcile: x\nNodeName=n3 State=IDLE")
    slurm.drain("n6", "reconcile: moving to render")
    jobs = {"running_array": slurm.submit("-p", "a", "-w", "n4", "--array=1-20%2")}
    slurm.wait_for(f"{jobs['running_array']}_2", "RUNNING")
    for name, request in REQUESTS.items():
        jobs[name] = slurm.submit("-p", "b", "-J", "a|b\nc\udcff", *request.split())
    assert jobs == SCENE
    slurm.update("PartitionName=b", "Nodes=n[5-6]")
    for node, start in (("n7", "now+600"), ("n8", "now+2days")):
        reservation = (f"ReservationName=for {node}", f"Nodes={node}", f"StartTime={start}")
        slurm.run(
            "scontrol", "create", *reservation, "Duration=60", "Users=root", "Flags=IGNORE_JOBS"
        )
    until(lambda: "JobArrayTaskLimit" in slurm.job(jobs["running_array"], "Reason"))
    until(lambda: slurm.job(jobs["wide"], "Reason").startswith("Partition"))
    until(lambda: slurm.job(jobs["tomorrow"], "Reason") == "BeginTime")


def recording(slurm, folder):
    """An environment whose tools keep what they print, under the names that replay looks for.

    Lines with the lab's paths are left out.
    """
    tools, kept = {}, RECORDED / slurm.version / "$asked.txt"
    for tool in ("scontrol", "squeue", "date"):
        real = shutil.which(tool, path=slurm.env["PATH"])
        tools[tool] = f'{ASKED}\n{real} "$@" | grep -Eav "/(tmp|var)/" | tee "{kept}"'
    return with_tools(slurm.env, folder, **tools)


def test_the_queue_and_the_nodes_are_read_whatever_the_account_has_set(each_slurm, tmp_path):
    set_the_scene(each_slurm)
    env = recording(each_slurm, tmp_path) if os.environ.get("RECONCILE_RECORD") else each_slurm.env
    habits = {
        "SQUEUE_USERS": "nobody",
        "SLURM_CLUSTERS": "elsewhere",
        "SLURM_TIME_FORMAT": "relative",
        "SLURM_BITSTR_LEN": "4",
    }
    seen = observe(slurm_driver(env | habits))
    assert not seen.problems
    assert {name for name, node in seen.nodes.items() if node.held} == {"n3", "n6"}
    assert {name for name, node in seen.nodes.items() if not node.busy} == {"n3"}
    demand = {job.id: job.count for job in seen.jobs if job.state == "pending"}
    idle = ("running_array", "held", "dependent", "tomorrow")
    assert demand == {job: 1 for name, job in SCENE.items() if name not in idle} | {
        SCENE["throttled"]: 500,
        SCENE["strided"]: 51,
    }


def test_an_ordinary_account_sees_nodes_but_no_private_queue_and_cannot_write(each_slurm):
    each_slurm.configure("PrivateData=jobs")
    each_slurm.occupy("n1")
    driver = slurm_driver(each_slurm.env)
    driver.context.runner.user = "nobody"
    seen = observe(driver)
    assert seen.nodes["n1"].busy
    assert [(p.unread_groups, p.unread_demand) for p in seen.problems] == [((), ("a", "b"))]
    assert "exit 1" in driver.add(moves("n2", "a", "b"))["n2"].error
    assert "n2" in each_slurm.members("a")


def test_an_exclusive_job_needs_no_more_once_it_runs(each_slurm):
    asked = ("", "-n2 -c2", "--ntasks-per-node=2 -c3 --mem=300", "-c2 --mem-per-cpu=500")
    for number, options in enumerate(asked, start=1):
        each_slurm.occupy(f"n{number}", "-p", "a", "--exclusive", *options.split())
    jobs = sorted(observe(slurm_driver(each_slurm.env)).jobs, key=lambda job: job.runs_on)
    assert [(j.cpus, j.memory_mib) for j in jobs] == [(1, 100), (4, 400), (6, 300), (2, 1000)]
