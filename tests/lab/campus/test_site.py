"""The campus site has what other tests count on."""

from tests.lab.base import until


def test_limits_preemption_and_checks_take_effect(each_campus):
    campus = each_campus
    scavenger = campus.occupy("g01", "-p", "scavenger", "--exclusive", user="u2")
    first = campus.occupy("g01", "-p", "gpu", "--gres=gpu:a100:4", "--qos=capped")
    assert campus.job(scavenger, "RestartCnt") == "1"
    second = campus.submit("-p", "gpu", "--gres=gpu:1", "--qos=capped")
    campus.wait_for(second, "QOSMaxGRESPerUser", "Reason")
    campus.occupy("g02", "-p", "gpu", "--gres=shard:a100:1")
    campus.break_epilog("g01")
    campus.finish(first)
    until(lambda: campus.reason("g01") == "Epilog error")
    campus.sicken("c01")
    assert campus.reason("c01").startswith("NHC:")


def test_nodes_fetch_a_new_configuration_from_the_controller(each_campus):
    each_campus.configure(membership=["batch"])
    until((each_campus.folder / "spool/c01/conf-cache/reconcile.conf").exists)
    each_campus.finish(each_campus.occupy("c01"))
