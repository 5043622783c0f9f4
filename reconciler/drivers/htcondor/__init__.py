"""An HTCondor pool, reached by running its tools on one host."""
