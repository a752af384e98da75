"""A rating's model file, its grades in deliveries, and its cohorts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from sklearn.metrics import roc_auc_score

import scorewatch
from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.load import load_model, validate_model_settings
from scorewatch.reports.pages.records import one_alert
from tests.reports.test_pages import visit
from tests.support import lender as commands
from tests.support.lender import OUTCOMES
from tests.support.rated_book import GRADES, NAMES, PDS, development
from tests.test_docs import blocks

ROOT = Path(__file__).parents[2]
A, B, DEF = {"name": "A", "pd": 0.01}, {"name": "B", "pd": 0.05}, {"name": "D", "default": True}


def cohort(seed, rows=20_000, odds=1.0):
    """`odds` multiplies every grade's PD, or each grade's."""
    random = np.random.default_rng(seed)
    frame = development(random, rows)
    chances = pd.Series(PDS * odds, NAMES[:-1])[frame.grade].to_numpy()
    return frame.assign(id=seed * 10**6 + frame.index, bad=(random.random(rows) < chances) * 1)


def run_cohorts(bank, months=1, **options):
    days = pd.date_range("2022-01-31", periods=months + 1, freq="ME")
    bank.describe(outcomes=OUTCOMES, scores={"until": days[-2].date()})
    frames = [bank.deliver(day, cohort(seed, **options)) for seed, day in enumerate(days[:-1], 1)]
    bank.run(days[-1], "2022-01-01")
    return frames


@pytest.mark.parametrize(
    ("score", "cause"),
    [
        ({}, "list at least two 'grades'"),
        ({"grades": [B, A]}, "the 'pd' of 'A' is below that of 'B'"),
        ({"grades": [A, B | {"withdrawn": True}]}, "'withdrawn: true', so it takes no 'pd'"),
        ({"grades": [A, A]}, "'A' is listed twice"),
        ({"grades": [DEF, A, B]}, "default grades come last"),
        ({"grades": [A, "B"]}, "'B' has no 'pd'"),
        ({"grades": [A, B | {"pd": 5}]}, "2% is 0.02"),
        ({"grades": [A | {"up_to": 0.02}, B]}, "'up_to' makes a master scale"),
        ({"grades": [A, B], "cutoff": "C"}, "one of A, B"),
        ({"grades": [A, B], "higher": "safer"}, "'score.higher' is for a score of kind"),
        ({"grades": [A, B], "kind": "probability"}, "set 'kind: grade'"),
        (
            {"kind": "points", "higher": "safer"}
            | {"grades": [A | {"up_to": 1}, B | {"up_to": 2}, DEF]},
            "'up_to' must fall",
        ),
    ],
)
def test_a_wrong_scale_is_refused_with_its_cause(score, cause):
    keys = {"name": "m", "version": "1", "development": {"path": "d"}, "scores": {"path": "{date}"}}
    with pytest.raises(UsageError, match=cause):
        validate_model_settings(keys | {"score": {"column": "grade", "kind": "grade"} | score})


def test_an_unknown_grade_is_named_in_development_by_check_and_in_a_delivery(bank):
    renamed = cohort(1, 2000).replace({"grade": {"G": "G-"}})
    bank.deliver("2022-01-31", renamed)
    assert "rows whose 'grade' ('G-') is not in 'score.grades'" in bank.command("check").err
    bank.run("2022-01-31")
    assert bank.export("incidents").action.tolist() == ["fix_data"]
    assert "is not in 'score.grades' ('G-')" in bank.alerts("data").summary.item()
    bank.describe(version="2").develop(renamed)
    assert "development.parquet has 1" in bank.command("check").err


def test_grades_that_share_a_pd_or_look_like_numbers_keep_their_order_and_their_own_tests():
    frame = cohort(1).assign(
        grade=lambda rows: rows.grade.map(dict(zip(NAMES, range(6, 14), strict=True))) * 1.0
    )
    pds = np.maximum(PDS, PDS[2])
    grades = [{"name": f"{name:02}", "pd": pd} for name, pd in enumerate(pds, 6)]
    options = {"kind": "grade", "grades": grades}
    figures = scorewatch.performance(frame, "grade", "bad", cutoff=11, **options)
    assert figures.auc == pytest.approx(roc_auc_score(frame.bad, frame.grade))
    assert figures.tp + figures.fp == (frame.grade >= 11).sum()
    n, bads = frame.groupby("grade").bad.agg(["size", "sum"]).T.to_numpy()
    found = scorewatch.calibration(frame, "grade", "bad", correlation=0, **options)
    assert found.index.tolist() == [grade["name"] for grade in grades]
    assert found.expected_bads.tolist() == pytest.approx(n * pds)
    assert found.correlated_p.tolist() == pytest.approx(stats.binom.sf(bads - 1, n, pds))


def test_a_master_scale_over_points_holds_each_grade_to_its_pd_and_leaves_defaults_out(bank):
    points = dict(zip(NAMES, range(700, 300, -50), strict=True))
    scale = [grade | {"up_to": points[grade["name"]]} for grade in GRADES[:-1]] + GRADES[-1:]
    bank.describe(score={"kind": "points", "higher": "safer", "grades": scale})
    bank.describe(outcomes=OUTCOMES, scores={"until": "2022-01-31"})
    bank.develop(cohort(0).replace({"grade": points}))
    frame = cohort(1, odds=2)
    frame.loc[:4999, ["grade", "bad"]] = "DEF", 1
    bank.deliver("2022-01-31", frame.replace({"grade": points}))
    bank.run("2022-02-28", "2022-01-01")
    found = bank.export("calibration").query("period == '2022-01'").set_index("bin").sort_index()
    accounts = frame[5000:].groupby("grade").size()
    assert found.accounts.to_dict() == accounts.to_dict()
    assert found.expected_bads.tolist() == pytest.approx((accounts * PDS).tolist())
    figures = bank.figures("2022-01", "grade").value
    assert (figures.accounts_already_bad, figures.expected_bads) == pytest.approx(
        (5000, accounts @ PDS)
    )
    assert bank.alerts().kind.tolist() == ["calibration"]


def test_a_probability_on_a_grades_bound_is_in_that_grade():
    scale = [{"name": "A", "up_to": 0.01}, {"name": "B", "up_to": 0.04}, {"name": "C"}]
    frame = pd.DataFrame({"pd": [0.01, 0.0101, 0.04, 0.04, 0.0401], "bad": [0, 0, 0, 1, 1]})
    assert scorewatch.calibration(frame, "pd", "bad", grades=scale).accounts.tolist() == [1, 3, 1]


@pytest.mark.parametrize(
    ("odds", "correlation", "incidents"),
    [
        (1, None, []),
        (1.6, None, [("More bads than predicted", "recalibrate")]),
        ([1, 1, 1, 1, 1, 1.7, 1], 0.05, [("More bads than grade F allows", "review_calibration")]),
        ([1, 1, 0.15, 1, 1, 1, 1], 0.05, [("Grades are out of order", "investigate")]),
        (1.6, 0.05, []),
        (4.5, 0.05, [("More bads than predicted", "recalibrate")]),
    ],
)
def test_each_fault_of_the_grades_has_its_action(bank, odds, correlation, incidents):
    bank.describe(score={"correlation": correlation})
    run_cohorts(bank, odds=np.array(odds), rows=40_000)
    found = bank.export("incidents")
    assert [*zip(found.cause, found.action, strict=True)] == incidents
    if correlation and odds == 1.6:
        assert "correlated defaults" in bank.figures("2022-01", "grade").reason.bad_rate


def test_recalibrating_gives_the_grades_new_pds_and_remediates_the_incident(bank):
    bank.describe(score={"cutoff": "F"}, fairness={"channel": {}})
    run_cohorts(bank, 2, odds=1.8)
    result = bank.command("recalibrate", "--from", "2022-04-01")
    assert "every account keeps its grade" in result.err
    bank.file.write_text(result.out)
    assert bank.model.score.grade_pds == pytest.approx(PDS * 1.8, rel=0.12)
    assert bank.model.score.cutoff == bank.model.score.grade_pds[5]
    bank.deliver("2022-04-30", cohort(9))
    bank.run("2022-04-30")
    assert bank.export("incidents").state.tolist() == ["remediated"]


@pytest.mark.parametrize(
    ("names", "has_pds"),
    [
        ("AAA AA+ AA- A BBB B CCC D", True),
        ("13 12 11 10 9 8 7 DEF", False),
        ("q x b m a z c SD", False),
    ],
)
def test_init_drafts_a_rating_that_checks(bank, names, has_pds):
    names = names.split()
    sample = cohort(0).drop(columns=[] if has_pds else "pd")
    delivered = sample.drop(columns="bad").replace({"grade": {"G": "DEF"}, "pd": {PDS[-1]: 1.0}})
    spelt = {"grade": dict(zip(NAMES, names, strict=True))}
    bank.write("sample.csv", sample.replace(spelt))
    for day in ("2022-01-31", "2022-02-28"):
        bank.deliver(day, delivered.replace(spelt))
    given = ["--score", "grade"] * has_pds
    result = commands.scorewatch(
        "init", bank.folder / "sample.csv", "--scores", bank.folder / "scores", *given
    )
    bank.file.write_text(result.out)
    score = bank.model.score
    assert ([grade.name for grade in score.grades], score.has_default_grade) == (names, True)
    assert score.grade_pds == (list(PDS) if has_pds else [])
    assert bank.command("check").status == 0


def test_a_matrix_in_python_pairs_accounts_by_their_index():
    opening = pd.Series(["A", "A", "A", "B", "B", None], [1, 2, 3, 4, 5, 6])
    closing = pd.Series([None, "D", "A", "B", "A"], [5, 4, 2, 1, 9])
    matrix = scorewatch.migrations(opening, closing, [A, B, DEF])
    assert matrix.to_numpy().tolist() == [[1, 1, 0, 0, 1], [0, 0, 1, 1, 0], [0, 0, 0, 0, 0]]
    assert (matrix.attrs["mwb_upper"], matrix.attrs["p_values"]["A"]["B"]) == (1, 0.5)
    with pytest.raises(DataError, match="closing Series has 1 rows whose 'grade' is not in"):
        scorewatch.migrations(opening, closing, [A, B])


def test_the_manual_and_the_example_file_hold(bank):
    named, scaled = (yaml.safe_load(code) for code in blocks("ratings", "yaml"))
    for keys in (named, scaled):
        assert validate_model_settings(bank.keys | keys).score.has_default_grade
    example = load_model(ROOT / "include/models/behavioural_rating.yaml.example")
    assert example.kind.has_month_ends


@pytest.mark.parametrize(("odds", "named"), [(1, []), ([1, 1, 1, 2, 1, 1, 1], ["Grade D"])])
def test_a_grade_without_a_pd_is_held_against_its_rate_in_development(bank, odds, named):
    bank.describe(score={"grades": [*map(str, NAMES[:-1])]})
    run_cohorts(bank, odds=np.array(odds), rows=40_000)
    assert [summary[:7] for summary in bank.alerts("calibration").summary] == named
    assert "grades without a 'pd'" in bank.figures("2022-01", "grade").reason.jeffreys_p


def test_an_alert_on_one_grade_charts_that_grade(bank):
    bank.describe(score={"correlation": 0.05})
    run_cohorts(bank, odds=np.array([1, 1, 1, 1, 1, 2, 1]), rows=20_000)
    alert = bank.alerts().query("metric == 'grade_actual_to_expected'").iloc[0]
    card = one_alert(visit(bank.model), alert.id).card("part")
    assert "grade 'F'" in card.title
    assert card.chart.datasets["points"][-1]["y"] == pytest.approx(alert.value)
