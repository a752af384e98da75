"""Small inputs that monitoring tools are known to get wrong, through the command line."""

import numpy as np
import pandas as pd
import pytest

from tests.support.lender import OUTCOMES, Lender, applicants

DAY = "2026-03-02"
ONE_TO_100 = list(range(1, 101))
EVEN = ["a"] * 50 + ["b"] * 50


def with_scores(values):
    scores = np.resize(np.linspace(0.05, 0.95, 10), len(values))
    return pd.DataFrame({"id": range(len(values)), "pd": scores, "x": values})


def monitor(lender, feature, development, current, suffix="parquet", status=0):
    lender.describe(
        features={"x": feature},
        development={"path": f"development.{suffix}"},
        scores={"path": f"scores/{{date}}.{suffix}"},
    )
    lender.develop(with_scores(development))
    lender.deliver(DAY, with_scores(current))
    lender.run(DAY, status=status)
    return lender.figures(DAY, "x")


def bins_of(lender):
    return lender.export("bins").query("period == @DAY and subject == 'x'").set_index("bin")


@pytest.mark.parametrize(
    ("feature", "development", "current", "psi", "status"),
    [
        pytest.param("numeric", [0] * 95 + [1] * 5, [0, 1] * 50, 1.324998, "red", id="lopsided"),
        pytest.param("numeric", [1] * 95 + [0] * 5, [0, 1] * 50, 1.324998, "red", id="swapped"),
        pytest.param(
            "numeric", [0] * 19_800 + [1] * 200, [0] * 40 + [1] * 60, 2.950345, "red", id="rare"
        ),
        pytest.param("numeric", [7] * 100, [7] * 100, 0, "green", id="constant"),
        pytest.param("numeric", [7] * 100, [8] * 100, 10.543652, "red", id="constant up"),
        pytest.param("numeric", [7] * 100, [6] * 100, 10.543652, "red", id="constant down"),
        pytest.param("numeric", ONE_TO_100, list(range(21, 121)), 0.788912, None, id="moved"),
        pytest.param("numeric", ONE_TO_100, [*range(21, 120), 1e12], 0.788912, None, id="outlier"),
    ],
)
def test_psi_has_the_worked_value(lender, feature, development, current, psi, status):
    found = monitor(lender, feature, development, current).loc["psi"]
    assert found.value == pytest.approx(psi, abs=1e-6)
    assert status in (None, found.status)


def test_an_empty_bin_is_marked_as_resting_on_the_fill(lender):
    figures = monitor(lender, "categorical", EVEN, ["a"] * 100).value
    assert figures.psi == pytest.approx(2.626133, abs=1e-6)
    assert figures.psi == pytest.approx(figures.kl + figures.kl_reverse)
    assert bins_of(lender).filled.to_dict() == {"a": False, "b": True}
    assert bins_of(lender).psi_term.sum() == pytest.approx(figures.psi)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_missing_values_have_a_bin_and_a_rate(lender, suffix):
    figures = monitor(lender, "numeric", ONE_TO_100, ONE_TO_100 + [None] * 100, suffix).value
    assert figures.psi == pytest.approx(2.626133, abs=1e-6)
    assert figures.missing_rate == 0.5


def test_a_column_that_goes_empty_spares_the_others_and_is_a_data_fault(lender):
    assert monitor(lender, "categorical", EVEN, [None] * 100).value.psi == pytest.approx(9.830944)
    assert lender.figures(DAY).loc["psi", ["value", "status"]].tolist() == [0, "green"]
    assert lender.alerts("data")[["subject", "action"]].values.tolist() == [["x", "fix_data"]]


def test_a_new_level_is_named_in_the_alert(lender):
    figures = monitor(lender, "categorical", EVEN, ["a"] * 40 + ["b"] * 40 + ["c"] * 20)
    assert figures.value.psi == pytest.approx(0.763960, abs=1e-6)
    assert "'c'" in lender.alerts("change_point").diagnosis.item()


