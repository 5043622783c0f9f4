from pathlib import Path

import pytest

from tests.support.services import static_policy
from tests.support.site import Site


def pytest_configure(config):
    files = sorted(Path(__file__).with_name("servers").glob("*.py"))
    modules = [f"tests.lab.servers.{file.stem}" for file in files]
    # Before any is imported, since some import others.
    pytest.register_assert_rewrite(*modules)
    for module in modules:
        config.pluginmanager.import_plugin(module)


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
