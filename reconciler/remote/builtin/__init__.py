"""The default transport: SSH inside this process, on paramiko."""
