import pytest

from reconciler.model.fleet import Host
from reconciler.remote.address import address_of
from reconciler.remote.faults import FaultError


@pytest.mark.parametrize("user", ["deploy", "CORP\\ann lee", "ann@corp.example", "render$"])
def test_accounts_are_named_in_many_ways(user):
    assert address_of(Host("n1", user=user)) == "n1"


@pytest.mark.parametrize("user", ["a$(id)", "a;b", "-v", "a'b", "a\nb"])
def test_an_account_name_never_becomes_shell_in_a_proxy_command(user):
    with pytest.raises(FaultError, match="ansible_user"):
        address_of(Host("n1", user=user))
