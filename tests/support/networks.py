"""Networks of virtual machines, and hosts for them."""

from reconciler.allocator.network import Machine, Network
from reconciler.model.fleet import Node

# In V-NetLab's dialect: remarks, a leading vertex number, and each edge counted twice.
LAB = """\
#- 1 web 40 900 30 /*Format: nodeId nodeName memory TotalCPU CPUperSecond */
#- 2 mail 40 900 30
#- 3 db 50 700 40
#- 4 dns 10 100 10
#- 5 spam 30 800 50
5 6 111 /*number_of_nodes number_of_edges flags*/
1 30 3 90 2 1 /*nodeId nodeWeight Connected_nodeId edgeWeight*/
2 30 5 70 1 1
3 40 1 90
4 10
5 50 2 70
"""
HOSTS = "h[1:3] reconcile_cpus=100 reconcile_memory=100\n"


def network(sizes, edges=()):
    links = [{} for _ in sizes]
    for one, other, weight in edges:
        if one != other:
            links[one][other] = links[other][one] = weight
    return Network([Machine(f"v{n}", cpu, memory) for n, (cpu, memory) in enumerate(sizes)], links)


def hosts(*sizes):
    return [Node(f"h{n}", cpus=cpu, memory_mib=memory) for n, (cpu, memory) in enumerate(sizes)]
