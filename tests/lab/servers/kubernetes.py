"""A real Kubernetes control plane, with kubectl behind sshd as the host `kube`.

There is no kubelet, so the fixture `kubernetes` plays its part. Each test starts with no pods, and
with Ready nodes n1 to n8 that are in no pool.
On `kube`, kubectl has only the role that the driver's manual gives.
"""

import json
import re
import secrets
import subprocess

import pytest

from tests.lab.base import CACHE, scratch, sh, until
from tests.support.kubernetes import LABEL, NODES
from tests.support.site import ROOT

PORT = 16443
BIN = CACHE / "kubernetes" / "bin"
MANUAL = ROOT / "docs" / "drivers" / "kubernetes.md"
READY = [{"type": "Ready", "status": "True"}]
DRA = "resource.k8s.io/v1"
APIS = {"ReplicaSet": "apps/v1", "DaemonSet": "apps/v1", "Job": "batch/v1"}


def _pod(name, value, *, cpu="1", limits=None, owner="ReplicaSet", metadata=None, **spec):
    """Its owner doesn't exist, so nothing replaces it."""
    asked = {"requests": {"cpu": cpu}, "limits": limits}
    parent = {"kind": owner, "name": name, "uid": name, "controller": True}
    owners = [parent | {"apiVersion": APIS.get(owner, "example.com/v1")}] if owner else []
    usual = {
        "containers": [{"name": "main", "image": "none", "resources": asked}],
        "nodeSelector": {LABEL: value} if value else {},
        "restartPolicy": "Never",
    }
    about = {"name": name, "ownerReferences": owners} | (metadata or {})
    return {"apiVersion": "v1", "kind": "Pod", "metadata": about, "spec": usual | spec}


