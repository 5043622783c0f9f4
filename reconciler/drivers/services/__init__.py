"""What the systemd, command and windows drivers share: hooks, files and their steps."""
