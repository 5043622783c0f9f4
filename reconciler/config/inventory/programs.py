"""Running an inventory script, or Ansible for what only it can read."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from shutil import which
from signal import SIGKILL
from tempfile import TemporaryDirectory, TemporaryFile
from threading import Timer
from typing import Any

from reconciler.config.inventory.data import parse_json
from reconciler.config.inventory.files import LIMIT_MIB
from reconciler.documents.text import MIB, decode
from reconciler.model.errors import InputError, Mistake

TIMEOUT_S = 300
_MAX_OUTPUT = LIMIT_MIB * MIB

# Ansible would otherwise skip a broken source and exit 0.
_STRICT = {"ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "1", "ANSIBLE_NOCOLOR": "1"}
_CAUSES = {
    b"decryption failed": "The vault's password is wrong.",
    b"no vault secrets": "It has no vault password. Set ANSIBLE_VAULT_PASSWORD_FILE.",
    b"vault password file": "The vault's password file can't be used.",
}


def ask_script(script: Path, *arguments: str) -> Any:
    output = _run([str(script.absolute()), *arguments], str(script))
    return parse_json(output, f"{script} {arguments[0]}", [])


def ask_ansible(paths: Sequence[Path], source: str, need: str) -> Any:
    """What `ansible-inventory --list` makes of these sources. `need` says why we ask."""
    program = _ansible("ansible-inventory", source, need)
    sources = [f"--inventory={path.absolute()}" for path in paths]
    # From 2.22, what it displays has $REDACTED$ for each decrypted value. Its output file doesn't.
    listing = ["--list", "--output", "/dev/stdout"]
    # Left alone, it would also read a playbook's group_vars from the current folder.
    with TemporaryDirectory() as empty:
        output = _run([program, *sources, *listing, "--playbook-dir", empty], source)
    return parse_json(output, source, [])


def decrypt_files(files: Sequence[Path]) -> list[dict[str, Any]]:
    """The variables in each encrypted file, in one call: each poses as one host's host_vars."""
    names = [f"file{number}" for number in range(len(files))]
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "hosts").write_text("\n".join(names))
        (folder / "host_vars").mkdir()
        for name, file in zip(names, files, strict=True):
            (folder / "host_vars" / name).symlink_to(file.absolute())
        listing = ask_ansible([folder / "hosts"], str(files[0]), "an encrypted file")
    return [listing["_meta"]["hostvars"].get(name, {}) for name in names]


def decrypt_value(ciphertext: str, source: str) -> str:
    # ansible-inventory prints a !vault value still encrypted.
    program = _ansible("ansible-vault", source, "a vault value")
    return _run([program, "decrypt", "--output", "-"], source, ciphertext.encode())


def _ansible(name: str, source: str, need: str) -> str:
    if program := which(name) or which(name, path=Path(sys.executable).parent):
        return program
    message = (
        f"{need} needs Ansible's own commands (ansible-inventory, ansible-vault), "
        "which are not installed. Install ansible-core."
    )
    raise InputError(Mistake(source, None, message))


def _run(command: list[str], source: str, stdin: bytes = b"") -> str:
    name = Path(command[0]).name
    try:
        code, output, complaint = _capture(command, stdin)
    except OSError as error:
        raise InputError(Mistake(source, None, f"can't run {name}: {error.strerror}.")) from None
    if len(output) > _MAX_OUTPUT:
        raise InputError(Mistake(source, None, f"{name} printed more than {LIMIT_MIB} MiB."))
    if code:
        ending = f"took over {TIMEOUT_S} s" if code == -SIGKILL else f"failed with exit {code}"
        raise InputError(Mistake(source, None, f"{name} {ending}. {_cause(complaint)}"))
    return decode(output, source)


def _capture(command: list[str], stdin: bytes) -> tuple[int, bytes, bytes]:
    with TemporaryFile() as given, TemporaryFile() as complaints:
        given.write(stdin)
        given.seek(0)
        # A session of its own has no terminal, so nothing can prompt for a password.
        with subprocess.Popen(
            command,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env=os.environ | _STRICT,
            start_new_session=True,
        ) as process:
            assert process.stdout
            timer = Timer(TIMEOUT_S, _kill, [process.pid])
            timer.start()
            try:
                output = process.stdout.read(_MAX_OUTPUT + 1)
                if len(output) <= _MAX_OUTPUT:
                    process.wait()
            finally:
                timer.cancel()
                if process.returncode is None:
                    _kill(process.pid)
        complaints.seek(0)
        return process.returncode, output, complaints.read(1 << 16)


def _kill(session: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(session, SIGKILL)


def _cause(complaint: bytes) -> str:
    """Never the program's own words, which may quote a token or a line of a vault."""
    known = (cause for words, cause in _CAUSES.items() if words in complaint.lower())
    return next(known, "Run it yourself to see why: what it printed may hold secrets.")
