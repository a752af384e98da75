"""Each kind's figures, recomputed by other libraries from the rows that `accounts` writes."""

import json
import stat
from datetime import date

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import logit
from sklearn import metrics

from scorewatch.pipeline.run import run_step
from tests.reports.world import NEVER_STALE, Markup
from tests.support import panel, rated_book, workouts
from tests.support.classes import CELLS, COLUMNS, ClassLender
from tests.support.lender import OUTCOMES, applicants, scorewatch

FATES = ("already_bad", "good", "bad", "indeterminate", "unknown", "unscored")


def accounts(lender, period, *options, suffix="csv"):
    file = lender.folder / f"out/accounts.{suffix}"
    result = lender.command("accounts", "--period", period, "-o", file, *options)
    assert result.status == 0, result.err
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and [*file.parent.glob(".*")] == []
    if suffix == "parquet":
        return pd.read_parquet(file)
    return pd.read_csv(file, dtype={"id": str})


def assert_reported(lender, period, recomputed, **whose):
    reported = lender.figures(period, **whose).value
    assert recomputed == pytest.approx({name: reported[name] for name in recomputed}, rel=1e-6)


def assert_listed(lender, period, *aspects):
    """The folder's commands know no kind, and show each one's own figures."""
    (listed,) = json.loads(scorewatch("status", lender.folder, "--json").out)
    assert listed["state"] not in ("broken", "no_data") and listed["score_psi"] >= 0
    pack = lender.folder / "committee.html"
    assert scorewatch("report", lender.folder, "-o", pack, "--period", period).status == 0
    assert all(map(Markup(pack.read_text()).shows, aspects))


def of_goods_and_bads(rows):
    measured = rows.dropna(subset=["score", "outcome"])
    bad, chance = measured.outcome, measured.probability
    weight = measured.get("weight", pd.Series(1.0, measured.index))
    false_rate, true_rate, _ = metrics.roc_curve(bad, chance, sample_weight=weight)
    auc = metrics.roc_auc_score(bad, chance, sample_weight=weight)
    fit = sm.GLM(bad, sm.add_constant(logit(chance)), sm.families.Binomial(), var_weights=weight)
    fates = rows.fate.value_counts()
    return {
        **{f"accounts_{fate}": fates.get(fate, 0) for fate in FATES},
        "accounts_scored": len(rows),
        "accounts_booked": rows.booked.sum(),
        "coverage": 1 - fates.get("unknown", 0) / rows.booked.sum(),
        "auc": auc,
        "gini": 2 * auc - 1,
        "ks": np.abs(true_rate - false_rate).max(),
        "bads": bad @ weight,
        "bad_rate": np.average(bad, weights=weight),
        "expected_bads": chance @ weight,
        "brier": metrics.brier_score_loss(bad, chance, sample_weight=weight),
        **dict(zip(("calibration_intercept", "calibration_slope"), fit.fit().params, strict=True)),
    }


def of_decisions(rows):
    measured = rows.dropna(subset=["score", "outcome"])
    cells = metrics.confusion_matrix(measured.outcome, measured.past_cutoff).ravel()
    return dict(zip(("tn", "fp", "fn", "tp"), cells, strict=True)) | {
        "f1": metrics.f1_score(measured.outcome, measured.past_cutoff),
        "net_revenue": rows.net_revenue.sum(),
        "net_revenue_per_account": rows.net_revenue.mean(),
        "book_revenue": rows.book_revenue.sum(),
        "book_revenue_per_account": rows.book_revenue.mean(),
        "override_revenue": rows.book_revenue[rows.past_cutoff == 1].sum(),
    }


