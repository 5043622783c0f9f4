"""Whether a pod fits elsewhere, as we judge it and as the real scheduler then does."""

import json

import pytest

from tests.lab.base import until
from tests.support.kubernetes import LABEL, kubernetes_driver
from tests.support.slurm import moves, observe

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def towards(kind, app, key=HOST):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def spread(key, **more):
    rule = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    selector = {"labelSelector": {"matchLabels": {"app": "web"}}}
    return {"topologySpreadConstraints": [rule | selector | more]}


def port(number, **more):
    ports = [{"containerPort": 80, "hostPort": number} | more]
    return {"containers": [{"name": "main", "image": "none", "ports": ports}]}


def app(name):
    return {"metadata": {"labels": {"app": name}}}


def claim(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


@pytest.fixture
def driver(kubernetes):
    """The pool is n1 and n2, in the zones x and y."""
    kubernetes.join("a", "n1", "n2")
    kubernetes.kubectl("label", "node", "n1", f"{ZONE}=x")
    kubernetes.kubectl("label", "node", "n2", f"{ZONE}=y")
    return kubernetes_driver(kubernetes.env, pools="a", consolidate=True)


def serve(kubernetes, node, name, **pod):
    """With no record of who set its node, it looks as if the scheduler had placed it."""
    usual = {"restartPolicy": "Always", "schedulerName": "default-scheduler", "nodeName": node}
    kubernetes.occupy(node, name, **usual | app("web") | pod)
    kubernetes.kubectl("patch", "pod", name, "-p", '{"metadata": {"managedFields": [{}]}}')


def verdict(driver):
    return driver.drain(moves("n1", "a", "batch"))["n1"].immovable


def lands(kubernetes, **pod):
    """Where the real scheduler puts the pod's replacement."""
    kubernetes.kubectl("delete", "pod", "web", "--force")
    kubernetes.submit("again", "a", **app("web") | pod)
    return kubernetes.node_of("again")


CASES = {
    "room": ({"cpu": "4"}, {"cpu": "4"}, ""),
    "no room": ({"cpu": "5"}, {"cpu": "4"}, "no room"),
    "a selector": ({"nodeSelector": {ZONE: "x"}}, {}, "selectors or taints"),
    "its anti-affinity": (towards("podAntiAffinity", "db"), app("db"), "anti-affinity"),
    "a neighbour's": ({}, towards("podAntiAffinity", "web", ZONE), "anti-affinity"),
    "anti-affinity to others": (towards("podAntiAffinity", "web"), app("db"), ""),
    "affinity": (towards("podAffinity", "db", ZONE), app("db"), ""),
    "affinity unmet": (towards("podAffinity", "db"), app("cache"), "pod affinity"),
    "spread": (spread(ZONE), app("web"), "topology spread"),
    "a wider skew": (spread(HOST, maxSkew=2), app("web"), ""),
    "spread that honours taints": (spread(ZONE, nodeTaintsPolicy="Honor"), app("web"), ""),
    "too few domains": (
        spread(ZONE, nodeTaintsPolicy="Honor", minDomains=2),
        app("web"),
        "topology spread",
    ),
    "a host port": (port(8080), port(8080, hostIP="127.0.0.1"), "host ports"),
    "another protocol": (port(8080), port(8080, protocol="UDP"), ""),
}


@pytest.mark.parametrize("case", CASES)
def test_we_judge_a_pod_as_the_scheduler_does(kubernetes, driver, case):
    pod, neighbour, rule = CASES[case]
    serve(kubernetes, "n1", "web", **{"nodeSelector": {LABEL: "a"}} | pod)
    kubernetes.occupy("n2", "neighbour", **neighbour)
    why = verdict(driver)
    assert rule in why and bool(why) == bool(rule)
    if why:
        driver.evict(moves("n1", "a", "batch"))
        assert not kubernetes.terminating()
    assert lands(kubernetes, **pod) == (None if rule else "n2")


def provide(kubernetes, name, zone, **source):
    """A claim that is bound to a volume in one zone."""
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    volume = {
        "capacity": size,
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    } | (source or {"csi": {"driver": "disks.example.com", "volumeHandle": name}})
    about = {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    asked = {"volumeName": name, "resources": {"requests": size}}
    kubernetes.create(
        *(
            {"apiVersion": "v1", "kind": kind, "metadata": about, "spec": spec | modes}
            for kind, spec in (("PersistentVolume", volume), ("PersistentVolumeClaim", asked))
        )
    )
    for kind in ("pv", "pvc"):
        kubernetes.set_status(kind, name, phase="Bound")


def test_a_volume_must_be_in_the_nodes_zone_and_within_its_limit(kubernetes, driver):
    disks = [{"name": "disks.example.com", "nodeID": "n2", "allocatable": {"count": 1}}]
    about = {"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "n2"}}
    kubernetes.create(about | {"spec": {"drivers": disks}})
    for name, zone in (("far", "x"), ("near", "y"), ("second", "y")):
        provide(kubernetes, name, zone)
        serve(kubernetes, "n1", "web", **claim(name))
        why = verdict(driver)
        assert why.endswith("by volumes") == (name != "near") == bool(why)
        assert lands(kubernetes, **claim(name)) == (None if why else "n2")
        kubernetes.kubectl("delete", "pod", "again", "--force")
        if not why:
            kubernetes.occupy("n2", "holder", **claim(name))


def test_local_data_and_what_we_cannot_judge_keep_a_pod(kubernetes):
    kubernetes.join("a", *(f"n{i}" for i in range(1, 9)))
    driver = kubernetes_driver(kubernetes.env, pools="a", consolidate=True)
    provide(kubernetes, "disk", "x", local={"path": "/mnt/disk"})
    scratch = {"volumes": [{"name": "cache", "emptyDir": {}}]}
    pods = {
        "n1": (scratch, "local data in the volume cache"),
        "n2": (claim("disk") | {"metadata": {"annotations": {SAFE: "true"}}}, "PersistentVolume"),
        "n3": (claim("missing"), "is not bound"),
        "n4": (kubernetes.claim("served", "gpus"), "DRA claim"),
        "n5": ({"metadata": {"labels": {"pod-group-name": "g"}}}, "gang"),
        "n6": ({"volumes": [{"name": "shm", "emptyDir": {"medium": "Memory"}}]}, ""),
        "n7": (scratch | {"metadata": {"annotations": {f"{SAFE}-local-volumes": "cache"}}}, ""),
    }
    for node, (pod, _) in pods.items():
        serve(kubernetes, node, node, **pod)
    leaving = moves(" ".join(pods), "a", "batch")
    seen = driver.drain(leaving)
    for node, (_, why) in pods.items():
        assert why in seen[node].immovable and bool(why) == bool(seen[node].immovable)
    driver.evict(leaving)
    assert kubernetes.terminating() == ["n6", "n7"]


def test_replicas_go_one_at_a_time_and_the_node_stays_until_the_last_is_ready(kubernetes, driver):
    driver.drain(moves("n2", "a", None))
    kubernetes.launch("ReplicaSet", "web", None, count=2, pod={"nodeSelector": {LABEL: "a"}})
    driver.add(moves("n2", None, "a"))
    leaving = moves("n1", "a", "batch")
    driver.drain(leaving)
    for _ in range(2):
        driver.evict(leaving)
        [gone] = kubernetes.terminating()
        kubernetes.kubectl("delete", "pod", gone, "--force")
        assert "is not ready yet" in driver.evict(leaving)["n1"].awaited
        assert driver.remove(leaving)["n1"].groups and not kubernetes.terminating()
        kubernetes.start_new("web")
    assert not driver.remove(leaving)["n1"].groups
    assert "annotations" not in kubernetes.get("node", "n1")["metadata"]


def test_a_replacement_that_is_not_scheduled_fails_and_a_scale_down_does_not(kubernetes, driver):
    driver.drain(moves("n2", "a", None))
    pod = {"nodeSelector": {LABEL: "a"}}
    kubernetes.launch("ReplicaSet", "web", None, pod=pod)
    driver.add(moves("n2", None, "a"))
    greedy = [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "99"}}}]
    change = json.dumps({"spec": {"template": {"spec": {"containers": greedy}}}})
    kubernetes.kubectl("patch", "replicaset", "web", "--type=merge", "-p", change)
    assert not verdict(driver)
    driver.evict(moves("n1", "a", "batch"))
    kubernetes.kubectl("delete", "pod", *kubernetes.terminating(), "--force")
    until(lambda: "can't be scheduled" in observe(driver).nodes["n1"].immovable)
    kubernetes.kubectl("scale", "replicaset", "web", "--replicas=0")
    seen = observe(driver).nodes["n1"]
    assert not (seen.busy or seen.immovable)
