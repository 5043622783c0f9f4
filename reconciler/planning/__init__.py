"""Moves, their reasons and their guards. Pure: no I/O, no clock, no unseeded randomness."""
