"""What is refused of a model of several classes, and what each fault calls for."""

import numpy as np
import pytest
from scipy import stats

from scorewatch.common.errors import UsageError
from scorewatch.config.load import validate_model_settings
from scorewatch.reports.pages.records import one_alert
from tests.reports.test_pages import visit
from tests.support.classes import COLUMNS, ClassLender, classed

CHANCES = [*COLUMNS.values()]


def too_much(frame):
    return frame.assign(p_low=frame.p_low + 0.05 * (frame.index < 400))


def in_percent(frame):
    return frame.assign(**frame[CHANCES] * 100)


def swapped(frame):
    return frame.rename(columns={"p_low": "p_high", "p_high": "p_low"})


def new_class(frame):
    return frame.assign(**{"class": frame["class"].where(frame.index >= 30, "severe")})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"score": {"cutoff": 0.5}}, "'score.cutoff' is for a score of kind probability"),
        ({"score": {"kind": "points"}}, "'score.columns' is for a score of kind classes"),
        ({"score": {"column": "pd"}}, "in place of 'column'"),
        ({"score": {"columns": {}}}, "at least two classes"),
        ({"score": {"columns": {"low": "p", "high": "p"}}}, "'p' cannot stand for both"),
        ({"revenue": {"tn": 1}}, "'revenue.tn' is for a score of kind"),
        ({"revenue": {"cells": {"low": {"hihg": 1}}}}, "'hihg' is no class.*mean 'high'"),
        ({"revenue": {"cells": {}}}, "'revenue' needs 'cells'"),
        ({"outcomes": {"bad": ["high"]}}, "'outcomes.bad' is for a score of kind"),
        ({"outcomes": {"indeterminate": ["low"]}}, "'low' is a class"),
        ({"features": {"p_low": "numeric"}}, "'p_low' is the score"),
    ],
)
def test_a_model_file_that_makes_no_sense_names_the_cause(keys, message):
    sound = {
        "name": "tiers",
        "version": "1",
        "id": "id",
        "score": {"kind": "classes", "columns": COLUMNS},
        "development": {"path": "a.csv"},
        "scores": {"path": "{date}.csv"},
        "outcomes": {"path": "b.csv", "label": "class", "window": "1 month"},
    }
    validate_model_settings(sound)
    with pytest.raises(UsageError, match=message):
        validate_model_settings(
            sound | {name: sound.get(name, {}) | own for name, own in keys.items()}
        )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (too_much, "400 rows whose probabilities (p_low, p_medium, p_high) do not add up to 1"),
        (in_percent, "in percent"),
        (new_class, "30 rows whose 'class' ('severe') is no class of 'score.columns'"),
        (swapped, "'p_low' that is lowest for the accounts of the class 'low'"),
        (lambda it: it.assign(p_low=1.25, p_medium=-0.25, p_high=0), "do not all lie from 0 to 1"),
        (lambda it: it.assign(p_low=1, p_medium=0, p_high=0), "These are decisions"),
        (lambda it: it.drop(columns="p_medium"), "no column 'p_medium'"),
    ],
)
def test_a_faulty_development_sample_is_not_frozen(tmp_path, spoil, message):
    tiers = ClassLender(tmp_path)
    tiers.develop(spoil(classed(2000, 0)))
    result = tiers.command("check")
    assert result.status == 1 and message in result.err


def test_probabilities_rounded_to_two_decimals_add_up(tmp_path):
    tiers = ClassLender(tmp_path)
    rounded = tiers.develop(classed(2000, 0).round(2).astype(dict.fromkeys(CHANCES, "float32")))
    assert (rounded[CHANCES].sum(axis=1) - 1).abs().max() > 0.009
    assert "baseline of 2,000" in tiers.command("check").out


@pytest.mark.parametrize(
    ("spoil", "message", "status", "is_checked"),
    [
        (too_much, "do not add up to 1", 0, True),
        (lambda it: it.assign(p_high=it.p_high / 2), "do not add up to 1", 1, True),
        (in_percent, "in percent", 1, True),
        (swapped, "'p_low' looks like 'p_high'", 1, False),
        (new_class, "is no class of 'score.columns'", 0, True),
    ],
)
def test_a_faulty_delivery_is_one_incident_that_names_the_cause(
    tmp_path, spoil, message, status, is_checked
):
    tiers = ClassLender(tmp_path)
    tiers.deliver("2025-01-31", spoil(classed(4000, 1)))
    assert not is_checked or message in tiers.command("check").err
    tiers.run("2025-02-01", "2025-01-01", status)
    (incident,) = tiers.export("incidents").itertuples()
    assert incident.action == "fix_data" and message in incident.summary


