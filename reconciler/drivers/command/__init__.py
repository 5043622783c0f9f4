"""The command driver: a site's own commands say who is a member, and add and remove nodes."""
