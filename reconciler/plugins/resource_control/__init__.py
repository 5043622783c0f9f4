"""ResourceControl plugins, written for Intel's Control System."""
