"""Drafting, comparing and Python for a model of several classes."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy import stats
from sklearn import metrics

import scorewatch as sw
from tests.classes.test_figures import NAMES, by_scikit_learn, earned, predicted
from tests.support.classes import CELLS, COLUMNS, ClassLender, classed
from tests.support.lender import applicants, scorewatch

pytestmark = pytest.mark.filterwarnings("ignore:The y_pr")


@pytest.mark.parametrize(
    ("columns", "classes"),
    [
        (["p_low", "p_medium", "p_high"], ["low", "medium", "high"]),
        (["proba_0", "proba_1", "proba_2"], ["0", "1", "2"]),
        (["prepaid_prob", "paid_prob", "written_off_prob"], ["Prepaid", "Paid", "Written off"]),
    ],
)
def test_a_draft_finds_the_classes_and_is_ready_to_run(tmp_path, columns, classes):
    frame, names = classed(2000, 1), dict(zip(NAMES, classes, strict=True))
    frame = frame.assign(segment=predicted(frame), tier=frame.pop("class"), share=frame.amount / 5)
    frame = frame.replace({"segment": names, "tier": names})
    frame = frame.rename(columns=dict(zip(COLUMNS.values(), columns, strict=True)))
    frame.to_csv(sample := tmp_path / "development.csv", index=False)
    frame[["id", "tier"]].to_csv(outcomes := tmp_path / "outcomes.csv", index=False)
    (file := tmp_path / "m.yaml").write_text(scorewatch("init", sample, "--outcomes", outcomes).out)
    keys = yaml.load(file.read_text(), yaml.BaseLoader)
    assert keys["score"] == {"kind": "classes", "columns": dict(zip(classes, columns, strict=True))}
    assert [*keys["features"]] == ["income", "channel", "amount", "share"]
    file.write_text(file.read_text().replace("# revenue", "revenue"))
    assert "baseline of 2,000 has an accuracy" in scorewatch("check", file).out


def test_a_scorecards_shares_of_spending_are_no_classes(tmp_path):
    frame = applicants(500, 1)
    frame[["spend_food", "spend_fuel", "spend_rest"]] = stats.dirichlet.rvs([1, 1, 1], 500, 1)
    frame.to_csv(sample := tmp_path / "development.csv", index=False)
    assert yaml.safe_load(scorewatch("init", sample).out)["score"]["column"] == "pd"


def test_two_models_are_compared_whatever_the_order_of_their_classes(tmp_path):
    ours, theirs = ClassLender(tmp_path / "a", "ours"), ClassLender(tmp_path / "b", "theirs")
    theirs.describe(score={"columns": {name: COLUMNS[name] for name in ("medium", "high", "low")}})
    frame, chances = classed(3000, 1), [*COLUMNS.values()]
    blurred = frame.assign(**frame[chances] * 0.7 + classed(3000, 2)[chances] * 0.3)
    blurred.p_low += 1e-6  # No two of its probabilities tie.
    blurred.p_high += 2e-6
    for lender, rows in ((ours, frame), (theirs, blurred[::-1])):
        lender.deliver("2025-01-31", rows)
        lender.run("2025-02-01", "2025-01-01")
    said = ours.command("compare", theirs.file).out
    for name in ("accuracy", "macro_auc", "log_loss"):
        figures = [by_scikit_learn(rows)[name] for rows in (frame, blurred)]
        assert re.search(rf"\n{name} +{figures[0]:.4f} +{figures[1]:.4f}\n", said)
    assert "ours ranks better (macro AUC)" in said and "ours gives better prob" in said
    gaps = earned(frame) - earned(blurred)
    p_value = 2 * stats.norm.sf(abs(gaps.mean()) / stats.sem(gaps))
    assert re.search(rf"earns more, by {abs(gaps.sum()):,.2f} .* p = {p_value:.2g}\)", said)
    theirs.describe(score={"columns": {"low": "p_low", "other": "p_high"}}, revenue=None)
    assert "do not have the same classes" in ours.command("compare", theirs.file).err


def test_python_gives_the_same_figures_for_a_frame():
    frame = classed(2000, 1)
    found = sw.performance(frame, COLUMNS, "class", revenue={"cells": CELLS})
    expected = by_scikit_learn(frame) | {"net_revenue": earned(frame).sum()}
    assert found[[*expected]].to_dict() == pytest.approx(expected)
    pair = frame["class"], predicted(frame)
    np.testing.assert_array_equal(
        sw.confusion(frame, COLUMNS, "class"), metrics.confusion_matrix(*pair, labels=NAMES)
    )
    recalls = metrics.recall_score(*pair, labels=NAMES, average=None)
    assert sw.classes(frame, COLUMNS, "class").recall[NAMES].tolist() == pytest.approx(recalls)
    high = sw.calibration(frame, COLUMNS, "class").loc["high"]
    assert high.expected_bads.sum() == pytest.approx(frame.p_high.sum())
    assert sw.gains(frame, COLUMNS, "class").loc["medium"].gain.iloc[-1] == 1


def test_the_example_model_file_is_ready_to_run(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "include/models", tmp_path / "models")
    (data := tmp_path / "data/risk_tiers").mkdir(parents=True)
    classed(500, 1).rename(columns={"class": "tier"}).to_parquet(data / "development.parquet")
    assert "macro AUC" in scorewatch("check", tmp_path / "models/risk_tiers.yaml.example").out
