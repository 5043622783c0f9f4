"""How many nodes each group should have."""
