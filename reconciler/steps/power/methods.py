"""Reading a node's power and switching it on, from the host that can reach its BMC."""

import json
import os
from base64 import b64decode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from shlex import join, quote
from urllib.parse import urlsplit

from reconciler.model.errors import FailedError
from reconciler.model.fleet import Fleet
from reconciler.model.power import Power
from reconciler.remote.commands import Command, Remote, Result, gist, redact

_AT_ONCE = 64
_REQUEST_S = 10
_COMMAND_S = 60

# Every account can read a process's arguments, so the login comes on standard input.
_OPENING = """\
IFS= read -r rc_user; IFS= read -r rc_password; IFS= read -r rc_curl
rc_dir=$(mktemp -d) || exit
trap 'rm -rf "$rc_dir"' EXIT
"""
_ONE = """( ( {script}
) >"$rc_dir/{at}" 2>"$rc_dir/{at}.error" </dev/null; echo $? >"$rc_dir/{at}.code" ) &"""
_CLOSING = """\
for at in {places}; do
  read -r code <"$rc_dir/$at.code"
  [ "$code" = 0 ] || cat "$rc_dir/$at.error" >>"$rc_dir/$at"
  echo "$code $(head -c 262144 "$rc_dir/$at" | base64 | tr -d '\\n')"
done
"""
_MAGIC_PACKET = (
    "import socket, sys; s = socket.socket(type=socket.SOCK_DGRAM); "
    "s.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1); "
    "s.sendto(bytes.fromhex('ff' * 6 + sys.argv[1].replace(':', '') * 16), (sys.argv[2], 9))"
)


class HostError(FailedError):
    """The fault is that of the host that reaches the BMCs, and no node's."""


class Method:
    """Each call takes one round trip for a whole batch."""

    program = "sh"
    needs_login = False
    reads_power = True

    def __init__(
        self, power: Power, host: str, fleet: Fleet, remote: Remote, goes_on: Callable[[], bool]
    ) -> None:
        self.power, self.fleet = power, fleet
        self.sent: dict[str, Result] = {}
        """For the journal."""
        self._host, self._remote, self._goes_on = host, remote, goes_on
        self._user, _, self._password = os.environ.get(power.credentials_env, "").partition(":")

    def lacks(self) -> str:
        login = self._user + self._password
        if not login.isprintable() or (self.needs_login and not (self._user and self._password)):
            return f"power: {self.power.credentials_env} must hold the BMCs' USER:PASSWORD"
        return ""

    def faults(self, nodes: Sequence[str]) -> dict[str, str]:
        if self.lacks() or not (self.reads_power and self._host):
            return {}
        try:
            return {node: why for node, why in self.read(nodes).items() if isinstance(why, str)}
        except HostError as error:
            return dict.fromkeys(nodes, str(error))

    def read(self, nodes: Sequence[str]) -> dict[str, bool | str]:
        """Whether each has power, or why that is unknown."""
        answers = self._run({node: self.status_script(node) for node in nodes})
        return {
            node: self.parse(node, answer.text) if answer.ok else self._complaint(answer)
            for node, answer in answers.items()
        }

    def send(self, scripts: Mapping[str, str], label: str) -> dict[str, str]:
        """Gives the errors."""
        answers = self._run(scripts, writes=True)
        for node, answer in answers.items():
            self.sent[node] = Result(replace(answer.command, label=label), answer.code)
        return {node: self._complaint(answer) for node, answer in answers.items() if not answer.ok}

    def status_script(self, node: str) -> str:
        return self.own_script(node, self.power.status)

    def on_script(self, node: str) -> str:
        return self.own_script(node, self.power.on)

    def own_script(self, node: str, text: str) -> str:
        known = {"NODE": node, "BMC": self.fleet[node].bmc, "MAC": self.fleet[node].mac}
        told = " ".join(f"RECONCILE_{key}={quote(value or '')}" for key, value in known.items())
        login = "RECONCILE_BMC_USER=$rc_user RECONCILE_BMC_PASSWORD=$rc_password"
        return f"{told} {login} timeout {_COMMAND_S} sh -c {quote(text)}"

    def parse(self, node: str, text: str) -> bool | str:
        word = "".join(text.lower().split()[-1:])
        if word in ("on", "off"):
            return word == "on"
        return f"it said neither on nor off: {self._quoted(text)}"

    def _run(self, scripts: Mapping[str, str], *, writes: bool = False) -> dict[str, Result]:
        nodes, answers = list(scripts), {}
        escaped = f"{self._user}:{self._password}".replace("\\", "\\\\").replace('"', '\\"')
        login = f'{self._user}\n{self._password}\nuser = "{escaped}"\n'.encode()
        needs = f"command -v {self.program} >/dev/null || {{ echo no {self.program}; exit 127; }}"
        for start in range(0, len(nodes), _AT_ONCE):
            some = nodes[start : start + _AT_ONCE]
            each = (_ONE.format(script=scripts[node], at=at) for at, node in enumerate(some))
            closing = _CLOSING.format(places=" ".join(map(str, range(len(some)))))
            script = "\n".join([needs, _OPENING, *each, "wait", closing])
            command = Command(self._host, script, login, writes, _COMMAND_S + 15, label="power")
            [result] = self._remote.run([command], self._goes_on)
            lines = result.text.splitlines()
            if not result.ok or len(lines) != len(some):
                raise HostError(f"{self._host} can't reach the BMCs: {result.complaint}")
            for node, line in zip(some, lines, strict=True):
                code, _, said = line.partition(" ")
                alone = Command(self._host, scripts[node], writes=writes)
                answers[node] = Result(alone, int(code), b64decode(said))
        return answers

    def _complaint(self, answer: Result) -> str:
        if self.needs_login or not self._password:
            return self._quoted(f"exit {answer.code}: {answer.text}")
        # The site's own command could print the password in any encoding.
        return f"exit {answer.code} (its output may hold the password)"

    def _quoted(self, text: str) -> str:
        return gist(redact(text, [self._password]))


