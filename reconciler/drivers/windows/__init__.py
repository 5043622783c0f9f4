"""The windows driver: a node is a member while a service runs on it and starts automatically."""