def of_a_month(rows, places):
    """The figures whose errors take accounts as independent, and those that need a day's queue."""
    place = rows.groupby("scored_on").score.rank(ascending=False)
    measured = rows.assign(is_reviewed=place <= places).dropna(subset=["score", "outcome"])
    bad, chance, said = measured.outcome, measured.probability, measured.past_cutoff
    wins = chance[bad == 1].to_numpy()[:, None] > chance[bad == 0].to_numpy()
    reviewed, bands = bad[measured.is_reviewed], measured.groupby("band")
    size, excess = bands.size(), bands.outcome.sum() - bands.probability.sum()
    mean = bands.probability.mean()
    binomial, spread = sm.families.Binomial(), chance * (1 - chance)
    earned = measured.sort_values("score").book_revenue.cumsum()
    best = earned[measured.score < rows.cutoff[0]].max()
    assert (measured.reviewed == measured.is_reviewed).all()
    return {
        "goods": (1 - bad).sum(),
        "accounts_left_early": 0,
        "accuracy": metrics.accuracy_score(bad, said),
        "recall": metrics.recall_score(bad, said),
        "specificity": metrics.recall_score(bad, said, pos_label=0),
        "precision": metrics.precision_score(bad, said),
        "auc_se": np.hypot(stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1))),
        "average_precision": metrics.average_precision_score(bad, chance),
        "expected_bad_rate": chance.mean(),
        "jeffreys_p": stats.beta.cdf(chance.mean(), bad.sum() + 0.5, (1 - bad).sum() + 0.5),
        "hosmer_lemeshow_p": stats.chi2.sf(
            (excess**2 / (size * mean * (1 - mean))).sum(), len(size)
        ),
        "spiegelhalter_z": (bad - chance)
        @ (1 - 2 * chance)
        / ((1 - 2 * chance) ** 2 @ spread) ** 0.5,
        "intercept_shift": sm.GLM(bad, np.ones(len(bad)), binomial, logit(chance))
        .fit()
        .params.item(),
        "net_revenue_se": rows.net_revenue.sem(),
        "book_revenue_se": rows.book_revenue.sem(),
        "mean_absolute_amount": rows.net_revenue.abs().mean(),
        "book_mean_absolute_amount": rows.book_revenue.abs().mean(),
        "best_net_revenue": best,
        "best_cutoff": measured.score[
            measured.score > measured.score[earned[earned == best].index[0]]
        ].min(),
        "best_cutoff_gain": best - rows.net_revenue.sum(),
        "reviewed": len(reviewed),
        "reviewed_bads": reviewed.sum(),
        "precision_at_capacity": reviewed.mean(),
        "recall_at_capacity": reviewed.sum() / bad.sum(),
    }


def awkward(seed, first_id):
    """With padded ids, overrides, unusable scores, and outcomes that are open or never come."""
    rows, random = applicants(2500, seed), np.random.default_rng([seed, 1])
    luck = random.random(len(rows))
    return rows.assign(
        id=[f"{number:07}" for number in range(first_id, first_id + len(rows))],
        pd=rows.pd.mask(luck > 0.995),
        sex=random.choice(["F", "M"], len(rows)),
        decision=np.where((rows.pd < 0.3) | (luck < 0.4), "yes", "no"),
        status=np.select([luck < 0.02, luck < 0.03], ["open", ""], rows.bad.astype(str)),
        cash=(rows.amount * np.where(rows.bad, -0.4, 0.1) * (1 + luck)).round(2),
        weight=np.where(rows.bad, 1, 2.5),
    )


