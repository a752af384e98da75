"""A model of values through the model file, `init`, `compare`, the pages and the workbook."""

import pandas as pd
import pytest
import yaml
from pytest import approx
from scipy import stats

from scorewatch.config.load import load_model
from scorewatch.reports.charts.images import as_svg
from tests.reports.test_pages import assert_usable, cards_of, every_page
from tests.reports.test_workbook import calculated
from tests.support.lender import Lender, applicants, scorewatch
from tests.support.workouts import defaults, loss_model, run_months, slowest
from tests.test_docs import ROOT


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"score": {"cutoff": 0.5}}, "'score.cutoff' is for a score of kind probability"),
        ({"outcomes": {"bad": ["yes"]}}, "'outcomes.bad' is for"),
        ({"revenue": {"tn": 1}}, "'revenue.tn' is for"),
        ({"outcomes": {"layout": "statuses", "date": "day"}}, "one result for each account"),
        ({"score": {"kind": "probability", "unit": "share"}}, "is for a score of kind value"),
        ({"score": {"kind": "values"}}, "Did you mean 'value'?"),
        ({"score": {"kind": "probability"}}, "is not listed in 'bad'"),
    ],
)
def test_a_model_file_that_mixes_kinds_is_told_so(lender, keys, said):
    result = loss_model(lender, development={"label": "lgd"}).describe(**keys).command("check")
    assert result.status and said in result.err


@pytest.mark.parametrize(
    ("score", "label", "factor", "options", "unit"),
    [
        ("lgd_pred", "lgd", 1, [], "share"),
        ("LGD", "realised_lgd", 100, [], "percent"),
        ("predicted_ead", "actual", 1e4, [], "amount"),
        ("limit", "drawn", 1e4, ["--score", "limit", "--label", "drawn"], "amount"),
    ],
)
def test_init_finds_an_estimate_and_its_realised_value(lender, score, label, factor, options, unit):
    book = defaults(500, 1)
    book[[score, label]] = pd.concat([book.pop("estimate"), book.pop("lgd")], axis=1) * factor
    lender.develop(book)
    lender.write("outcomes/a.csv", book[["id", label]].assign(state=["Open", "Closed"] * 250))
    files = lender.folder / "development.parquet", "--outcomes", lender.folder / "outcomes"
    lender.file.write_text(scorewatch("init", *files, *options).out)
    model = lender.model
    assert (model.score.column, model.score.unit, model.outcomes.label) == (score, unit, label)
    assert model.outcomes.closed.values == ("Closed",) and label not in model.features
    assert "gAUC" in lender.command("check").out


def test_init_takes_no_pair_of_a_scorecards_features_for_the_model(lender):
    book = applicants(500, 1).rename(columns={"pd": "score"})
    lender.develop(book.assign(income_estimate=book.income + 1, final_amount=book.income * 9))
    drafted = yaml.safe_load(scorewatch("init", lender.folder / "development.parquet").out)
    assert drafted["score"] == {"column": "score", "kind": "probability"}


def test_pages_pack_and_workbook_speak_of_values_and_agree_with_the_exports(lender):
    months = [defaults(500, seed, worse=0.2) for seed in (1, 2, 3)]
    run_months(loss_model(lender, segments=["product"]), *months)
    pages = every_page(lender.model, "estimate")
    assert_usable(pages)
    cards = {card.id: card for card in cards_of(*pages)}
    assert {"mean-actual", "gauc", "bands", "segments-of-values", "proposal"} <= cards.keys()
    assert "Mean realised" in as_svg(cards["calibration"].chart, 500)
    for card in cards.values():
        words = f"{card.title} {card.note} {card.table and card.table.header}".lower()
        assert "bad" not in words and "gini" not in words, card.id

    assert (
        lender.command("report", "--period", "2026-04", "-o", lender.folder / "a.xlsx").status == 0
    )
    sheets, stored = (
        calculated(lender.folder / "a.xlsx"),
        pd.read_excel(lender.folder / "a.xlsx", None, engine="openpyxl"),
    )
    for name in ("Back-test", "gAUC", "Reconciliation"):
        pd.testing.assert_frame_equal(stored[name], sheets[name], check_dtype=False, atol=1e-9)
    january = sheets["Back-test"].query("Cohort == '2026-01'").iloc[0]
    assert january["Recomputed rmse"] == approx(lender.figures("2026-01", "estimate").value.rmse)

    bands = lender.export("calibration").query("period == '2026-Q1' and segment == 'all'")
    quarter = pd.concat(months)
    lowest = quarter.nsmallest(int(bands.accounts.iloc[0]), "estimate")
    p_value = stats.ttest_rel(lowest.lgd, lowest.estimate, alternative="greater").pvalue
    assert bands[["mean_actual", "bias_p"]].iloc[0].tolist() == approx([lowest.lgd.mean(), p_value])
    cells = lender.export("confusion").query("period == '2026-Q1' and segment == 'all'")
    assert cells.query("actual == '100% or more'").accounts.sum() == (quarter.lgd >= 1).sum()
    for table, last in (("roc", "true_positive_rate"), ("migrations", "p_value")):
        assert (lender.export(table).columns[-1], len(lender.export(table))) == (last, 0)
    assert "Did you mean 'roc'" in lender.command("export", "rocs").err


def test_compare_names_the_model_that_misses_less(lender):
    book, rival = defaults(2000, 1), Lender(lender.folder / "rival", "rival")
    blunt = book.assign(estimate=book.estimate.sample(frac=1, random_state=1).to_numpy())
    # Too many of its workouts are open for this month to count.
    later = defaults(200, 2).assign(lgd=lambda it: it.lgd.mask(slowest(it, 0.15)))
    run_months(loss_model(lender), book, later)
    run_months(loss_model(rival), blunt, later)
    said = rival.command("compare", lender.file).out
    gain = ((blunt.estimate - book.lgd) ** 2 - (book.estimate - book.lgd) ** 2).mean()
    assert f"loans misses less (mean squared error), by {gain:.4f}" in said
    scorecard = Lender(lender.folder / "other", "scorecard")
    assert "do not predict the same thing" in lender.command("compare", scorecard.file).err


def test_the_example_model_files_load():
    for name, book in (("loss_given_default", "lgd"), ("exposure_at_default", "ead")):
        example = load_model(ROOT / f"include/models/{name}.yaml.example")
        assert (example.score.kind, example.outcomes.label) == ("value", f"realised_{book}")


def test_a_model_without_outcomes_is_told_why_it_cannot_be_recalibrated(lender):
    loss_model(lender).describe(outcomes=None)
    lender.deliver("2026-01-31", defaults(100, 1))
    lender.run("2026-01-31")
    assert "has no 'outcomes'" in lender.command("recalibrate", "--from", "2026-02-01").err


def test_a_cohort_with_no_order_has_no_ranking_at_its_mix(lender):
    figures = run_months(loss_model(lender), defaults(1, 1)).figures("2026-01", "estimate").value
    assert "mae" in figures
    assert "somers_d_at_mix" not in figures
