"""Lending Club's public loans, and their figures as computed apart from Scorewatch."""

import numpy as np
import pandas as pd

from tests.support.lender import exported, scorewatch
from tests.support.needs import public_data


def monitor(model_file):
    for dates in (["--from", "2010-01-01", "--date", "2011-12-31"], ["--date", "2018-01-31"]):
        result = scorewatch("run", model_file, *dates)
        assert result.status == 0, result.err


def assert_expected_figures(model_file):
    found = exported(model_file, "measurements").query("segment == 'all'")
    expected = pd.read_csv(public_data("data/lending_club/expected.csv"))
    expected = expected[expected.model == found.model.iloc[0]]
    keys = ["period", "subject", "metric"]
    both = expected.merge(found, "left", on=keys, suffixes=("", "_found"), validate="1:1")
    tolerance = np.where(both.metric == "net_revenue", 0.005, 1e-6)
    wrong = both[~(abs(both.value - both.value_found) <= tolerance)]
    assert len(expected) > 400
    assert wrong.empty, wrong[[*keys, "value", "value_found", "reason"]].to_string()
