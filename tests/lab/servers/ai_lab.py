"""An AI lab: nodes n1 to n8 train models under Slurm, and serve them under Kubernetes.

Each node has a real slurmd, kubelet and containerd, and four GPUs that only the schedulers believe
in. n7 and n8 also have seven MIG slices. n1-4 and n5-8 are two network islands: leaf switches in
Slurm, and zones in Kubernetes. A DaemonSet runs on every node.

Each test starts with all nodes idle in the partition `train`, and none in a Kubernetes pool. The
control plane takes the ports of the fixture `kubernetes`, so the two can't share a folder of tests.
"""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.lab.base import CACHE, scratch, sh, until
from tests.lab.servers.kubernetes import BIN, Kubernetes
from tests.lab.servers.slurm import STATE, VERSIONS
from tests.support.kubernetes import LABEL, NODES

IMAGE = "lab.invalid/busybox:1"
GPU, SLICE, ZONE = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb", "topology.kubernetes.io/zone"
ISLANDS = {node: "a" if node < "n5" else "b" for node in NODES}
TOPOLOGY = "SwitchName=a Nodes=n[1-4]\nSwitchName=b Nodes=n[5-8]\nSwitchName=spine Switches=a,b\n"
# Process 1 of a container ignores a signal that it has no handler for.
SERVE = "trap exit TERM; sleep 1000000 & wait"
INVENTORY = "head\nkube\n[gpu]\nn[1:8] reconcile_gpus=4\n"


