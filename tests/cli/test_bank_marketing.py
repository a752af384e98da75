"""Moro, Rita and Cortez, Bank Marketing (doi:10.24432/C5K306). A response plays the bad."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.preprocessing import StandardScaler

from scorewatch.queries.reader import histories
from tests.support.needs import public_data

ECONOMY = ["emp.var.rate", "cons.price.idx", "cons.conf.idx", "euribor3m", "nr.employed"]


def monitor(lender, left_out):
    """Fits a model on November 2008 to May 2009, and monitors it to the end of 2010."""
    calls = pd.read_csv(public_data("data/bank_marketing/bank-additional-full.csv.gz"), sep=";")
    features = calls.drop(columns=["y", "month", "duration", *left_out])
    month = pd.to_datetime(calls.month, format="%b").dt.month
    year = 2008 + (month.diff() < 0).cumsum()
    calls["day"] = pd.to_datetime({"year": year, "month": month, "day": 1})
    is_fitted = calls.day.between("2008-11-01", "2009-05-31")
    inputs = pd.get_dummies(features, dtype=float)
    inputs = StandardScaler().fit(inputs[is_fitted]).transform(inputs)
    fit = LogisticRegression(max_iter=1000).fit(inputs[is_fitted], calls.y[is_fitted])
    calls = calls.assign(id=calls.index, pd=fit.predict_proba(inputs)[:, 1])
    later = calls[calls.day >= "2009-06-01"]
    lender.develop(calls[is_fitted])
    lender.write("scores.parquet", later.drop(columns="y"))
    lender.write("outcomes.csv", later[["id", "y"]])
    kinds = dict.fromkeys(features.select_dtypes("number"), "numeric")
    lender.describe(
        features=dict.fromkeys(features, "categorical") | kinds,
        scores={
            "path": "scores.parquet",
            "date": "day",
            "cadence": "irregular",
            "max_gap": "4 months",
            "until": "2010-11-30",
        },
        outcomes={
            "path": "outcomes.csv",
            "label": "y",
            "bad": ["yes"],
            "good": ["no"],
            "window": "1 month",
        },
    )
    lender.run("2010-12-31", first="2009-06-01")
    history = histories("loans")[0]
    return later, history.unresolved_alerts(), history.proposal()


def test_the_model_is_told_to_recalibrate_and_the_proposal_improves_a_later_cohort(lender):
    calls, alerts, proposal = monitor(lender, left_out=ECONOMY)
    assert (alerts[0].finding.severity, alerts[0].finding.action) == ("red", "recalibrate")
    assert "fix_data" not in {alert.finding.action for alert in alerts}
    assert proposal.formula in " ".join(alerts[0].diagnosis)
    exported = lender.export("recalibration").iloc[0]
    assert exported.held
    assert (exported.fitted_on, exported.tried_on) == ("2010-07 to 2010-09", "2010-10 to 2010-11")
    calls["new"] = expit(exported.intercept + exported.slope * logit(calls.pd))
    fitted = calls[calls.day.between("2010-07-01", "2010-09-30")]
    assert fitted.new.sum() == pytest.approx(np.sum(fitted.y == "yes"))
    tried = calls[calls.day >= "2010-10-01"]
    before, after = (brier_score_loss(tried.y == "yes", tried[name]) for name in ("pd", "new"))
    assert after < before
    assert f"Brier score from {before:.4f} to {after:.4f}" in " ".join(alerts[0].diagnosis)


def test_with_the_economy_left_in_a_shift_would_not_have_held(lender):
    _, _, proposal = monitor(lender, left_out=[])
    assert not lender.export("recalibration").held.any()
    assert proposal.later_shift < 0
    assert "fix_data" not in set(lender.alerts().action)
    # The quarter has too many bads and the last month too few, and each has its own alert.
    diagnoses = lender.alerts("calibration").query("state == 'open'").diagnosis
    assert len(diagnoses) == 2
    for diagnosis in diagnoses:
        assert "A shift would not have held" in diagnosis
        assert "Moving the cut-off" not in diagnosis
