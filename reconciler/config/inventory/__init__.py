"""Ansible inventories, read as Ansible reads them and without importing it."""

from reconciler.config.inventory.inventory import Inventory, load_inventory

__all__ = ["Inventory", "load_inventory"]
