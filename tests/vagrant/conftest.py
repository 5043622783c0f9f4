import subprocess
from pathlib import Path

import pytest
import testinfra

from tests.support.site import ROOT, Site


class Guests:
    def vagrant(self, *arguments):
        subprocess.run(["vagrant", *arguments], cwd=ROOT, check=True)

    def boot(self, *arguments):
        self.vagrant(*arguments)
        written = subprocess.check_output([ROOT / "tests/vagrant/ssh-config"], text=True)
        self.ssh_config = Path(written.strip())

    def __getitem__(self, name):
        """testinfra's view of a guest, through OpenSSH and not through the product."""
        return testinfra.get_host(f"ssh://{name}", ssh_config=str(self.ssh_config), timeout=120)


@pytest.fixture(scope="session")
def guests():
    guests = Guests()
    try:
        # The tests count on new guests.
        guests.vagrant("destroy", "--force")
        guests.boot("up")
        yield guests
    finally:
        guests.vagrant("destroy", "--force")


@pytest.fixture
def site(tmp_path, guests):
    return Site(tmp_path, guests.ssh_config, {"RECONCILE_INVENTORY": f"{ROOT}/inventories/vagrant"})
