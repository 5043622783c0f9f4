"""Inference and training share the nodes, through the real command and with real kubelets."""

from collections import Counter

from tests.lab.base import until
from tests.lab.servers.ai_lab import GPU, SERVE

DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
WAIT = ("--wait", "2m")


def start(ai_lab, site, nodes, **keys):
    """Give infer these nodes by a split, and then leave the fleet to demand."""
    pools = {
        "infer": {"nodes": nodes, "split": {"infer": "rest"}},
        "train": {"nodes": f"gpu:!{nodes}", "split": {"train": "rest"}},
    }
    static = {"share": "100%", "algorithm": "static"}
    ai_lab.declare(site, pools={name: pool | static for name, pool in pools.items()})
    site.apply("--allow", "max_change")
    ai_lab.declare(site, keys)


def settle(site):
    """As a watch loop would. Returns the moves."""
    moves = []
    for _ in range(8):
        run = site.apply(*WAIT)
        if not (run["moves"] or run["repairs"]):
            assert run["status"] == "converged", run["stuck"]
            return moves
        moves += run["moves"]
    raise AssertionError(f"it never comes to rest: {moves}")


def queue(ai_lab, nodes):
    job = ai_lab.train(nodes)
    until(lambda: ai_lab.slurm.job(job, "Reason") != "None" or ai_lab.slurm.job(job) == "RUNNING")
    return job


def all_judged(kubernetes, app, count):
    pods = kubernetes.pods(app)
    return len(pods) == count and all(pod["status"].get("conditions") for pod in pods)


def thin_out(kubernetes, app, count):
    """Scale down, and leave the rest on as many nodes as can be."""
    kept = {node: pod for pod, node in kubernetes.ready(app).items()}.values()
    kubernetes.kubectl("annotate", "pod", *kept, "--overwrite", f"{DELETION_COST}=1")
    kubernetes.scale(app, count)
    return kubernetes.await_ready(app, count)


def test_inference_goes_from_6_replicas_to_24_and_back_twice_beside_training(ai_lab, site):
    slurm, kubernetes = ai_lab.slurm, ai_lab.kubernetes
    start(ai_lab, site, "n[6-8]", consolidate=True, headroom=1)
    kubernetes.deploy("chat", 6)
    kubernetes.await_ready("chat", 6)
    kubernetes.budget("chat", "--min-available=4")
    with kubernetes.watching("chat") as ready:
        for _ in range(2):
            kubernetes.scale("chat", 24)
            until(lambda: all_judged(kubernetes, "chat", 24))
            settle(site)
            kubernetes.await_ready("chat", 24)
            assert len(kubernetes.members("infer")) == 24 / 4 + 1

            job = queue(ai_lab, 5)
            assert not settle(site)
            assert len(set(thin_out(kubernetes, "chat", 6).values())) > 3
            assert any(move["consolidates"] for move in settle(site))
            slurm.wait_for(job, "RUNNING")
            members = kubernetes.members("infer")
            assert len(members) == 3 == len(slurm.fences())
            assert set(kubernetes.await_ready("chat", 6).values()) <= set(members)
            slurm.finish(job)
    assert min(ready) >= 4 and max(ready) == 24


def test_with_no_room_or_no_key_nothing_is_evicted_or_fenced_and_the_plan_says_why(ai_lab, site):
    kubernetes = ai_lab.kubernetes
    start(ai_lab, site, "n[7-8]", consolidate=True)
    kubernetes.deploy("chat", 5)
    pods = kubernetes.await_ready("chat", 5)
    job = queue(ai_lab, 7)
    run = site.apply()
    [note] = run["notes"]
    assert f"Job {job} of train" in note and "no room on the nodes that stay" in note
    assert "no room" in site.run("explain", "n7").stdout
    assert not run["moves"] and kubernetes.ready("chat") == pods

    pods = thin_out(kubernetes, "chat", 2)
    assert len(set(pods.values())) == 2
    ai_lab.declare(site)
    [stuck] = site.apply(code=None)["stuck"]
    assert stuck["subject"] == job and "infer lacks `consolidate: true`" in stuck["reason"]
    assert kubernetes.ready("chat") == pods and kubernetes.members("infer") == ["n7", "n8"]


def test_a_replacement_that_does_not_start_puts_the_node_back_in_service(ai_lab, site, tmp_path):
    kubernetes = ai_lab.kubernetes
    start(ai_lab, site, "n[7-8]", consolidate=True)
    (model := tmp_path / "model").touch()
    kubernetes.deploy(
        "chat",
        4,
        container={
            "command": ["sh", "-c", f"test -e /models/model || exit 1; {SERVE}"],
            "volumeMounts": [{"name": "models", "mountPath": "/models"}],
            "readinessProbe": {"exec": {"command": ["test", "-e", "/bin"]}, "periodSeconds": 1},
        },
        volumes=[{"name": "models", "hostPath": {"path": str(tmp_path)}}],
        annotations={"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "models"},
    )
    assert Counter(kubernetes.await_ready("chat", 4).values()) == {"n7": 2, "n8": 2}
    model.unlink()
    job = queue(ai_lab, 7)
    with kubernetes.watching("chat") as ready:
        [move] = site.apply(*WAIT, code=1)["moves"]
        detail = move["outcome"]["detail"]
        assert "the replacement pod" in detail and "back in infer" in detail
        assert kubernetes.members("infer") == ["n7", "n8"]
        assert not site.apply(code=None)["moves"]
    assert min(ready) == 3 and ai_lab.slurm.job(job) == "PENDING"

    model.touch()
    kubernetes.await_ready("chat", 4)
    run = site.apply(code=None)
    assert not run["moves"] and "is not moved before" in run["stuck"][0]["reason"]


def test_a_burst_that_fits_in_the_headroom_starts_with_no_move_and_the_group_rests(ai_lab, site):
    kubernetes = ai_lab.kubernetes
    ai_lab.declare(site, {"headroom": 2, "idle_timeout": 0})
    assert len(settle(site)) == 2
    evenly = {
        "topologyKey": "kubernetes.io/hostname",
        "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "chat"}},
    }
    kubernetes.deploy("chat", 4, limits={GPU: "2"}, topologySpreadConstraints=[evenly])
    assert len(set(kubernetes.await_ready("chat", 4).values())) == 2
    assert len(settle(site)) == 2 and len(kubernetes.members("infer")) == 4

    for replicas in (0, 4):
        kubernetes.scale("chat", replicas)
        pods = kubernetes.await_ready("chat", replicas)
    assert len(set(pods.values())) == 4, "no node is empty"
    assert not settle(site)
