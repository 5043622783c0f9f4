"""Finding and hosting other people's algorithms and drivers."""
