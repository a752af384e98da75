"""A model of three classes through the commands, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from scorewatch.reports.pages import drift
from tests.reports.test_pages import assert_usable, cards_of, every_page, visit
from tests.reports.test_workbook import calculated
from tests.support.classes import CELLS, COLUMNS, ClassLender, classed

NAMES = [*COLUMNS]


def predicted(frame):
    return np.array(NAMES)[frame[[*COLUMNS.values()]].to_numpy().argmax(axis=1)]


def by_scikit_learn(frame, weight=None):
    actual, guessed, options = frame["class"], predicted(frame), {"sample_weight": weight}
    # It wants the classes in the alphabet's order, and sums of exactly 1 for its own macro AUC.
    chances = frame[[COLUMNS[name] for name in sorted(NAMES)]]
    one_hot = pd.get_dummies(actual)[sorted(NAMES)]
    return {
        "accuracy": metrics.accuracy_score(actual, guessed, **options),
        "macro_f1": metrics.f1_score(actual, guessed, average="macro", **options),
        "macro_auc": metrics.roc_auc_score(one_hot, chances, **options),
        "log_loss": metrics.log_loss(actual, chances, **options),
    }


def earned(frame):
    pairs = zip(frame["class"], predicted(frame), strict=True)
    return np.array([CELLS[actual].get(guess, 0) for actual, guess in pairs])


@pytest.mark.filterwarnings("ignore:The y_pr")
def test_months_quarters_and_segments_have_the_figures_of_scikit_learn(tmp_path):
    tiers = ClassLender(tmp_path).describe(segments=["channel"], revenue={"per": "amount"})
    tiers.describe(outcomes={"indeterminate": ["closed"]}, development={"weight": "amount"})
    months = [classed(1500, seed) for seed in (1, 2, 3)]
    months[0].loc[:19, "class"], months[0].loc[20:29, "class"] = "closed", None
    months[0].loc[30:34, "p_low"] = None
    months[1].loc[0, [*COLUMNS.values(), "class"]] = 0, 0.5, 0.5, "low"
    for day, frame in zip(("2025-01-31", "2025-02-28", "2025-03-31"), months, strict=True):
        tiers.deliver(day, frame.assign(**{"class": frame["class"].str.upper()}))
    tiers.run("2025-04-01", "2025-01-01")
    quarter, development = pd.concat(months)[35:], classed(10_000, 0)
    rows = tiers.export("measurements").set_index(["period", "segment", "subject", "metric"])
    value, confusion = rows.value.sort_index(), tiers.export("confusion")
    for key, frame, weight in (
        (("2025-02", "all"), months[1], None),
        (("2025-Q1", "all"), quarter, None),
        (("2025-Q1", "channel=web"), quarter[quarter.channel == "web"], None),
        (("development", "all"), development, development.amount),
    ):
        expected = by_scikit_learn(frame, weight)
        expected["net_revenue"] = np.sum(earned(frame) * frame.amount ** (1 + (weight is not None)))
        assert value[(*key, "class")][[*expected]].to_dict() == pytest.approx(expected, rel=1e-10)
        labelled = frame["class"], predicted(frame)
        options = {"labels": NAMES, "sample_weight": weight}
        own = confusion[(confusion.period == key[0]) & (confusion.segment == key[1])]
        matrix = own.pivot_table("accounts", "actual", "predicted").loc[NAMES, NAMES]
        np.testing.assert_allclose(matrix, metrics.confusion_matrix(*labelled, **options))
        rates = zip(*metrics.precision_recall_fscore_support(*labelled, **options), strict=True)
        for (name, column), rate in zip(COLUMNS.items(), rates, strict=True):
            pair = frame["class"] == name, frame[column]
            scores = metrics.roc_auc_score, metrics.brier_score_loss
            found = value[(*key, column)]
            assert found[
                ["precision", "recall", "f1", "class_accounts", "auc", "brier"]
            ].tolist() == pytest.approx(
                [*rate, *(it(*pair, sample_weight=weight) for it in scores)]
            )
    counts = value["2025-01", "all", "class"].filter(regex="indeterminate|unknown|unscored")
    assert counts.tolist() == [20, 10, 5]
    bins = tiers.export("bins").query("period == '2025-02' and segment == 'all'")
    assert set(bins.subject) == {"class", *COLUMNS.values(), "income", "channel"}
    shown = bins[bins.subject == "class"].set_index("bin")["count"].to_dict()
    assert shown == pd.Series(predicted(months[1])).value_counts().to_dict()
    february = "period == '2025-02' and segment == 'all' and `class` == 'high'"
    bands, high = tiers.export("calibration").query(february), months[1]["class"] == "high"
    assert bands[["bads", "expected_bads"]].sum().tolist() == pytest.approx(
        [high.sum(), months[1].p_high.sum()]
    )
    gain = tiers.export("gains").query(f"{february} and depth == 0.1").gain.item()
    assert gain == pytest.approx(
        high[months[1].p_high.nlargest(150).index].sum() / high.sum(), 0.02
    )


def test_a_troubled_model_has_its_pages_email_pack_and_workbook(tmp_path, home):
    tiers = ClassLender(tmp_path).describe(segments=["channel"])
    # In January no account is in the middle class, and none is predicted to be in the last.
    january = classed(300, 1).query("`class` != 'medium' and p_high < 0.3")
    tiers.deliver("2025-01-31", january)
    tiers.deliver("2025-02-28", odds=(1, 1, 3))
    tiers.run("2025-03-01", "2025-01-01")
    medium, high = (tiers.figures("2025-01", column) for column in ("p_medium", "p_high"))
    assert medium.reason["auc"] == "no account is in this class"
    assert high.status["precision"] == "undefined" and high.value["f1"] == 0
    assert tiers.figures("2025-01", "class").value["macro_f1"] == pytest.approx(
        metrics.f1_score(january["class"], predicted(january), average="macro")
    )
    pages = [
        *every_page(tiers.model, "class"),
        *every_page(tiers.model, "p_high", cohort="2025-01"),
    ]
    assert_usable(pages)
    assert {"confusion", "classes", "gains-2", "calibration-2"} <= {
        it.id for it in cards_of(*pages)
    }
    tiles = {tile.title: tile for tile in drift.overview(visit(tiers.model)).tiles}
    assert tiles["Features moved"].value.endswith(" of 2")
    assert "'high'" in "".join(it.read_text() for it in (home / "outbox").glob("*.eml"))

    for name in ("pack.html", "pack.xlsx"):
        assert tiers.command("report", "-o", tmp_path / name).status == 0
    assert "Predicted medium" in (tmp_path / "pack.html").read_text()
    sheets = calculated(tmp_path / "pack.xlsx")
    for name in ("Classes", "All classes"):
        recomputed = sheets[name].filter(like="Recomputed")
        reported = sheets[name].filter(like="Reported").apply(pd.to_numeric, errors="coerce")
        assert recomputed.shape[1] == 3 and recomputed.notna().any().all()
        np.testing.assert_allclose(recomputed, reported)
    refusal = tiers.command("recalibrate", "--from", "2025-04-01")
    assert refusal.status == 2 and "refitted together" in refusal.err


def test_accounts_that_are_scored_again_do_not_narrow_the_errors(tmp_path):
    tiers, frame = ClassLender(tmp_path), classed(1000, 1)
    for place, day in enumerate(("2025-01-31", "2025-02-28", "2025-03-31")):
        tiers.deliver(day, frame[place:])
    tiers.run("2025-04-01", "2025-01-01")
    for column, error in (("p_high", "auc_se"), ("class", "net_revenue_se")):
        month, quarter = (tiers.figures(it, column).value[error] for it in ("2025-01", "2025-Q1"))
        assert quarter == pytest.approx(month, rel=0.02)
