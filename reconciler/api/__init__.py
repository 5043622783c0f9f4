"""What programs and the command line both call. `reconciler` exports its public names."""
