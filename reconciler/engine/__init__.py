"""Observing a cluster and applying a plan to it, under a lock and with a journal."""
