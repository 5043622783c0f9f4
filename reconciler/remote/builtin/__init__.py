"""The default transport: SSH inside this process, on pyinfra and paramiko."""

from importlib import import_module

from reconciler.remote.builtin.postponed import postponed

# Half the time that the two take to import goes to libraries for what we never ask of them:
# paramiko's ssh_config reader, and the templates and checks of pyinfra's deploy files.
with postponed(
    "invoke",
    "jinja2",
    "typeguard",
    "packaging.markers",
    "packaging.requirements",
    "packaging.specifiers",
    "packaging.version",
):
    import_module("pyinfra.connectors.ssh")
