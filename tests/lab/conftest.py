from pathlib import Path

import pytest

from tests.support.services import static_policy
from tests.support.site import Site


def pytest_configure(config):
    for module in sorted(Path(__file__).with_name("servers").glob("*.py")):
        config.pluginmanager.import_plugin(f"tests.lab.servers.{module.stem}")


@pytest.fixture
def site(tmp_path, ssh):
    return Site(tmp_path, ssh.config)


@pytest.fixture
def declare(site):
    """Writes a policy of service groups, whose state is kept on this machine."""

    def write(split, **groups):
        state = {"host": "here", "path": str(site.folder / "state")}
        site.policy(static_policy(groups, split, state=state))

    return write
