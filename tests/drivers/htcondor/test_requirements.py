import pytest

from reconciler.drivers.htcondor.requirements import constraint
from reconciler.drivers.htcondor.slots import spellings


def job(requirements, **attributes):
    return {"Requirements": f"/Expr({requirements})/", **attributes}


@pytest.mark.parametrize(
    ("ad", "expected"),
    [
        (job("TARGET.Memory >= requestmemory", RequestMemory=9), "(TotalSlotMemory >= 9)"),
        (job('Site == "MY.Site" && target.Site', Site='a"b'), r'("a\"b" == "MY.Site" && Site)'),
        (job("MY.Arch is undefined || Arch"), "(undefined is undefined || Arch)"),
        (job("size(Size) > 1e3", Size="/Expr(A + 1)/", A=[2], e3=0), "(size(({2} + 1)) > 1e3)"),
        (job("A", A="/Expr(B)/", B="/Expr(A)/"), None),
        (job("A + " * 3000 + "A", A=1234), None),
        ({"Requirements": True}, "true"),
        ({}, None),
    ],
)
def test_a_jobs_own_attributes_are_filled_into_its_requirements(ad, expected):
    assert constraint(ad) == expected


def test_a_short_name_that_two_machines_share_names_neither():
    assert spellings(["n1.a", "n1.b", "n2.a"]).keys() == {"n1.a", "n1.b", "n2.a", "n2"}
