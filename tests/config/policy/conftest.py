import pytest

from tests.support.policies import Policies


@pytest.fixture
def policies(tmp_path):
    return Policies(tmp_path)
