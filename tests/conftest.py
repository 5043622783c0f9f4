import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.site import Site

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests start the command hundreds of times, and each start would compile it afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# The lab's servers only ever start inside the namespaces that tests/lab/run makes.
collect_ignore = ["packaging", "vagrant", *([] if os.environ.get("RECONCILE_LAB") else ["lab"])]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