class Kubernetes:
    CONTROLLERS = "disruption,job,replicaset"

    def __init__(self, ssh):
        self.folder = scratch("kubernetes")
        self._used = set()
        self._start_api()
        client = {"kubeconfig": self.admin, "leader_elect": "false", "secure_port": 0}
        self._daemon("kube-scheduler", **client)
        self._daemon("kube-controller-manager", controllers=self.CONTROLLERS, **client)
        blocks = re.findall(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        self.kubectl("create", "-f", "-", input=next(b for b in blocks if "ClusterRole" in b))
        self.env = {"PATH": f"{BIN}:/usr/bin:/bin", "KUBECONFIG": str(self.account("reconcile"))}
        self.env["KUBECACHEDIR"] = str(self.folder / "cache")
        self.sshd = ssh.serve("kube", env=self.env)

    def group(self, value, **settings):
        """A group of a policy."""
        return {"driver": "kubernetes", "host": "kube", "label": f"{LABEL}={value}"} | settings

    def kubectl(self, *arguments, **settings):
        """As an administrator."""
        flags = ("--kubeconfig", self.admin, "--cache-dir", self.folder / "cache")
        return sh(BIN / "kubectl", *flags, *arguments, **settings)

    def account(self, name):
        """The kubeconfig of a service account in kube-system."""
        token = self.kubectl("create", "token", name, "-n", "kube-system", "--duration=24h")
        return self.write_kubeconfig(name, token.strip())

    def account_with(self, name, *grants):
        """A new account. Each grant is verbs and resources, such as `list,patch nodes`."""
        self.kubectl("create", "serviceaccount", name, "-n", "kube-system")
        for number, (verbs, kinds) in enumerate(map(str.split, grants)):
            role = f"{name}-{number}"
            self.kubectl("create", "clusterrole", role, f"--verb={verbs}", f"--resource={kinds}")
            binding = (f"--clusterrole={role}", f"--serviceaccount=kube-system:{name}")
            self.kubectl("create", "clusterrolebinding", role, *binding)
        return str(self.account(name))

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def create(self, *objects, manager="kubectl-create"):
        documents = "\n".join(map(json.dumps, objects))
        flags = ("--validate=false", f"--field-manager={manager}")
        self.kubectl("create", *flags, "-f", "-", input=documents)

    def register(self, *names, **capacity):
        """More nodes, like the first eight."""
        capacity = {"cpu": "8", "memory": "16000Mi", "pods": "110"} | capacity
        nodes = (
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
                "status": {"capacity": capacity, "conditions": READY},
            }
            for name in names
        )
        self.create(*nodes, manager="kubelet")

    def join(self, value, *nodes):
        """Put nodes in service in a pool, as an administrator would."""
        change = {"metadata": {"labels": {LABEL: value}}, "spec": {"taints": None}}
        self.kubectl("patch", "node", *nodes, "--type=merge", "-p", json.dumps(change))

    def cordon_as_released(self, *nodes):
        """As release 0.1 did."""
        mark = {"annotations": {"reconcile/cordoned": "true"}}
        change = json.dumps({"metadata": mark, "spec": {"unschedulable": True}})
        self.kubectl("patch", "node", *nodes, "--field-manager=reconcile", "-p", change)

    def members(self, value):
        """The pool's nodes that take pods."""
        nodes = self.get("nodes", "-l", f"{LABEL}={value}")["items"]
        return [
            node["metadata"]["name"]
            for node in nodes
            if not (node["spec"].get("unschedulable") or node["spec"].get("taints"))
        ]

    def taints(self, node):
        return {t["key"]: t.get("value") for t in self.get("node", node)["spec"].get("taints", ())}

    def fenced(self, node):
        """The value of the product's taint, if it has one."""
        return self.taints(node).get("reconcile/fence")

    def cordoned(self, node):
        return self.get("node", node)["spec"].get("unschedulable", False)

    def set_status(self, kind, name, **status):
        change = json.dumps({"status": status})
        self.kubectl("patch", kind, name, "--subresource=status", "--type=merge", "-p", change)

    def submit(self, name, value=None, **settings):
        """Create a pod for the pool `value`, and wait for the scheduler's verdict."""
        self.create(_pod(name, value, **settings))
        until(lambda: self.get("pod", name)["status"].get("conditions"))

    def occupy(self, node, name, **settings):
        """Start a pod on `node`."""
        target = {"metadata": {"name": name}, "target": {"name": node}}
        binding = {"apiVersion": "v1", "kind": "Binding"} | target
        pod = _pod(name, None, **{"schedulerName": "none"} | settings)
        self.create(*([pod] if "nodeName" in settings else [pod, binding]))
        self.start(name)

    def start(self, *pods):
        for pod in pods:
            self.set_status("pod", pod, phase="Running", conditions=READY)

    def launch(self, kind, name, node, count=1, pod=None, **spec):
        """A real Job or ReplicaSet, whose `count` pods run on `node`. Returns their names."""
        labels = {"app": name}
        template = _pod(name, None, **pod or {})["spec"]
        if node:
            template["nodeSelector"] = {"kubernetes.io/hostname": node}
        if kind == "Job":
            spec |= {"parallelism": count, "completions": count}
        else:
            spec |= {"replicas": count, "selector": {"matchLabels": labels}}
            template["restartPolicy"] = "Always"
        spec["template"] = {"metadata": {"labels": labels}, "spec": template}
        self._used.add(f"apis/{APIS[kind]}/namespaces/default/{kind.lower()}s")
        about = {"apiVersion": APIS[kind], "kind": kind, "metadata": {"name": name}}
        self.create(about | {"spec": spec})
        return self.start_new(name, count)

    def start_new(self, app, count=1):
        """Start a controller's next `count` pods, once the scheduler has placed them."""

        def placed():
            found = ("-l", f"app={app}", "--field-selector=status.phase=Pending,spec.nodeName!=")
            names = [pod["metadata"]["name"] for pod in self.get("pods", *found)["items"]]
            return len(names) == count and names

        names = until(placed)
        self.start(*names)
        return names

    def budget(self, app, rule):
        """A disruption budget for the pods with this label, once its controller has seen it."""
        self.kubectl("create", "pdb", app, f"--selector=app={app}", rule)
        until(lambda: self.get("pdb", app)["status"].get("conditions"))

    def claim(self, name, device_class):
        """Create a DRA claim for one device. Returns the settings of a pod that uses it."""
        request = {"name": "one", "exactly": {"deviceClassName": device_class}}
        self._create_dra("ResourceClaim", name, devices={"requests": [request]})
        return {"resourceClaims": [{"name": name, "resourceClaimName": name}]}

    def offer_device(self, node, device_class):
        """As a DRA driver would."""
        self._create_dra("DeviceClass", device_class)
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        devices = {"driver": "gpu.example.com", "pool": pool, "devices": [{"name": "gpu0"}]}
        self._create_dra("ResourceSlice", node, nodeName=node, **devices)
        self._used |= {f"apis/{DRA}/resourceslices", f"apis/{DRA}/deviceclasses"}

    def _create_dra(self, kind, name, **spec):
        self.create({"apiVersion": DRA, "kind": kind, "metadata": {"name": name}, "spec": spec})

    def terminating(self):
        pods = (pod["metadata"] for pod in self.get("pods")["items"])
        return [pod["name"] for pod in pods if "deletionTimestamp" in pod]

    def node_of(self, pod):
        return self.get("pod", pod)["spec"].get("nodeName")

    def evicted(self, pod):
        return "deletionTimestamp" in self.get("pod", pod)["metadata"]

    def finish(self, pod):
        self.set_status("pod", pod, phase="Succeeded")

    def reset(self):
        for kind in (
            *self._used,
            "api/v1/namespaces/default/pods",
            "apis/policy/v1/namespaces/default/poddisruptionbudgets",
            "api/v1/nodes",
        ):
            self._delete_all(kind)
        if self._used:
            # A controller may replace a pod before it learns that it has been deleted itself.
            until(lambda: self._delete_all("api/v1/namespaces/default/pods") == [])
            self._used.clear()
        self.register(*NODES)

    def _delete_all(self, kind):
        path = f"/{kind}?gracePeriodSeconds=0&propagationPolicy=Background"
        return json.loads(self.kubectl("delete", "--raw", path))["items"] or []

    def _start_api(self):
        key, tokens, token = self.folder / "key", self.folder / "tokens", secrets.token_hex()
        sh("openssl", "genrsa", "-out", key, "2048")
        tokens.write_text(f"{token},admin,1,system:masters\n")
        self.admin = self.write_kubeconfig("admin", token)
        etcd = f"http://127.0.0.1:{PORT + 1}"
        # On the lab's own tmpfs, so that a busy disk can't stall it.
        self._daemon(
            "etcd", data_dir="/run/etcd", listen_client_urls=etcd, advertise_client_urls=etcd
        )
        self._daemon(
            "kube-apiserver",
            etcd_servers=etcd,
            cert_dir=self.folder,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            secure_port=PORT,
            endpoint_reconciler_type="none",
            service_cluster_ip_range="10.78.0.0/24",
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_account_issuer="https://localhost",
            token_auth_file=tokens,
            authorization_mode="RBAC",
            # Both rely on controllers that don't run here.
            disable_admission_plugins="ServiceAccount,TaintNodesByCondition",
        )
        for path in ("/readyz", "/api/v1/namespaces/default"):
            probe = [BIN / "kubectl", "--kubeconfig", self.admin, "get", "--raw", path]
            until(lambda p=probe: not subprocess.run(p, capture_output=True).returncode, 180)

    def _daemon(self, name, **flags):
        arguments = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        with (self.folder / f"{name}.log").open("w") as log:
            subprocess.Popen(
                [BIN / name, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def write_kubeconfig(self, name, token):
        path = self.folder / f"{name}.json"
        authority = str(self.folder / "apiserver.crt")
        cluster = {"server": f"https://127.0.0.1:{PORT}", "certificate-authority": authority}
        config = {
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path.write_text(json.dumps(config))
        return path


@pytest.fixture(scope="session")
def control_plane(ssh):
    """The cluster as the last test left it."""
    return Kubernetes(ssh)


@pytest.fixture
def kubernetes(control_plane):
    control_plane.reset()
    return control_plane
