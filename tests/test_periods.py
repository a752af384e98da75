from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorewatch.common.errors import UsageError
from scorewatch.common.periods import Period, add_months

days = st.dates(date(1990, 1, 1), date(2090, 1, 1))


@given(days, st.integers(-100, 100))
def test_adding_months_agrees_with_pandas(day, months):
    later = pd.Timestamp(day) + pd.DateOffset(months=months)
    later += pd.offsets.MonthEnd(0) if pd.Timestamp(day).is_month_end else pd.Timedelta(0)
    assert add_months(day, months) == later.date()


@given(days, st.sampled_from(["day", "trailing", "month", "quarter", "year"]))
def test_a_period_holds_its_day_and_is_read_back_from_its_name(day, grain):
    period = Period.ending(grain, day)
    assert day in period
    assert Period.parse(str(period)) == period


@pytest.mark.parametrize("name", ["", "2026", "2026-13", "2026-Q5", "2026-01/2026-03", "0000-Q1"])
def test_anything_else_is_no_period(name):
    with pytest.raises(UsageError):
        Period.parse(name)
