"""One driver for each kind of group: batches of nodes in, typed results out."""
