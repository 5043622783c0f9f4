"""From a policy and a snapshot to a plan. Pure: no I/O, no clock, no unseeded randomness."""
