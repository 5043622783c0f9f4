"""A real Kubernetes control plane, with kubectl behind sshd as the host `kube`.

There is no kubelet, so the fixture `kubernetes` plays its part. Each test starts with no pods, and
with Ready nodes n1 to n8 that are in no pool and under the product's cordon, as if they worked
elsewhere. On `kube`, kubectl has only the role that the driver's manual gives.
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


class Kubernetes:
    def __init__(self, ssh):
        self.folder = scratch("kubernetes")
        self._start_api()
        client = {"kubeconfig": self.admin, "leader_elect": "false", "secure_port": 0}
        self._daemon("kube-scheduler", **client)
        self._daemon("kube-controller-manager", controllers="disruption", **client)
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

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def create(self, *objects, manager="kubectl-create"):
        documents = "\n".join(map(json.dumps, objects))
        flags = ("--validate=false", f"--field-manager={manager}")
        self.kubectl("create", *flags, "-f", "-", input=documents)

    def register(self, *names, **capacity):
        """More nodes, like the first eight."""
        mark = {"reconcile/cordoned": "true"}
        capacity = {"cpu": "8", "memory": "16000Mi", "pods": "110"} | capacity
        nodes = (
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {
                    "name": name,
                    "labels": {"kubernetes.io/hostname": name},
                    "annotations": mark,
                },
                "spec": {"unschedulable": True},
                "status": {"capacity": capacity, "conditions": READY},
            }
            for name in names
        )
        self.create(*nodes, manager="reconcile")

    def join(self, value, *nodes):
        """Put nodes in service in a pool, as an administrator would."""
        metadata = {"labels": {LABEL: value}, "annotations": None}
        change = {"metadata": metadata, "spec": {"unschedulable": None}}
        self.kubectl("patch", "node", *nodes, "--type=merge", "-p", json.dumps(change))

    def members(self, value):
        """The pool's uncordoned nodes."""
        nodes = self.get("nodes", "-l", f"{LABEL}={value}")["items"]
        return [node["metadata"]["name"] for node in nodes if not node["spec"].get("unschedulable")]

    def cordoned(self, node):
        return self.get("node", node)["spec"].get("unschedulable", False)

    def set_status(self, kind, name, **status):
        change = json.dumps({"status": status})
        self.kubectl("patch", kind, name, "--subresource=status", "--type=merge", "-p", change)

    def submit(self, name, value=None, *, cpu="1", owner="Job", metadata=None, **spec):
        """Create a pod for the pool `value`, and wait for the scheduler's verdict."""
        container = {"name": "main", "image": "none", "resources": {"requests": {"cpu": cpu}}}
        parent = {"apiVersion": "v1", "kind": owner, "name": name, "uid": name, "controller": True}
        about = {"name": name, "ownerReferences": [parent] if owner else []} | (metadata or {})
        spec = {"containers": [container], "nodeSelector": {LABEL: value} if value else {}} | spec
        self.create({"apiVersion": "v1", "kind": "Pod", "metadata": about, "spec": spec})
        if "nodeName" not in spec:
            until(lambda: self.get("pod", name)["status"].get("conditions"))

    def occupy(self, node, name, **settings):
        """Start a pod on `node`."""
        self.submit(name, nodeName=node, **settings)
        self.set_status("pod", name, phase="Running", conditions=READY)

    def node_of(self, pod):
        return self.get("pod", pod)["spec"].get("nodeName")

    def evicted(self, pod):
        return "deletionTimestamp" in self.get("pod", pod)["metadata"]

    def finish(self, pod):
        self.set_status("pod", pod, phase="Succeeded")

    def reset(self):
        for kind in (
            "api/v1/namespaces/default/pods",
            "apis/policy/v1/namespaces/default/poddisruptionbudgets",
            "api/v1/nodes",
        ):
            self.kubectl("delete", "--raw", f"/{kind}?gracePeriodSeconds=0")
        self.register(*NODES)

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
