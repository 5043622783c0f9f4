import pytest

from reconciler.planner.state.fits import FITS, Fit


def picks(fit, count):
    return [fit.pick(5, lambda place: place != 3) for _ in range(count)]


def test_first_and_last_fit_start_afresh_each_time():
    assert picks(Fit("first_fit"), 2) == [0, 0]
    assert picks(Fit("last_fit"), 2) == [4, 4]


def test_round_next_fit_goes_on_after_its_cursor_and_wraps():
    assert picks(Fit("round_next_fit", cursor=1), 4) == [2, 4, 0, 1]


def test_random_repeats_with_its_seed():
    assert picks(Fit("random", seed=7), 20) == picks(Fit("random", seed=7), 20)
    assert picks(Fit("random", seed=7), 20) != picks(Fit("random", seed=8), 20)


@pytest.mark.parametrize("algorithm", FITS)
@pytest.mark.parametrize("cursor", [-1, 4, 9, 99])
def test_every_fit_tries_every_place_once(algorithm, cursor):
    fit = Fit(algorithm, cursor=cursor)
    assert sorted(fit.order(10)) == list(range(10))
    assert fit.pick(10, lambda place: False) is None
