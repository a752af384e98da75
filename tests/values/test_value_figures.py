"""The figures of a model of values, against SciPy, scikit-learn, riskvalidation and the ECB."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from riskvalidation.validation.lgd_ead import lgd_calibration_by_segment, lgd_discrimination
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import scorewatch
from scorewatch.common.errors import DataError
from tests.metrics.test_published_figures import oracle
from tests.support.lender import exported
from tests.support.lender import scorewatch as command
from tests.support.needs import public_data
from tests.support.workouts import defaults

SEGMENT_STARTS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]


def figures(estimates, realised, **options):
    return scorewatch.performance(estimates, realised, kind="value", **options)


def expected_figures(estimates, realised):
    rows, columns = (np.digitize(each, SEGMENT_STARTS) for each in (estimates, realised))
    if len(pools := np.unique(estimates)) <= 20:
        rows, columns = (np.digitize(each, pools, right=True) for each in (estimates, realised))
    return {
        "mean_predicted": estimates.mean(),
        "mean_actual": realised.mean(),
        "bias": (realised - estimates).mean(),
        "bias_p": stats.ttest_rel(realised, estimates, alternative="greater").pvalue,
        "mae": mean_absolute_error(realised, estimates),
        "rmse": root_mean_squared_error(realised, estimates),
        "spearman": stats.spearmanr(estimates, realised).statistic,
        "gauc": (stats.somersd(pd.crosstab(rows, columns).to_numpy()).statistic + 1) / 2,
    }


@pytest.mark.parametrize("decimals", [1, 2, 9])
def test_figures_match_scipy_with_ties_and_losses_beyond_0_and_1(decimals):
    book = defaults(900, 1, worse=0.03).round(decimals)
    assert book.lgd.min() < 0 and book.lgd.max() > 1
    expected = expected_figures(book.estimate, book.lgd)
    assert figures(book.estimate, book.lgd)[[*expected]].to_dict() == approx(expected, rel=1e-10)
    in_percent = figures(book.estimate * 100, book.lgd * 100, unit="percent")
    assert in_percent.gauc == approx(expected["gauc"], rel=1e-10)


def test_the_t_test_and_the_correlation_match_riskvalidation():
    book = defaults(400, 2, worse=0.05)
    found, columns = figures(book.estimate, book.lgd), (book.lgd.values, book.estimate.values)
    test = lgd_calibration_by_segment(*columns)
    assert (found.bias / found.bias_se, 2 * found.bias_p) == approx((test.statistic, test.p_value))
    assert found.spearman == approx(lgd_discrimination(*columns).statistic)


@pytest.mark.parametrize("place", [0, 0.02])
def test_gauc_matches_the_template_of_the_ecb(place):
    inputs, published = oracle("gauc_ecb_template")
    values, counts = np.array([0, *SEGMENT_STARTS]) + place, inputs["table"].ravel()
    found = figures(np.repeat(values, 12).repeat(counts), np.tile(values, 12).repeat(counts))
    expected = published["gauc"], published["standard_error"]
    assert (found.gauc, found.gauc_se) == approx(expected, abs=1e-12)


def test_a_weight_stands_for_so_many_accounts():
    book = defaults(300, 3).round(2).assign(weight=np.arange(300) % 3 + 1)
    copies = book.loc[book.index.repeat(book.weight)]
    found = scorewatch.performance(book, "estimate", "lgd", kind="value", weight="weight")
    expected = expected_figures(copies.estimate, copies.lgd)
    # The copies know no more than the accounts themselves.
    assert found.gauc_se > figures(copies.estimate, copies.lgd).gauc_se * 1.4
    del expected["bias_p"]
    assert found[[*expected]].to_dict() == approx(expected, rel=1e-10)


def test_amounts_are_cut_at_the_deciles_of_the_estimates_and_shares_weighed_by_exposure():
    book = defaults(1000, 4)
    realised = book.owed * np.random.default_rng(4).lognormal(0, 0.5, 1000)
    edges = book.owed.quantile(np.arange(1, 10) / 10)
    table = pd.crosstab(*(np.digitize(it, edges, right=True) for it in (book.owed, realised)))
    assert figures(book.owed, realised).gauc == approx((stats.somersd(table).statistic + 1) / 2)
    found = scorewatch.performance(book, "estimate", "lgd", kind="value", exposure="owed")
    assert found.weighted_actual == approx(np.average(book.lgd, weights=book.owed))


def test_bands_are_the_deciles_of_the_estimates():
    book = defaults(1000, 6)
    found = scorewatch.calibration(book, "estimate", "lgd", kind="value")
    expected = book.groupby(pd.qcut(book.estimate, 10)).lgd.mean()
    assert found.mean_actual.tolist() == approx(expected.tolist())


def test_what_cannot_be_measured_says_why():
    flat = figures([0.45] * 4, [0.0, 1.0, 0.2, None])
    assert (flat.n, flat.open_share, flat.mean_actual_at_worst) == approx((3, 0.25, 0.55))
    assert flat.attrs["undefined"]["spearman"] == "every estimate is the same"
    assert flat.attrs["undefined"]["gauc"] == "every estimate lies in one segment"
    assert np.isnan(figures([0.3], [0.4]).bias_p)
    assert np.isnan(figures([0.3, 0.5], [np.nan, np.nan]).bias)
    book = defaults(200, 5)
    for estimates, realised in [(book.estimate, book.lgd * 100), (book.estimate * 100, book.lgd)]:
        with pytest.raises(DataError, match="in one unit"):
            figures(estimates, realised)


def test_lending_clubs_recoveries_from_a_draft_to_their_figures(tmp_path):
    loans = pd.read_csv(public_data("data/lending_club/recoveries.csv.gz"))
    is_early = loans.defaulted_on < "2012"
    loans[is_early].to_csv(tmp_path / "development.csv", index=False)
    later = loans[loans.defaulted_on.between("2013", "2013-04")]
    later.drop(columns="lgd").to_csv(tmp_path / "scores.csv", index=False)
    later[["loan_id", "lgd"]].to_csv(tmp_path / "outcomes.csv", index=False)
    options = (f"--{name}={tmp_path / name}.csv" for name in ("scores", "outcomes"))
    drafted = command("init", tmp_path / "development.csv", *options, "--window=1 day")
    (file := tmp_path / "lgd.yaml").write_text(drafted.out)
    assert "1,939 shares" in command("check", file).out
    assert command("run", file, "--date", "2013-04-02").status == 0
    rows = exported(file, "measurements").query("subject == 'lgd_estimate'")
    found = rows[rows.period == "2013-Q1"].set_index("metric")
    published = {"mean_predicted": 0.926767, "mean_actual": 0.935759, "mae": 0.053405}
    published |= {"spearman": 0.218736, "bias_p": 0.043218, "accounts_measured": 450}
    assert found.value[[*published]].to_dict() == approx(published, abs=1e-6)
    assert found.status.bias == "green"
    january = later[later.defaulted_on == "2013-01-01"]
    expected = expected_figures(january.lgd_estimate, january.lgd)
    found = rows[rows.period == "2013-01"].set_index("metric")
    assert found.value[[*expected]].to_dict() == approx(expected, rel=1e-9)
    assert not {"calibration", "ranking", "data"} & set(exported(file, "alerts").kind)
