"""Single reads and steps on a real pool."""

from tests.lab.base import until
from tests.lab.servers.htcondor import SET_UP
from tests.support.htcondor import htcondor_driver, observe, take


def test_the_queue_gives_each_jobs_size_and_the_nodes_that_it_can_use(htcondor):
    runs = htcondor.occupy("n1", "request_cpus=8", "request_memory=15G", "+MaxRuntime=600")
    htcondor.occupy("n3", "request_gpus=2")
    limited = htcondor.submit("concurrency_limits=licence", count=3)
    until(lambda: "limit" in htcondor.run("condor_q", limited, "-af", "LastRejMatchReason"))
    htcondor.set_mark("n2", "00000000/out/batch")
    htcondor.set_mark("n3", "00000000/draining/batch")
    many = htcondor.submit("request_cpus=4", "request_memory=2G", count=3)
    gpu = htcondor.submit("request_gpus=2", "require_gpus=Capability > 7")
    newer = htcondor.submit("request_gpus=1", "require_gpus=Capability > 9")
    picky = htcondor.submit('+Not="n3.lab"', "requirements=Machine != Not")
    alien = htcondor.submit('requirements=Arch == "SPARC"')
    held = htcondor.submit("hold=true", '+MaxRuntime="soon"')
    htcondor.run("condor_qedit", held, "HoldReason", r'"a\tb\nc"')
    seen = observe(htcondor_driver(htcondor.env))
    jobs = {job.id.removeprefix("cm.lab#").partition(".")[0]: job for job in seen.jobs}

    def shown(job, *fields):
        return tuple(getattr(jobs[job], field) for field in fields)

    assert not seen.problems and len(seen.jobs) == 9
    assert shown(limited, "state", "count") == ("blocked", 3)
    assert shown(runs, "state", "runs_on", "cpus", "runtime_s") == ("running", ("n1",), 8, 600)
    assert shown(many, "count", "cpus", "memory_mib", "only_on") == (3, 4, 2048, ())
    assert shown(gpu, "state", "user", "gpus", "only_on") == ("pending", "user", 2, ("n3",))
    assert shown(picky, "state", "only_on") == ("pending", ("n1", "n2"))
    assert jobs[alien].state == jobs[newer].state == jobs[held].state == "blocked"
    assert jobs[held].reason.startswith("held: a")
    assert [(s.cpus, s.gpus, s.busy) for s in seen.nodes.values()] == [
        (8, None, True),
        (8, None, False),
        (8, 2, True),
    ]


def test_a_claim_gets_no_second_job_behind_the_fence(htcondor):
    first = htcondor.occupy("n1", "request_cpus=8")
    second = htcondor.submit('requirements=Machine=="n1.lab"', "request_cpus=8")
    driver = htcondor_driver(htcondor.env)
    assert take(driver, "drain", "n1").drained
    htcondor.finish(first)
    until(lambda: not take(driver, "remove", "n1").groups)
    assert "Job executing" not in htcondor.events(second)


def test_only_a_fenced_nodes_jobs_are_evicted_and_an_interactive_one_only_at_a_timeout(htcondor):
    driver = htcondor_driver(htcondor.env)
    batch, shell = htcondor.occupy("n1"), htcondor.occupy("n2")
    htcondor.run("condor_qedit", shell, "InteractiveJob", "true")
    assert take(driver, "stop", "n1").busy
    for node in ("n1", "n2"):
        take(driver, "drain", node)
    assert take(driver, "evict", "n2").awaited == f"job cm.lab#{shell}.0 is interactive"
    assert not htcondor.was_evicted(batch)
    take(driver, "evict", "n1")
    until(lambda: htcondor.was_evicted(batch))
    assert not htcondor.was_evicted(shell)
    take(driver, "stop", "n2")
    until(lambda: htcondor.was_evicted(shell))
    assert htcondor.run("condor_q", "-allusers", "-af", "ClusterId").split() == [batch, shell]


def test_a_node_that_cannot_be_closed_safely_is_left_open_and_doctor_says_why(htcondor):
    htcondor.reboot("n1", config=SET_UP + "START = $(START) || true\n")
    htcondor.reboot("n2", config=SET_UP + "PREEMPT = START =?= false\n")
    driver = htcondor_driver(htcondor.env, ("n1", "n2", "n3", "n4"))
    assert "doesn't obey ReconcileMark" in take(driver, "drain", "n1").error
    assert "PREEMPT depends on START" in take(driver, "drain", "n2").error
    assert [htcondor.ask(node, "ReconcileMark") for node in ("n1", "n2")] == ["in", "in"]
    found = {f.nodes[0]: f.level for f in driver.diagnose(["n1", "n2", "n3", "n4"])}
    assert found == {"cm": "ok", "n1": "error", "n2": "error", "n3": "ok", "n4": "warning"}


def test_other_peoples_marks_and_settings_are_holds(htcondor):
    htcondor.set_mark("n1", "ffffffff/out/theirs")
    htcondor.reboot("n2", config="START = false\n" + SET_UP)
    htcondor.set_mark("n3", "00000000/out/batch")
    htcondor.drain("n3", 'a\t"b" c\nd', "-start", "true")
    driver = htcondor_driver(htcondor.env)
    seen = observe(driver).nodes
    assert "not this fleet's" in seen["n1"].stuck
    assert seen["n2"].held == "its own START is false"
    assert (seen["n3"].held, seen["n3"].open) == ('condor_drain: a "b" c d', True)
    take(driver, "drain", "n1", cause="retire")
    assert htcondor.ask("n1", "ReconcileMark") == "ffffffff/out/theirs"


def test_an_add_that_is_cut_short_leaves_a_fence_that_must_be_written_again(htcondor, tmp_path):
    htcondor.set_mark("n1", "00000000/out/batch")
    real, once = htcondor.folder / "bin/condor_reconfig", tmp_path / "once"
    (tmp_path / real.name).write_text(f'#!/bin/sh\nmkdir {once} && exec {real} "$@"\n')
    (tmp_path / real.name).chmod(0o755)
    failing = htcondor_driver({"PATH": f"{tmp_path}:{htcondor.env['PATH']}"})
    seen = take(failing, "add", "n1", to="grid")
    assert seen.error and seen.fenced_for == "grid"
    assert take(htcondor_driver(htcondor.env), "drain", "n1").fenced_for == "batch"
    htcondor.reboot("n1")
    assert not htcondor.is_open("n1")


def test_what_cannot_be_read_is_never_empty(htcondor):
    htcondor.kill("cm", "schedd")
    htcondor.kill("n1")
    driver = htcondor_driver(htcondor.env, ("n1", "n2", "n4", "n5"), recorded={"n1", "n2", "n4"})
    seen = observe(driver)
    assert [(p.unread_groups, p.unread_demand) for p in seen.problems] == [((), ("grid",))]
    assert seen.nodes["n4"].absent and seen.nodes["n4"].groups == ("grid",)
    assert seen.nodes["n5"].anchored and not seen.nodes["n5"].groups
    assert take(driver, "remove", "n1").groups == ("grid",)
    assert take(driver, "remove", "n1", to=None, cause="retire").groups == ()
