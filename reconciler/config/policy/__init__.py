"""A policy's file, checked against its schema and the inventory."""

from reconciler.config.policy.load import load_policy

__all__ = ["load_policy"]