@pytest.mark.parametrize(
    ("drift", "cause", "action"),
    [
        ({}, None, None),
        # This also makes the middle class harder to tell from the rest, which is no lost ranking.
        ({"odds": (1, 1, 5)}, "More accounts in the class 'high' than predicted", "recalibrate"),
        ({"signal": 0.6}, "Weaker ranking", "redevelop"),
        # So far that the columns of the outer classes look as if they had been swapped.
        ({"shift": -1.8}, "Sudden change in income", "review_calibration"),
    ],
)
def test_each_change_is_one_incident_with_its_action(tmp_path, drift, cause, action):
    tiers = ClassLender(tmp_path).describe(segments=["channel"])
    for day in ("2025-01-31", "2025-02-28"):
        tiers.deliver(day, n=8000, **drift)
    tiers.run("2025-03-01", "2025-01-01")
    incidents = tiers.export("incidents")[["cause", "action"]].to_numpy().tolist()
    assert incidents == ([[cause, action]] if cause else [])
    if cause is None:
        statuses = tiers.figures("2025-02", "class").status
        assert set(statuses[["psi", "macro_auc", "share_gap", "net_revenue_per_account"]]) == {
            "green"
        }


@pytest.mark.parametrize(("short_by", "alerts"), [(0, 1), (1, 0)])
def test_the_classes_share_the_significance_level(tmp_path, short_by, alerts):
    tiers, frame = ClassLender(tmp_path), classed(400, 1)
    counts = np.arange(400)
    two_sided = 2 * stats.beta.cdf(frame.p_high.mean(), counts + 0.5, 400 - counts + 0.5)
    lacking = np.argmax(two_sided < 0.01 / 3) - short_by - (frame["class"] == "high").sum()
    others = frame[frame["class"] != "high"]
    frame.loc[others.nlargest(3 * lacking, "p_high").index[::3], "class"] = "high"
    tiers.deliver("2025-01-31", frame)
    tiers.run("2025-02-01", "2025-01-01")
    assert (frame["class"] == "high").sum() > 1.25 * frame.p_high.sum()
    assert len(tiers.alerts("calibration")) == alerts


@pytest.mark.parametrize("is_random", [False, True])
def test_outcomes_that_lack_half_of_one_class_are_not_believed(tmp_path, is_random):
    tiers, frame = ClassLender(tmp_path), classed(4000, 1, odds=(1, 1, 1.2 - 0.2 * is_random))
    lost = (frame if is_random else frame[frame["class"] == "high"]).index[:300]
    frame.loc[lost, "class"] = None
    tiers.deliver("2025-01-31", frame)
    tiers.run("2025-02-01", "2025-01-01")
    status = tiers.figures("2025-01", "class").status["share_gap"]
    assert status == ("green" if is_random else "inconclusive")
    assert ["'high'" in it for it in tiers.alerts("data").summary] == [True] * (not is_random)


def test_an_alert_on_one_classs_ranking_has_that_classs_chart_and_limits(tmp_path):
    tiers, frame = ClassLender(tmp_path), classed(8000, 1)
    mixed = frame.index[(frame["class"] != "low") & (frame.index % 3 == 0)]
    frame.loc[mixed, "class"] = frame["class"][mixed].sample(frac=1, random_state=0).to_numpy()
    tiers.deliver("2025-01-31", frame)
    tiers.run("2025-02-01", "2025-01-01")
    (alert,) = tiers.alerts("ranking").itertuples()
    assert (alert.metric, alert.severity) == ("class_gini_fall", "amber")
    drawn = one_alert(visit(tiers.model), alert.id).card("class-auc").chart.datasets
    lines = {row["series"]: row["y"] for row in drawn["lines"]}
    place = (lines["Amber limit"] - lines["Actual"]) / (lines["Amber limit"] - lines["Red limit"])
    assert 0.1 + 0.1 * place == pytest.approx(alert.value)


def test_the_order_of_the_classes_is_frozen(tmp_path):
    tiers = ClassLender(tmp_path)
    tiers.deliver("2025-01-31", n=100)
    tiers.run("2025-01-31")
    tiers.describe(score={"columns": dict(reversed(COLUMNS.items()))})
    assert "changes score.columns" in tiers.command("check").err
