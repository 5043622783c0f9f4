"""Why a command has no exit code, in the same words on every transport.

No cause names its host, so that a thousand hosts with one problem are reported in one line.
"""

from reconciler.remote.commands import Fault


class FaultError(Exception):
    def __init__(self, fault: Fault, cause: str) -> None:
        super().__init__(cause)
        self.fault: Fault = fault
        self.cause = cause


class LoginError(FaultError):
    def __init__(self, user: str, remedy: str = "") -> None:
        remedy = remedy or "check ansible_user, the key and the account's authorized_keys"
        super().__init__("unreachable", f'SSH login as "{user}" was refused: {remedy}')


class ConnectError(FaultError):
    def __init__(self, why: str) -> None:
        super().__init__("unreachable", f"can't connect: {why}")
        self.why = why


def cannot_connect(why: str) -> FaultError:
    return ConnectError(why)


def is_silence(why: str) -> bool:
    """Nothing answered, as opposed to something that refused."""
    return "timed out" in why or "No route" in why


def connection_lost() -> FaultError:
    return FaultError("lost", "the connection was lost")


def unknown_host_key() -> FaultError:
    return FaultError(
        "untrusted",
        "the host key is not in known_hosts, and unknown keys are refused whatever "
        "StrictHostKeyChecking says. Check its fingerprint, then add it: "
        "ssh-keyscan [-p PORT] HOST >> ~/.ssh/known_hosts",
    )


def changed_host_key() -> FaultError:
    return FaultError(
        "untrusted",
        "the host key does not match known_hosts: the host was reinstalled, or someone is "
        "intercepting the connection. If the new key is right, remove the old one with "
        "ssh-keygen -R HOST and add the new one",
    )


def revoked_host_key() -> FaultError:
    return FaultError("untrusted", "the host key is marked as revoked. Give the host a new key")


def needs_openssh(what: str, fault: Fault = "unreachable") -> FaultError:
    return FaultError(
        fault, f"{what} needs OpenSSH: use --transport openssh, or set ansible_connection=ssh"
    )


def via_bastion(error: FaultError) -> FaultError:
    return FaultError(error.fault, f"at the bastion, {error.cause}")
