"""What moved the score, through `run` and the export."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import OneHotEncoder

from scorewatch.common.periods import Period
from scorewatch.queries.reader import history_of
from scorewatch.queries.score_attribution import compute_score_attribution
from scorewatch.reports.pages import drift
from scorewatch.reports.pages.page import PageQuery, Visit
from tests.support.lender import applicants

DAY, MONTH = "2026-03-02", "2026-03"
EDGES = [-1.5, -1, -0.5, 0, 0.5, 1, 1.5]
FEATURES = {
    "income": {"type": "numeric", "edges": EDGES},
    "age": {"type": "numeric", "edges": EDGES},
    "channel": "categorical",
}


def simulate_applicants(row_count, seed, age_shift=0.0, **options):
    """Return rows whose `pd` depends on `income` and `channel`, and not on `age`."""
    frame = applicants(row_count, seed, **options)
    frame["age"] = np.random.default_rng(seed + 100).normal(age_shift, 1, row_count)
    return frame.assign(pd=expit(-2.3 - frame.income + 0.8 * (frame.channel == "web")))


def export_contributions(lender, segment="all"):
    table = lender.export("score_attribution")
    rows = table[(table.period == MONTH) & (table.segment == segment)]
    return rows.set_index("subject").contribution


def get_attribution(lender):
    return compute_score_attribution(history_of(lender.model), Period.parse(MONTH))


def to_bins(frame):
    edges = [-np.inf, *EDGES, np.inf]
    return frame[list(FEATURES)].assign(
        **{name: pd.cut(frame[name], edges, labels=False) for name in ("income", "age")}
    )


def compute_expected_contributions(development, target, baseline, current):
    """Return each feature's change in mean effect from `baseline` to `current`, by scikit-learn."""
    encoder = OneHotEncoder(drop="first", sparse_output=False).fit(to_bins(development))
    coefficients = LinearRegression().fit(encoder.transform(to_bins(development)), target).coef_
    before, after = (encoder.transform(to_bins(rows)).mean(axis=0) for rows in (baseline, current))
    features = [name.partition("_")[0] for name in encoder.get_feature_names_out()]
    return pd.Series((after - before) * coefficients).groupby(features).sum().to_dict()


GRADES = [{"name": name, "pd": pd_} for name, pd_ in zip("ABCD", (0, 0.05, 0.05, 0.3), strict=True)]


def to_notches(frame):
    return np.digitize(frame.pd, [0.04, 0.1, 0.3])


@pytest.mark.parametrize(
    ("score", "to_delivered", "to_target", "unit"),
    [
        ({"column": "s"}, lambda rows: rows.pd, lambda rows: logit(rows.pd), "log-odds"),
        (
            {"column": "s", "kind": "value"},
            lambda rows: 1000 * rows.pd,
            lambda rows: 1000 * rows.pd,
            "value",
        ),
        (
            {"column": "s", "kind": "grade", "grades": GRADES},
            lambda rows: np.array(list("ABCD"))[to_notches(rows)],
            to_notches,
            "grades",
        ),
    ],
)
def test_contributions_match_scikit_learn_and_sum_to_the_change_in_mean_score(
    lender, score, to_delivered, to_target, unit
):
    lender.keys["score"] = score
    lender.describe(features=FEATURES, segments=["channel"])
    development = simulate_applicants(4000, 1)
    current = simulate_applicants(2000, 2, age_shift=1, shift=-0.5, web=0.7)
    lender.develop(development.assign(s=to_delivered(development)))
    lender.deliver(DAY, current.assign(s=to_delivered(current)))
    lender.run(DAY)
    for segment, selection in (("all", "id > 0"), ("channel=web", "channel == 'web'")):
        baseline, rows = development.query(selection), current.query(selection)
        expected = compute_expected_contributions(
            development, to_target(development), baseline, rows
        )
        contributions = export_contributions(lender, segment)
        assert contributions.drop("(unexplained)").to_dict() == pytest.approx(expected, abs=1e-5)
        assert contributions.sum() == pytest.approx(
            to_target(rows).mean() - to_target(baseline).mean()
        )
    attribution = get_attribution(lender)
    assert list(attribution.contributions) == ["income", "channel", "age"]
    assert (attribution.unit, attribution.can_rank) == (unit, True)
    assert attribution.standard_deviation == pytest.approx(np.std(to_target(development)))


def test_scorecard_points_explain_the_whole_change_and_equal_the_characteristic_analysis(lender):
    def add_points(rows):
        points = np.where(rows.income > 0, 50, 10) + np.where(rows.channel == "web", 5, 25)
        return rows.assign(points=points)

    lender.keys["score"] = {"column": "points", "kind": "points", "higher": "safer"}
    scorecard = {
        "income": [{"up_to": 0, "points": 10}, {"points": 50}],
        "channel": [{"levels": ["web"], "points": 5}, {"points": 25}],
    }
    lender.describe(features=FEATURES, scorecard=scorecard)
    development = lender.develop(add_points(simulate_applicants(4000, 1)))
    current = simulate_applicants(2000, 2, age_shift=1, shift=-1)
    current.loc[:500, "channel"] = "a level that development lacked"
    current = lender.deliver(DAY, add_points(current))
    lender.run(DAY)
    contributions = export_contributions(lender)
    assert contributions.sum() == pytest.approx(current.points.mean() - development.points.mean())
    assert contributions[["age", "(unexplained)"]].tolist() == pytest.approx([0, 0], abs=1e-6)
    changes = lender.export("characteristics").query("period == @MONTH").set_index("subject").change
    assert changes.to_dict() == contributions[["income", "channel"]].to_dict()