def test_a_scorecard_with_cash_a_new_cut_off_capacity_and_groups(lender):
    lender.describe(
        score={"capacity": 10},
        segments=["channel"],
        fairness={"sex": {"reference": "M"}},
        development={"weight": "weight"},
        scores={"cadence": "monthly", "booked": {"column": "decision", "values": ["yes"]}},
        outcomes=OUTCOMES | {"path": "known.csv", "label": "status", "indeterminate": ["open"]},
        revenue={"realised": "cash"},
        schedule=NEVER_STALE,
    )
    lender.develop(awkward(0, 0).dropna())
    # A fifth of each month's accounts were scored in the month before.
    months = [awkward(number + 1, number * 2000) for number in range(3)]
    for day, rows in zip(panel.month_ends("2025-01-31", 3), months, strict=True):
        lender.deliver(day, rows.drop(columns=["status", "cash"]))
    known = pd.concat(months).drop_duplicates("id").query("status != ''")
    lender.write("known.csv", known[["id", "status", "cash"]])
    lender.run("2025-01-31", first="2025-01-01")
    lender.describe(score={"cutoff": 0.25}, scores={"until": "2025-03-31"}).run("2025-05-31")

    rows = accounts(lender, "2025-Q1")
    assert rows.id.tolist() == pd.concat(months).id.tolist()
    assert rows.groupby("cohort").cutoff.first().tolist() == [0.3, 0.25, 0.25]
    assert set(rows.fate) == {"declined", *FATES[1:]}
    assert rows.dropna(subset="book_revenue").id.is_unique
    assert_reported(lender, "2025-Q1", of_goods_and_bads(rows) | of_decisions(rows))
    web = rows[rows.channel == "web"]
    assert_reported(lender, "2025-Q1", of_goods_and_bads(web), segment="channel=web")

    march = accounts(lender, "2025-03", suffix="parquet")
    measured = march.dropna(subset=["score", "outcome"])
    recomputed = of_goods_and_bads(march) | of_decisions(march) | of_a_month(march, places=10 * 31)
    assert_reported(lender, "2025-03", recomputed)
    # What is left is of the deliveries, or rests on development too, but for the error of KS.
    left = set(lender.figures("2025-03").value.dropna().index) - set(recomputed)
    others = ("psi", "kl", "entropy", "_rate", "queue", "at_mix", "ks_se")
    assert [name for name in left if not any(part in name for part in others)] == []
    approved = march.groupby("sex").booked.mean()
    ratio = {"adverse_impact_ratio": approved.F / approved.M}
    assert_reported(lender, "2025-03", ratio, segment="sex=F")
    bands = lender.export("calibration").query("period == '2025-03' and segment == 'all'")
    assert measured.groupby("band").outcome.sum().to_dict() == bands.set_index("bin").bads.to_dict()

    baseline = accounts(lender, "development")
    assert "id" not in baseline
    earned = {"net_revenue": (baseline.net_revenue * baseline.weight).sum()}
    assert_reported(lender, "development", of_goods_and_bads(baseline) | earned)
    assert_listed(lender, "2025-05", "Gini", "Book revenue")


def test_a_rating_followed_through_its_statuses(lender):
    random = np.random.default_rng(0)
    lender.keys["score"] = {"column": "grade", "kind": "grade", "grades": rated_book.GRADES}
    lender.describe(
        features={},
        scores={"path": "book.parquet", "date": "day", "cadence": "monthly", "booked": "all"},
        outcomes=panel.STATUSES | {"path": "book.parquet", "date": "day", "window": "3 months"},
        schedule=NEVER_STALE,
    )
    lender.develop(rated_book.development(random))
    book = lender.write("book.parquet", rated_book.rated_book(random, 3000, 7))
    lender.run("2022-07-31", first="2022-01-01")

    rows = accounts(lender, "2022-Q1")
    assert rows.grade.tolist() == book[book.day <= "2022-03-31"].grade.tolist()
    assert (rows.fate[rows.grade == "DEF"] == "already_bad").all()
    left = {"accounts_left_early": rows.left_early.sum()}
    assert_reported(lender, "2022-Q1", of_goods_and_bads(rows) | left, subject="grade")
    assert (rows.outcome_on > rows.scored_on)[rows.fate == "bad"].all()
    assert_listed(lender, "2022-07", "Gini", "Bad rate")


