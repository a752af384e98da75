"""Fairness figures against published ones and fairlearn, and what is never shown."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_ratio, selection_rate
from scipy.stats import fisher_exact

import scorewatch
from scorewatch.common.errors import UsageError
from scorewatch.reports.pages import drift
from tests.fairness.people import BOOKED, monthly, people
from tests.reports.test_pages import assert_usable, visit
from tests.support.lender import OUTCOMES

RATIO = "adverse_impact_ratio"


# SolasAI's solas-ai-disparity, examples/02_solas-ai-disparity-calculations.ipynb.
@pytest.mark.parametrize(
    ("group", "reference", "ratio", "p_value"),
    [
        ((141, 340), (1854, 3623), 0.810399, 0.001),
        ((9, 20), (1854, 3623), 0.879369, 0.657),
        ((167, 508), (2072, 3808), 0.604171, 0.0),
    ],
)
def test_the_ratio_and_its_test_are_those_that_solas_publishes(group, reference, ratio, p_value):
    frame = pd.concat(
        pd.DataFrame({"group": name, "pd": np.where(np.arange(rows) < approved, 0.1, 0.9)})
        for name, (approved, rows) in {"a": group, "b": reference}.items()
    )
    found = scorewatch.fairness(frame, "pd", "group", cutoff=0.5).loc["group=a"]
    assert found[RATIO] == pytest.approx(ratio, abs=1e-6)
    assert found.adverse_impact_p == pytest.approx(p_value, abs=0.0005)


def test_bands_weights_and_real_decisions_agree_with_fairlearn():
    rows = people(3_000, 1).assign(weight=lambda it: 1 + 4 * (1 - it.bad))
    options = {"edges": [24, 61], "reference": 70, "booked": BOOKED, "weight": "weight"}
    found = scorewatch.fairness(rows, "pd", "age", **options)
    rates = MetricFrame(
        metrics=selection_rate,
        y_true=rows.bad,
        y_pred=rows.decision == "approved",
        sensitive_features=np.digitize(rows.age, [24, 61], right=True),
        sample_params={"sample_weight": rows.weight},
    ).by_group.to_numpy()
    assert found.attrs["reference"] == "age=(61, inf)"
    assert found.approval_rate.to_numpy() == pytest.approx(rates)
    assert found.approval_gap.to_numpy()[:2] == pytest.approx(rates[:2] - rates[2])


@pytest.mark.parametrize(
    ("attribute", "options", "said"),
    [
        ("age", {}, "say where to cut them"),
        ("income", {}, "say where to cut them"),
        ("sex", {"reference": "Male"}, "no group 'Male'"),
    ],
)
def test_an_attribute_that_cannot_be_used_is_explained(attribute, options, said):
    with pytest.raises(UsageError, match=said):
        scorewatch.fairness(people(2_000, 1), "pd", attribute, cutoff=0.3, **options)


def test_months_and_quarters_agree_with_fairlearn_and_do_not_wait_for_outcomes(lender):
    development = people(6_000, 0, refused=0.05)
    monthly(lender, development, outcomes=OUTCOMES | {"window": "2 months"})
    ends = ["2026-01-31", "2026-02-28", "2026-03-31"]
    months = [lender.deliver(end, people(2_000, n, harsher=0.5)) for n, end in enumerate(ends, 1)]
    lender.run(ends[-1], ends[0])
    periods = {"development": development, "2026-03": months[2], "2026-Q1": pd.concat(months)}
    for period, rows in periods.items():
        found, approved = lender.figures(period, segment="sex=F"), rows.decision == "approved"
        parity = demographic_parity_ratio(rows.bad, approved, sensitive_features=rows.sex)
        means, women = rows.groupby("sex").pd.mean(), rows.sex == "F"
        assert found.n[RATIO] == women.sum()
        assert found.value[[RATIO, "score_smd", "override_rate"]].tolist() == pytest.approx(
            [
                parity,
                (means.F - means.M) / rows.pd.std(ddof=0),
                (approved != (rows.pd < 0.3))[women].mean(),
            ]
        )
        exact = fisher_exact(pd.crosstab(women, approved)).pvalue
        assert found.value["adverse_impact_p"] == pytest.approx(exact)
    booked = months[0].query("sex == 'F' and decision == 'approved'")
    outcomes = lender.figures("2026-01", segment="sex=F").value
    assert outcomes["actual_to_expected"] == pytest.approx(booked.bad.sum() / booked.pd.sum())
    assert "bad_rate" not in lender.figures("2026-03", segment="sex=F").index


def test_a_small_group_is_not_shown_and_its_size_cannot_be_had_by_subtraction(lender):
    monthly(lender, people(6_000, 0, rare=40), outcomes=OUTCOMES | {"window": "0 days"})
    for seed, (end, rare) in enumerate({"2026-01-31": 60, "2026-02-28": 9}.items(), 1):
        lender.deliver(end, people(2_000, seed, rare=rare))
    lender.run("2026-02-28", "2026-01-31")
    rows = lender.export("measurements").query("segment != 'all'")
    sizes = rows.query("metric == 'approval_rate'").set_index(["period", "segment"]).n
    assert sizes["2026-01"].sum() == 2_000
    assert "sex=X" not in set(rows.query("period == '2026-02'").segment)
    assert sizes["2026-02"].dropna().index.tolist() == ["sex=F"]
    assert sizes["2026-Q1"].dropna().index.tolist() == ["sex=F"]
    assert rows.query("period == '2026-02' and segment == 'sex=M'").n.isna().all()
    assert RATIO in lender.figures("2026-02", segment="sex=F").index
    lender.deliver("2026-03-31", people(2_000, 3, rare=60))
    lender.run("2026-03-31")
    mature = lender.export("measurements").query("period == '2026-Q1' and metric == 'bad_rate'")
    assert mature.dropna(subset="n").segment.tolist() == ["all", "sex=F"]


def test_an_attribute_that_is_a_segment_too_has_each_figure_once_and_no_small_group(lender):
    outcomes = OUTCOMES | {"window": "0 days"}
    monthly(lender, people(6_000, 0, rare=8), segments=["sex"], outcomes=outcomes)
    lender.deliver("2026-01-31", people(2_000, 1, rare=9))
    lender.run("2026-01-31")
    assert (
        not lender.export("measurements")
        .duplicated(["period", "segment", "subject", "metric"])
        .any()
    )
    for table in ("measurements", "bins", "calibration", "between_segments"):
        text = lender.command("export", table).out
        assert "sex=F" in text and "sex=X" not in text


def test_accounts_that_are_scored_again_count_once_for_showing_and_for_testing(lender):
    monthly(lender, people(6_000, 0, rare=40))
    book = people(400, 1, rare=4, refused=0.1)
    for shift, end in enumerate(["2026-01-31", "2026-02-28", "2026-03-31"]):
        lender.deliver(end, book.assign(pd=book.pd * (1 - shift / 1e6)))
    lender.run("2026-03-31", "2026-01-31")
    month, quarter = (lender.figures(it, segment="sex=F").value for it in ("2026-03", "2026-Q1"))
    assert quarter["adverse_impact_p"] == pytest.approx(month["adverse_impact_p"])
    assert lender.figures("2026-Q1", segment="sex=X").empty


def test_an_attribute_that_is_a_feature_too_shows_no_small_groups_count(lender, tmp_path):
    monthly(lender, people(6_000, 0, rare=40), features={"sex": "categorical"})
    january = lender.deliver("2026-01-31", people(2_000, 1, rare=60))
    february = lender.deliver("2026-02-28", people(2_000, 2, rare=7))
    lender.run("2026-02-28", "2026-01-31")
    bins = lender.export("bins").query("subject == 'sex'").set_index(["period", "bin"])
    assert bins.loc["2026-01", "count"].to_dict() == january.sex.value_counts().to_dict()
    shown = bins.loc["2026-02", ["count", "psi_term"]].dropna(how="all")
    assert shown["count"].to_dict() == {"F": (february.sex == "F").sum()}

    page = drift.feature(visit(lender.model, column="sex", period="2026-02"))
    assert_usable([page])
    assert page.card("bins").download().to_pandas().dropna(subset="Rows").Bin.tolist() == ["F"]
    over_time = page.card("bins-over-time").download().to_pandas().dropna(subset="count")
    assert over_time.query("period == '2026-02'").bin.tolist() == ["F"]

    assert lender.command("report", "-o", tmp_path / "pack.xlsx").status == 0
    sheets = pd.read_excel(tmp_path / "pack.xlsx", ["Bins", "PSI"], engine="openpyxl")
    assert set(sheets["Bins"].Column) == {"pd"}
    psi = sheets["PSI"].set_index("Column")["Reported PSI"]
    assert psi["sex"] == pytest.approx(lender.figures("2026-02", "sex").value["psi"])