def test_shift_in_the_score_alone_is_unexplained(lender):
    lender.describe(features=FEATURES)
    development = lender.develop(simulate_applicants(4000, 1))
    lender.deliver(DAY, development.assign(pd=expit(logit(development.pd) + 0.7)))
    lender.run(DAY)
    assert export_contributions(lender).to_dict() == pytest.approx(
        {"income": 0, "age": 0, "channel": 0, "(unexplained)": 0.7}
    )


def test_weights_apply_to_the_development_mean_and_unusable_scores_are_excluded(lender):
    lender.describe(features=FEATURES, development={"weight": "w"}, score={"special": [-1]})
    development = simulate_applicants(4000, 1)
    development["w"] = np.where(development.income > 0, 4, 1)
    current = simulate_applicants(2000, 2)
    for frame in (development, current):
        frame.loc[:99, "pd"] = -1
    lender.develop(development)
    lender.deliver(DAY, current)
    lender.run(DAY)
    baseline_mean = np.average(logit(development.pd[100:]), weights=development.w[100:])
    attribution = get_attribution(lender)
    assert attribution.total_change == pytest.approx(logit(current.pd[100:]).mean() - baseline_mean)
    assert abs(attribution.unexplained) < 0.1 * attribution.total_change


def get_overview_card(lender, card_id):
    visit = Visit(lender.model, "", "", PageQuery(period=MONTH))
    return drift.overview(visit).card(card_id)


def get_first_column(card):
    return [row[0].text for row in card.table.rows]


def test_pages_and_packs_rank_red_features_by_contribution(lender, tmp_path):
    lender.describe(features=FEATURES).develop(simulate_applicants(4000, 1))
    lender.deliver(DAY, simulate_applicants(2000, 2, age_shift=2, shift=-0.7))
    lender.run(DAY)
    features = get_overview_card(lender, "features")
    assert get_first_column(features) == ["pd", "income", "age", "channel"]
    income, age = features.table.rows[1:3]
    assert (income[1].status, age[1].status) == ("red", "red") and age[2].value > income[2].value
    contributions = export_contributions(lender)
    assert income[-1].value == pytest.approx(contributions.income)
    card = get_overview_card(lender, "score-attribution")
    assert get_first_column(card)[0] == "income"
    assert f"explain {get_attribution(lender).r_squared:.0%}" in card.note
    assert card.table.rows[-1][-1].value == pytest.approx(contributions.sum())
    for name in ("pack.html", "pack.xlsx"):
        assert lender.command("report", "-o", tmp_path / name).status == 0
    assert "What moved the score" in (tmp_path / "pack.html").read_text()
    sheet = pd.read_excel(
        tmp_path / "pack.xlsx", "Score attribution", index_col="Feature", engine="openpyxl"
    )
    assert sheet.Contribution.to_dict() == pytest.approx(
        {**contributions, "(total)": contributions.sum()}
    )


def test_poor_fit_is_stated_and_does_not_rank(lender):
    def use_interaction(rows):
        return rows.assign(pd=expit(rows.income * rows.age))

    lender.describe(features=FEATURES).develop(use_interaction(simulate_applicants(4000, 1)))
    lender.deliver(DAY, use_interaction(simulate_applicants(2000, 2, age_shift=2, shift=-0.7)))
    lender.run(DAY)
    card = get_overview_card(lender, "score-attribution")
    assert "too poor a fit to rank" in card.note and card.table is None
    features = get_overview_card(lender, "features")
    assert get_first_column(features) == ["pd", "age", "income", "channel"]


def test_rows_in_bins_that_development_lacked_are_marked(lender):
    lender.describe(features=FEATURES).develop(simulate_applicants(4000, 1))
    current = simulate_applicants(2000, 2)
    current.loc[:599, "income"] = np.nan
    lender.deliver(DAY, current)
    lender.run(DAY)
    rows = get_overview_card(lender, "score-attribution").table.rows
    assert {row[0].text: row[-1].note for row in rows if row[-1].note} == {
        "income": "Leaves out 30% of rows, in bins that development lacked"
    }


@pytest.mark.parametrize("sample_state", ["unchanged", "changed", "absent"])
def test_version_from_an_earlier_release_fits_only_from_its_unchanged_sample(
    lender, monkeypatch, sample_state
):
    development = lender.describe(features=FEATURES).develop(simulate_applicants(4000, 1))
    current = lender.deliver(DAY, simulate_applicants(2000, 2, shift=-0.5))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("scorewatch.profiling.additive_score._UNITS", {})
        lender.run(DAY)
    if sample_state == "changed":
        lender.develop(development[1:])
    elif sample_state == "absent":
        (lender.folder / "development.parquet").unlink()
    (lender.folder / f"scores/{DAY}.parquet").unlink()
    current = pd.concat([current, lender.deliver("2026-03-03", simulate_applicants(2000, 3))])
    lender.run("2026-03-03")
    note = get_overview_card(lender, "score-attribution").note
    if sample_state == "unchanged":
        assert "estimated from the score's bins" in note
        true_change = logit(current.pd).mean() - logit(development.pd).mean()
        assert export_contributions(lender).sum() == pytest.approx(true_change, rel=0.1)
    else:
        assert note.startswith("Not available")
        assert ("has changed" in note) == (sample_state == "changed")
        assert lender.export("score_attribution").empty
