from tests.support.services import static_policy

INVENTORY = """
    head
    kube
    [linux]
    n[1:4] ansible_become=true
    [compute]
    w1
    [compute:children]
    linux
"""


def test_one_apply_converges_slurm_systemd_windows_and_kubernetes(
    site, slurm, systemd, windows, kubernetes
):
    site.inventory(INVENTORY)
    groups = {
        "batch": {"driver": "slurm", "controller": "head", "partition": "a", "nodes": "linux"},
        "render": systemd.group(nodes="linux"),
        "pods": kubernetes.group("pods", nodes="linux"),
        "desks": windows.group(nodes="w1"),
    }
    policy = static_policy(groups, {"batch": 2, "render": 1, "pods": 1, "desks": 1})
    site.policy(policy | {"guards": {}})

    assert len(site.apply()["moves"]) == 3
    (worker,), (kubelet,) = systemd.members(), kubernetes.members("pods")
    assert slurm.members("a") == list(systemd)
    assert slurm.fences() == {worker: "at-render", kubelet: "at-pods"}
    assert [node for node in systemd if not kubernetes.fenced(node)] == [kubelet]
    assert windows.state("render") == "Running Automatic"

    again = site.apply()
    assert (again["status"], again["moves"]) == ("converged", [])
    assert systemd[worker].events() == windows.events() == ["render started"]
