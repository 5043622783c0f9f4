"""Placing a network of virtual machines on hosts."""
