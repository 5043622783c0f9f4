"""Inventory and policy files become the model, with file and line in every error."""
