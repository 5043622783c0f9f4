"""The systemd driver: a node is a member while a unit runs on it and is enabled."""
