"""Service groups whose hosts have a POSIX shell."""

import re
import shlex
from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import cache
from hashlib import sha256
from math import ceil
from typing import ClassVar

from reconciler.drivers.languages import POSIX
from reconciler.drivers.services.driver import ServiceDriver
from reconciler.drivers.services.orders import LINGER_S, STEPS, WATCH_S, File, Order, with_requoted
from reconciler.drivers.services.reports import Report
from reconciler.drivers.services.source import script
from reconciler.model.finding import Finding
from reconciler.remote.commands import Command, Result

_FUNCTION = re.compile(r"^(rc_\w+)\(\) \{\n.*?^\}\n", re.MULTILINE | re.DOTALL)


class PosixDriver(ServiceDriver):
    language = POSIX
    platform: ClassVar[str]
    """The script that defines how this kind of service is read, started and stopped."""

    def settings(self) -> Mapping[str, object]:
        """The variables of the platform's script."""
        return {}

    def host_of(self, node: str) -> str:
        return node

    def command(self, order: Order) -> Command:
        # Not the rendered hook: the digest is journalled, and could confirm a guessed secret.
        check = self._templates.get("check")
        membership = repr((order.node, check and check.text, self.subject))
        settings = {
            "identity": sha256(membership.encode()).hexdigest()[:16],
            **self.settings(),
            **{f"{name}_hook": hook for name, hook in order.hooks.items()},
            "marker": self.hooks.opt_out_file,
            "force": order.force,
            "own_drain": order.own_drain and "drained" in order.hooks,
            "timeout": ceil(self.hooks.timeout_s),
            "watch": WATCH_S,
            "linger": LINGER_S,
        }
        lines = [f"rc_{key}={shlex.quote(str(value))}" for key, value in settings.items() if value]
        calls = ["rc_measure"] if order.measure else []
        calls.append("rc_end" if order.action == "measure" else f"rc_{order.action}")
        lines += [*calls[:-1], shlex.join([calls[-1], *self.hooks.files])]
        return Command(
            self.host_of(order.node),
            _functions(self.platform, *calls) + "\n".join(lines),
            stdin=b"".join(map(_encode, order.files)),
            writes=order.action in STEPS,
            timeout_s=self.time_allowed(order.action),
            label=f"{order.action} {self.group.name}",
            secrets=with_requoted(order.secrets),
            private=order.private,
        )

    def parse(self, result: Result) -> Report:
        records = (record.partition("=") for record in result.text.split("\0"))
        report = {key: value for key, _, value in records}
        return report if "end" in report else {"unknown": result.complaint}

    def advise(self, report: Report) -> Iterator[Finding]:
        for index, (path, template) in enumerate(self.hooks.files.items()):
            if f"public.{index}" in report and "vars" in template.text:
                message = f"{path} takes values from node.vars, and everyone can read it"
                remedy = "If any is secret, chmod the file: its mode is kept."
                yield Finding("warning", self.group.name, message, remedy)


def _encode(file: File) -> bytes:
    mode = b"600" if file.secrets else b"644"
    return b" ".join([mode, file.digest.encode(), b64encode(file.content)]) + b"\n"


@cache
def _functions(platform: str, *calls: str) -> str:
    """The shell functions that `calls` need, and no others: each node's script carries them."""
    source = script(__package__, "service.sh") + script(__package__, "host.sh") + platform
    defined = {found[1]: found[0] for found in _FUNCTION.finditer(source)}
    needed = list(calls)
    for name in needed:
        used = dict.fromkeys(re.findall(r"rc_\w+", defined[name]))
        needed += [other for other in used if other in defined and other not in needed]
    return "".join(defined[name] for name in needed)
