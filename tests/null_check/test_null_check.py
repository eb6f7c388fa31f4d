import numpy as np
import pytest
from scipy import stats

from tests.null_check.__main__ import CHECKS, PAGE, lines, with_rows
from tests.null_check.checks import Check, measure, outcomes, shuffled_within


def test_a_rate_has_wilsons_interval():
    (rate,) = measure(Check("", "", "", 200, lambda _, count, rng: outcomes("t", 0.1, count)), None, 200)
    assert rate[1:] == pytest.approx((200, 0.1, *stats.binomtest(20, 200).proportion_ci(method="wilson")))


def test_values_stay_in_their_groups():
    values = np.arange(60)
    moved = shuffled_within(values, values % 3, np.random.default_rng(0))
    assert sorted(moved) == list(values) != list(moved) and (moved % 3 == values % 3).all()


@pytest.mark.realdata
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: f"{check.command}, {check.data}, {check.shuffled}")
def test_each_check_runs_and_has_its_rows_in_the_manual(real_data, check):
    rates, page = measure(check, real_data, 2), PAGE.read_text("utf-8")
    rewritten = with_rows(page, check, rates)
    assert rates and all(line in rewritten for line in lines(check, rates))
    assert rewritten.count("\n") == page.count("\n")
