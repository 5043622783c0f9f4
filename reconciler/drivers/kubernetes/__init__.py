"""Kubernetes node pools, through kubectl. A member is a node with its group's label."""
