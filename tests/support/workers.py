"""Two command groups on this machine, for tests of hooks through the real command."""

from tests.support.services import static_policy

HOOKS = {
    "check": "test -e F.member",
    "add": "touch F.member",
    "remove": "rm F.member",
    "drain": "touch F.paused",
    "undrain": "rm -f F.paused",
    "busy": "test -e F.job",
    "drained": "none",
}


class Workers:
    """The node n1 and the groups x and y. Each fact is a file, such as `x.member`."""

    def __init__(self, site):
        self.site, self.folder = site, site.folder / "facts"
        self.folder.mkdir()
        self.retire(False)

    def retire(self, retired):
        self.define(f"reconcile_retire={retired}")

    def define(self, variables):
        node = f"n1 {variables}"
        self.site.inventory(f"head\n[compute]\n{node}\n[all:vars]\nansible_connection=local")

    def declare(self, home, extra=None, **hooks):
        """Both groups get the `hooks`, and x also the `extra` keys."""
        settings = {
            key: text for key, text in {"driver": "command", **HOOKS, **hooks}.items() if text
        }
        groups = {
            name: {k: text.replace("F.", f"{self.folder}/{name}.") for k, text in settings.items()}
            for name in "xy"
        }
        groups["x"] |= extra or {}
        state = {"host": "head", "path": str(self.site.folder / "state")}
        self.site.policy(static_policy(groups, {home: "rest"}, state=state))

    def apply(self, home, code=0, **settings):
        self.declare(home, **settings)
        return self.site.apply(code=code)

    def start_waiting(self, *arguments, **settings):
        """A run that drains n1, and waits to move it from x to y."""
        self.set("x.member", "x.job")
        seen = self.site.folder / "seen-busy"
        self.apply("y", busy=f"test -e F.job && {{ test ! -e F.paused || touch {seen}; }}")
        (self.folder / "x.paused").unlink()
        seen.unlink()
        return self.site.start("--yes", "--wait", "5m", *arguments, **settings)

    def is_waited_for(self):
        """That run has found n1 busy since its drain."""
        return (self.site.folder / "seen-busy").exists()

    def set(self, *facts):
        for fact in facts:
            (self.folder / fact).touch()

    def facts(self):
        return {path.name for path in self.folder.iterdir()}
