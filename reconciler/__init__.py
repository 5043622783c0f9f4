"""Keeps a compute cluster's pools matching a policy in git."""

__version__ = "0.1.0"