def test_each_row_is_in_one_bin_beside_special_codes(lender):
    monitor(lender, {"type": "numeric", "special": [-999]}, [1, 2, 3] * 9, [3, 3, -999, None])
    counts = bins_of(lender)["count"]
    assert counts[counts > 0].to_dict() == {"3": 2, "special -999": 1, "(missing)": 1}


def test_a_tiny_sample_is_inconclusive_and_quiet(lender, mailbox):
    found = monitor(lender, "categorical", EVEN * 10, ["a"] * 8 + ["b"] * 2).loc["psi"]
    assert (found.value, found.status) == (pytest.approx(0.415888, abs=1e-6), "inconclusive")
    assert found.reason
    assert lender.alerts().empty
    assert not mailbox.messages


def test_the_same_rows_have_no_shift(lender):
    values = np.random.default_rng(1).normal(size=500)
    figures = monitor(lender, "numeric", values, values[::-1]).value
    assert (figures.psi, figures.psi_p_value) == (0, 1)


def test_levels_match_whatever_their_case_spaces_or_type(lender):
    development = ["Rent", "7", "true", "NA"] * 25
    monitor(lender, "categorical", development, [" RENT ", "7.0", "1", "NA", "null"], "csv")
    counts = bins_of(lender)["count"].reset_index().fillna("NA").set_index("bin")["count"]
    assert counts.to_dict() == {"1": 1, "7": 1, "NA": 1, "Rent": 1, "(missing)": 1}


def test_months_quarters_and_windows_are_sums_of_days(lender):
    lender.describe(segments=["channel"])
    rows = lender.deliver_days("2026-02-26", "2026-04-02", n=60)
    lender.run("2026-04-02", "2026-02-26")
    sizes = lender.export("measurements").query("subject == 'income' and metric == 'psi'")
    sizes = sizes.set_index(["period", "segment"]).n
    web = rows[rows.channel == "web"]
    assert sizes["2026-03", "all"] == 31 * 60
    assert sizes["2026-Q1", "all"] == 34 * 60
    assert sizes["2026-03-04/2026-04-02", "all"] == 30 * 60
    assert sizes["2026-03", "channel=web"] == (web.day.dt.month == 3).sum()
    between = lender.export("between_segments").query("period == '2026-03' and subject == 'pd'")
    assert between[["n", "other_n"]].sum(axis=1).tolist() == [31 * 60]


def test_weights_count_as_that_many_rows_but_not_as_evidence(lender, tmp_path):
    sample = applicants(3000, 5).assign(w=lambda it: np.where(it.bad == 1, 1, 4))
    copied = Lender(tmp_path / "copied", "copied").describe(outcomes=OUTCOMES)
    copied.develop(sample.loc[sample.index.repeat(sample.w)])
    lender.describe(development={"weight": "w"}, outcomes=OUTCOMES).develop(sample)
    for each in (lender, copied):
        each.deliver(DAY)
        each.run(DAY)
    weighted, repeated = lender.figures(DAY).value, copied.figures(DAY).value
    assert weighted.psi == pytest.approx(repeated.psi)
    assert weighted.psi_critical > repeated.psi_critical
    weighted, repeated = (each.figures("development").value for each in (lender, copied))
    assert weighted[["auc", "bad_rate"]].tolist() == pytest.approx(
        repeated[["auc", "bad_rate"]].tolist()
    )


def test_a_scorecard_says_which_feature_moved_the_mean_score(lender):
    card = {
        "income": [{"up_to": 0, "points": 10}, {"points": 50}],
        "channel": [{"levels": ["web"], "points": 5}, {"points": 25}],
    }
    features = {"income": {"type": "numeric", "edges": [0]}, "channel": "categorical"}
    lender.describe(features=features, scorecard=card)
    then, now = (
        pd.read_parquet(lender.folder / "development.parquet"),
        lender.deliver(DAY, shift=-1),
    )
    lender.run(DAY)
    change = (
        lender.export("characteristics").query("period == '2026-03'").set_index("subject").change
    )
    assert change.income == pytest.approx(40 * ((now.income > 0).mean() - (then.income > 0).mean()))
    web = (now.channel == "web").mean() - (then.channel == "web").mean()
    assert change.channel == pytest.approx(-20 * web)