def test_a_loss_model_with_open_workouts(lender):
    months = [workouts.defaults(800, seed) for seed in (1, 2, 3)]
    months[2].loc[::50, "lgd"] = np.nan
    workouts.loss_model(lender, score={"exposure": "owed"}, schedule=NEVER_STALE)
    workouts.run_months(lender, *months)

    rows = accounts(lender, "2026-Q1")
    closed = rows[rows.fate == "measured"]
    assert closed.outcome.tolist() == pd.concat(months).lgd.dropna().tolist()
    assert rows.exposure.tolist() == pd.concat(months).owed.tolist()
    recomputed = {
        "mean_predicted": closed.score.mean(),
        "mean_actual": closed.outcome.mean(),
        "bias": (closed.outcome - closed.score).mean(),
        "mae": metrics.mean_absolute_error(closed.outcome, closed.score),
        "rmse": metrics.root_mean_squared_error(closed.outcome, closed.score),
        "spearman": stats.spearmanr(closed.outcome, closed.score).statistic,
        "accounts_unknown": (rows.fate == "unknown").sum(),
    }
    assert_reported(lender, "2026-Q1", recomputed, subject="estimate")
    assert_listed(lender, "2026-04", "AUC")


def test_a_model_of_classes(tmp_path):
    lender = ClassLender(tmp_path).describe(schedule=NEVER_STALE)
    lender.deliver("2026-01-31")
    lender.run("2026-02-02", first="2026-01-01")

    rows, classes = accounts(lender, "2026-01"), sorted(COLUMNS)
    chances = rows[[f"probability:{name}" for name in classes]].to_numpy()
    aucs = map(
        metrics.roc_auc_score, (rows.outcome == name for name in classes), chances.T, strict=True
    )
    money = [CELLS[actual].get(said, 0) for actual, said in rows[["outcome", "score"]].to_numpy()]
    assert rows.net_revenue.tolist() == money
    recomputed = {
        "accuracy": metrics.accuracy_score(rows.outcome, rows.score),
        "macro_f1": metrics.f1_score(rows.outcome, rows.score, average="macro"),
        "macro_auc": np.mean([*aucs]),
        "net_revenue": sum(money),
    }
    assert_reported(lender, "2026-01", recomputed, subject="class")
    assert_listed(lender, "2026-02", "Net revenue")


def test_versions_are_told_apart_and_what_cannot_be_vouched_for_is_not_written(lender):
    def refusal(period, name="rows.csv"):
        result = lender.command("accounts", "--period", period, "-o", lender.folder / name)
        assert (lender.folder / "rows.csv").read_text() == "kept"
        return result.status, result.err

    (lender.folder / "rows.csv").write_text("kept")
    lender.describe(outcomes=OUTCOMES, scores={"cadence": "irregular"}, segments=["channel"])
    assert "has no results" in refusal("2025-01")[1]
    old = lender.deliver(
        "2025-01-10", applicants(600, 1).assign(id=lambda it: "=" + it.id.astype(str))
    )
    lender.run("2025-01-10")
    lender.describe(version="2", scores={"from": "2025-01-11"}).deliver("2025-01-20", n=900)
    lender.deliver("2025-02-20", n=900)
    lender.run("2025-03-10")

    assert len(accounts(lender, "2025-01")) == 900
    assert accounts(lender, "2025-01", "--version", "1").id.tolist() == ("'" + old.id).tolist()
    said = lender.command("accounts", "--period", "2025-01", "-o", lender.folder / "new.csv").err
    assert "--version 1" in said
    assert refusal("2025-02") == (
        1,
        "The 2025-02 cohort has no figures yet: matures on 2025-03-31.\n",
    )
    assert refusal("2024-12")[0] == 1
    assert refusal("2025-01-20")[0] == refusal("2025-01", "rows.xlsx")[0] == 2

    lender.deliver("2025-01-20", n=700)
    run_step("count", lender.model, date(2025, 3, 10), date(2025, 1, 20))
    assert "no longer gives the accounts" in refusal("2025-01")[1]
    lender.describe(retention="1 day").run("2025-03-11")
    assert "have been deleted" in refusal("2025-01")[1]
