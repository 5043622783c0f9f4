"""The host w1: sshd, cmd.exe, PowerShell 7 for Windows and real services, under Wine.

Each test finds the `SERVICES` stopped and Manual. `group(NAME)` is a policy's group for one. A
service notes what happens to it, and to its work, in `events`.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.base import CACHE, scratch, sh, until

SERVICES = ("render", "Bob's $HOME worker")
SHELLS = {"cmd": "cmd.exe /c", "powershell": "powershell.exe -c"}
START_TYPES = {"Automatic": 2, "Manual": 3, "Disabled": 4}
WINE = "/usr/lib/wine/wine64"
WINESERVER = "/usr/lib/wine/wineserver64"


class Windows:
    name = "w1"

    def __init__(self, ssh):
        self._ssh = ssh
        self._folder = scratch("windows")
        prefix = self._mount_prefix()
        self.drive = prefix / "drive_c"
        self.env = {
            "HOME": str(self._folder),
            "TMPDIR": str(self._folder),
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mshtml=;winemenubuilder.exe=;powershell.exe=n",
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            # Each PowerShell lives for a second, and these spare it work that would never pay off.
            "POWERSHELL_DIAGNOSTICS_OPTOUT": "1",
            "DOTNET_EnableDiagnostics": "0",
            "DOTNET_EnableWriteXorExecute": "0",
            "DOTNET_gcConcurrent": "0",
            "DOTNET_TC_CallCounting": "0",
            "DOTNET_TieredPGO": "0",
        }
        for source in Path(__file__).with_suffix(".d").glob("*.c"):
            sh("x86_64-w64-mingw32-gcc", "-O", "-o", self.drive / f"{source.stem}.exe", source)
        self._boot()
        for service in SERVICES:
            self.control("install", service)
        self._login = self._folder / "login"
        self.sshd = ssh.serve(self.name, env=self.env, settings=f"ForceCommand sh {self._login}")

    @staticmethod
    def group(service="render", **settings):
        return {"driver": "windows", "service": service, "stop_is_safe": True, **settings}

    def use_shell(self, shell, before=""):
        """`before` is POSIX shell that runs at each login, with the session's input and output."""
        self._login.write_text(
            f"cd {self.drive}\necho >>logins\n{before}\n"
            f"LOGIN_SHELL='{SHELLS[shell]}' exec {WINE} login.exe\n"
        )

    def round_trips(self):
        return len((self.drive / "logins").read_text())

    def control(self, *arguments):
        return sh(WINE, "worker.exe", *arguments, env=self.env, cwd=self.drive)

    def registry(self, *arguments):
        sh(WINE, "reg", *arguments, "/f", env=self.env)

    def state(self, service):
        """Such as `Running Automatic` or `Stopped Manual`."""
        return self.control("show", service)

    def set_start_type(self, service, start_type):
        self.control("type", service, START_TYPES[start_type])

    def join(self, service):
        """Make it a member, as an administrator would."""
        self.control("start", service)
        self.set_start_type(service, "Automatic")
        until(lambda: self.state(service) == "Running Automatic")

    def stop(self, service):
        until(lambda: not self.state(service).startswith("StartPending"))
        if self.state(service).startswith("Running"):
            self.control("stop", service)
        until(lambda: self.state(service).startswith("Stopped"))

    def flag(self, service, name):
        """The file `job`, `slow-stop` or `broken-serve`, or one of a test's own."""
        return self.drive / "workers" / service / name

    def events(self):
        return (self.drive / "workers/events").read_text().splitlines()

    def reboot(self):
        sh(WINESERVER, "--kill", env=self.env)
        sh(WINESERVER, "--wait", env=self.env)
        self._boot()

    def reset(self):
        self._ssh.register({self.name: "127.1.0.1"}, self.sshd.port)
        self.use_shell("cmd")
        for service in SERVICES:
            self.flag(service, "slow-stop").unlink(missing_ok=True)
            self.stop(service)
            self.set_start_type(service, "Manual")
        shutil.rmtree(self.drive / "workers", ignore_errors=True)
        for service in SERVICES:
            (self.drive / "workers" / service).mkdir(parents=True)
        for record in ("workers/events", "logins"):
            (self.drive / record).write_text("")

    def _boot(self):
        # Wine's own processes would keep the pipes of the first client open for good.
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        for command in ([WINESERVER, "--persistent"], [WINE, "cmd", "/c", "ver"]):
            subprocess.run(command, env=self.env, check=True, **quiet)

    def _mount_prefix(self):
        upper, work, prefix = (self._folder / name for name in ("upper", "work", "prefix"))
        for folder in (upper, work, prefix):
            folder.mkdir()
        layers = f"lowerdir={CACHE}/windows/prefix,upperdir={upper},workdir={work}"
        sh("mount", "-t", "overlay", "overlay", "-o", layers, prefix)
        return prefix


@pytest.fixture(scope="session")
def booted_windows(ssh):
    return Windows(ssh)


@pytest.fixture
def windows(booted_windows):
    booted_windows.reset()
    return booted_windows
