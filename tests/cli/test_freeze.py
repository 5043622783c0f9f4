def test_a_second_freeze_keeps_the_first_one_s_reason(simulated):
    simulated.run("freeze", "storage incident")
    assert "storage incident" in simulated.run("freeze", "power work").stdout
    said = simulated.run("freeze", "--lift").stdout
    assert "storage incident" in said and "power work" in said
