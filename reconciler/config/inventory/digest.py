"""A fingerprint that changes when an inventory's meaning to us does."""

from hashlib import sha256

from reconciler.config.inventory.hosts import HOST_FIELDS, SSH_ARGS
from reconciler.config.inventory.schema import OWN_VARIABLES
from reconciler.config.inventory.scopes import Scopes, is_template
from reconciler.config.inventory.values import Variable
from reconciler.model.errors import InputError

# Templates for who logs in, and with what, count as written: their results differ between the
# person who plans and the runner that applies.
_RESOLVED = {*OWN_VARIABLES, *HOST_FIELDS["address"][0], *HOST_FIELDS["port"][0]}
_READ = sorted({*_RESOLVED, *SSH_ARGS, *(n for names, _ in HOST_FIELDS.values() for n in names)})


def digest(scopes: Scopes) -> str:
    """The order of lines, the names of files and variables that we don't read don't count."""
    lines = [
        repr((name, sorted(group.hosts), sorted(child.name for child in group.children)))
        for name, group in sorted(scopes.tree.groups.items())
    ]
    for host in sorted(scopes.tree.hosts):
        variables = scopes.of(host)
        read = [(n, _meaning(scopes, host, n, variables[n])) for n in _READ if n in variables]
        lines.append(repr((host, read)))
    return sha256("\n".join(lines).encode()).hexdigest()


def _meaning(scopes: Scopes, host: str, name: str, variable: Variable) -> object:
    spelling = variable.spelling
    if name in _RESOLVED and is_template(spelling):
        try:
            return scopes.resolve(host, name, variable)
        except InputError:
            pass  # the host may never be used
    return spelling
