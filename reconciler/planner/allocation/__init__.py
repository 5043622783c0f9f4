"""Finding nodes for the work that an algorithm picks. It says who is next, and never which node."""
