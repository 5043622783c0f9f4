"""Which nodes, and how work packs onto them."""
