"""Groups that a plugin runs. `reconciler.plugins` hosts it."""
