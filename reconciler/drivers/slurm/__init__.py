"""Slurm partitions, read and changed with `scontrol` and `squeue` on a controller."""
