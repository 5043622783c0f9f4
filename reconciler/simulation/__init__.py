"""A simulated cluster behind the driver interface, and trace replay."""
