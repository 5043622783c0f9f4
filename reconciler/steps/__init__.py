"""Running the steps of `on_join`, `on_leave`, `health` and `maintenance` on real nodes."""