def _write_image(path):
    """busybox alone, as `docker save` would write it."""

    def add(archive, name, content=b"", **details):
        entry = tarfile.TarInfo(name)
        for key, value in ({"size": len(content), "mode": 0o755} | details).items():
            setattr(entry, key, value)
        archive.addfile(entry, io.BytesIO(content))

    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        add(archive, "bin", type=tarfile.DIRTYPE)
        add(archive, "bin/busybox", (CACHE / "kubelet/debian/bin/busybox").read_bytes())
        for name in ("sh", "sleep", "test"):
            add(archive, f"bin/{name}", type=tarfile.SYMTYPE, linkname="busybox")
    digest = hashlib.sha256(layer.getvalue()).hexdigest()
    config = {
        "architecture": sh("dpkg", "--print-architecture").strip(),
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", SERVE]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        add(archive, "manifest.json", json.dumps(manifest).encode())
        add(archive, "config.json", json.dumps(config).encode())
        add(archive, "layer.tar", layer.getvalue())


def _workload(kind, name, container, pod, **spec):
    labels = {"app": name}
    main = {"name": "main", "image": IMAGE, "imagePullPolicy": "Never"} | container
    about = {"labels": labels, "annotations": pod.pop("annotations", None)}
    template = {"metadata": about, "spec": {"containers": [main]} | pod}
    spec |= {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _is_ready(one):
    conditions = {(each["type"], each["status"]) for each in one["status"].get("conditions", ())}
    return ("Ready", "True") in conditions and "deletionTimestamp" not in one["metadata"]


class Kubelets(Kubernetes):
    """The control plane, with real nodes. Those of its methods that play a kubelet don't apply."""

    CONTROLLERS = "daemonset,deployment,disruption,job,persistentvolume-binder,replicaset"

    def __init__(self, ssh):
        super().__init__(ssh)
        _write_image(image := self.folder / "image.tar")
        script = Path(__file__).with_name("ai_lab.d") / "node"
        for node in NODES:
            folder = scratch(node)
            given = (node[1:], folder, self.admin, image, f"{ZONE}={ISLANDS[node]}")
            with (self.folder / f"{node}.log").open("w") as log:
                command = ["unshare", "--mount", "--uts", script, *given]
                subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        until(lambda: sum(map(_is_ready, self.get("nodes")["items"])) == len(NODES), 180)
        for node in NODES:
            devices = {GPU: "4"} | ({SLICE: "7"} if node >= "n7" else {})
            self.set_status("node", node, capacity=devices, allocatable=devices)
        small = {"resources": {"requests": {"cpu": "10m"}}}
        daemon = _workload(
            "DaemonSet", "exporter", small, {"tolerations": [{"operator": "Exists"}]}
        )
        self.create(daemon | {"metadata": {"name": "exporter", "namespace": "kube-system"}})
        until(lambda: sum(map(_is_ready, self.pods("exporter", "kube-system"))) == len(NODES), 180)

    def deploy(self, name, replicas, pool="infer", limits=None, container=None, **pod):
        """A Deployment. Its pods take one GPU each, unless `limits` say otherwise."""
        asked = {"requests": {"cpu": "10m"}, "limits": {GPU: "1"} if limits is None else limits}
        main = {"resources": asked} | (container or {})
        pod = {"nodeSelector": {LABEL: pool}} | pod
        self.create(_workload("Deployment", name, main, pod, replicas=replicas))

    def scale(self, name, replicas):
        self.kubectl("scale", "deployment", name, f"--replicas={replicas}")

    def pods(self, app, namespace="default"):
        path = f"/api/v1/namespaces/{namespace}/pods?labelSelector=app={app}"
        return json.loads(self.kubectl("get", "--raw", path))["items"]

    def ready(self, app):
        """The node of each ready pod, by the pod's name."""
        ready = filter(_is_ready, self.pods(app))
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in ready}

    def await_ready(self, app, count):
        """Until it has these pods and no others. Returns them as `ready` does."""
        until(lambda: len(self.pods(app)) == count == len(self.ready(app)), 120)
        return self.ready(app)

    @contextmanager
    def watching(self, app):
        """Gives a list of how many pods were ready after each change that the API server made."""
        path = f"/api/v1/namespaces/default/pods?labelSelector=app={app}"
        start = json.loads(self.kubectl("get", "--raw", path))
        ready = {pod["metadata"]["uid"] for pod in start["items"] if _is_ready(pod)}
        counts = [len(ready)]
        path += f"&watch=1&resourceVersion={start['metadata']['resourceVersion']}"
        command = [BIN / "kubectl", "--kubeconfig", self.admin, "get", "--raw", path]

        def follow(lines):
            for event in map(json.loads, lines):
                stays = event["type"] != "DELETED" and _is_ready(event["object"])
                (ready.add if stays else ready.discard)(event["object"]["metadata"]["uid"])
                counts.append(len(ready))

        with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
            follower = threading.Thread(target=follow, args=(watch.stdout,))
            follower.start()
            try:
                yield counts
                assert watch.poll() is None, "the watch ended early"
            finally:
                watch.kill()
                follower.join()

    def reset(self):
        for kind in ("apps/v1/deployments", "apps/v1/replicasets", "batch/v1/jobs"):
            api, _, plural = kind.rpartition("/")
            self._delete_all(f"apis/{api}/namespaces/default/{plural}")
        self._delete_all("apis/policy/v1/namespaces/default/poddisruptionbudgets")
        # Not by force: a kubelet refuses a pod whose GPU one that is still stopping has.
        pods = "/api/v1/namespaces/default/pods?gracePeriodSeconds=1"
        until(lambda: not json.loads(self.kubectl("delete", "--raw", pods))["items"])
        change = {
            "metadata": {"labels": {LABEL: None}, "annotations": None},
            "spec": {"taints": None, "unschedulable": None},
        }
        self.kubectl("patch", "node", *NODES, "--type=merge", "-p", json.dumps(change))


class AiLab:
    def __init__(self, slurm, kubernetes):
        self.slurm, self.kubernetes = slurm, kubernetes

    def reset(self):
        slurm = self.slurm
        for left in STATE.iterdir():
            shutil.rmtree(left)
        (slurm.folder / "topology.conf").write_text(TOPOLOGY)
        for number in range(4):
            (slurm.folder / f"nvidia{number}").touch()
        (slurm.folder / "gres.conf").write_text(f"Name=gpu File={slurm.folder}/nvidia[0-3]\n")
        slurm.configure(
            "TopologyPlugin=topology/tree\nGresTypes=gpu",
            partitions={"train": "n[1-8]"},
            node_settings="Gres=gpu:4",
        )
        self.kubernetes.reset()

    def declare(self, site, infer=None, train=None, **policy):
        """Write the site's files. `infer` and `train` are further keys of those two groups."""
        site.inventory(INVENTORY)
        groups = {
            "train": {"driver": "slurm", "controller": "head", "move_time": "0s"} | (train or {}),
            "infer": self.kubernetes.group("infer", **infer or {}),
        }
        usual = {
            "version": 1,
            "nodes": "gpu",
            "groups": groups,
            "pools": {"main": {"share": "100%", "algorithm": "deadline"}},
            "guards": {"min_stay": 0, "in_flight": "100%"},
        }
        site.policy(usual | policy)

    def train(self, nodes, *options):
        """Submit a job for so many whole nodes. It runs until `slurm.finish`."""
        return self.slurm.submit("-p", "train", f"-N{nodes}", "--exclusive", *options)


@pytest.fixture(scope="session")
def kubelets(ssh):
    """The cluster as the last test left it."""
    return Kubelets(ssh)


@pytest.fixture
def ai_lab(slurm_of, kubelets):
    lab = AiLab(slurm_of(VERSIONS[0]), kubelets)
    lab.reset()
    return lab