class Ipmi(Method):
    program = "ipmitool"
    needs_login = True

    def status_script(self, node: str) -> str:
        return self._chassis(node, "status")

    def on_script(self, node: str) -> str:
        return self._chassis(node, "on")

    def _chassis(self, node: str, verb: str) -> str:
        bmc, suite = urlsplit(f"//{self.fleet[node].bmc}"), self.power.cipher_suite
        options = ["-I", "lanplus", "-H", bmc.hostname or "", "-p", str(bmc.port or 623)]
        options += ["-N", "1", "-R", "2", *(() if suite is None else ("-C", str(suite)))]
        tool = f'timeout {_COMMAND_S} ipmitool {join(options)} -U "$rc_user" -E'
        return f"IPMI_PASSWORD=$rc_password {tool} chassis power {verb}"


class Redfish(Method):
    program = "curl"
    needs_login = True

    def __init__(
        self, power: Power, host: str, fleet: Fleet, remote: Remote, goes_on: Callable[[], bool]
    ) -> None:
        super().__init__(power, host, fleet, remote, goes_on)
        self._systems: dict[str, str] = {}
        self._resets: dict[str, str] = {}

    def read(self, nodes: Sequence[str]) -> dict[str, bool | str]:
        """A BMC that is given with no path is first asked for its one system."""
        known = set(self._systems)
        found = super().read(nodes)
        return found | super().read([n for n in nodes if n in self._systems and n not in known])

    def status_script(self, node: str) -> str:
        given = urlsplit(f"//{self.fleet[node].bmc}").path
        return self._curl(node, self._systems.get(node) or given or "/redfish/v1/Systems")

    def on_script(self, node: str) -> str:
        body = ("-H", "Content-Type: application/json", "-d", '{"ResetType": "On"}')
        return self._curl(node, self._resets[node], *body)

    def parse(self, node: str, text: str) -> bool | str:
        try:
            resource = json.loads(text)
            if "Members" not in resource:
                self._resets[node] = _path(resource["Actions"]["#ComputerSystem.Reset"]["target"])
                return {"On": True, "PoweringOn": True, "PoweringOff": True, "Off": False}[
                    resource["PowerState"]
                ]
            if len(systems := [_path(each["@odata.id"]) for each in resource["Members"]]) == 1:
                self._systems[node] = systems[0]
            return f"it lists {len(systems)} systems: end reconcile_bmc with the path of this one"
        except (LookupError, TypeError, ValueError):
            return f"it gave no system with a power state and a reset: {self._quoted(text)}"

    def _curl(self, node: str, path: str, *more: str) -> str:
        power, bmc = self.power, urlsplit(f"//{self.fleet[node].bmc}")
        trust = ["--cacert", power.ca_file] if power.ca_file else [] if power.verify_tls else ["-k"]
        options = ["-gfsS", "-m", str(_REQUEST_S), *trust, *more, f"https://{bmc.netloc}{path}"]
        return f"printf '%s\\n' \"$rc_curl\" | curl -q -K - {join(options)}"


def _path(link: object) -> str:
    """Anything else, put after the BMC's name, could take the password to another host."""
    if not (isinstance(link, str) and link.startswith("/") and link.isprintable()):
        raise ValueError(link)
    return link


class WakeOnLan(Method):
    program = "python3"
    reads_power = False

    def on_script(self, node: str) -> str:
        mac = self.fleet[node].mac or ""
        return join(["python3", "-c", _MAGIC_PACKET, mac, self.power.broadcast])


METHODS: dict[str, type[Method]] = {
    "redfish": Redfish,
    "ipmi": Ipmi,
    "wake_on_lan": WakeOnLan,
    "commands": Method,
}
