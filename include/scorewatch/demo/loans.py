"""Personal loans: an application model, and the scorecard that challenges it."""

from datetime import date
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from scorewatch.common.periods import Period, add_months
from scorewatch.demo import applicants as simulated
from scorewatch.demo.business import SEED, SimulatedFeed, SimulatedModel
from scorewatch.demo.story import Story

WINDOW_MONTHS = 6
_APPLICANTS_A_DAY = 400
_DEVELOPMENT_ROWS = 60_000


def models(story: Story) -> list[SimulatedModel]:
    return [
        SimulatedModel(_model_in_use(story), _development(1, odds=1)),
        SimulatedModel(_challenger(story), _development(2, simulated.DOWNTURN_ODDS)),
    ]


def feeds(story: Story) -> list[SimulatedFeed]:
    def scores(day: date) -> pd.DataFrame:
        return _day(story, day).drop(columns="default_month")

    return [
        SimulatedFeed("scores", story.first_day, scores),
        SimulatedFeed("statuses", story.first_day, partial(_statuses, story), is_monthly=True),
    ]


def _development(number: int, odds: float) -> pd.DataFrame:
    frame = simulated.applicants([SEED, 0, number], _DEVELOPMENT_ROWS, odds)
    worst = pd.Series(np.where(np.isfinite(frame.pop("default_month")), 90, 0))
    return frame.assign(days_past_due=worst.where(frame["decision"] == "approved"))


@cache
def _day(story: Story, day: date) -> pd.DataFrame:
    number = (day - story.first_day).days
    frame = simulated.applicants(
        [SEED, 1, number],
        int(_APPLICANTS_A_DAY * (0.7 if day.weekday() >= 5 else 1.1)) + number % 17,
        odds=simulated.DOWNTURN_ODDS if day >= story.downturn else 1,
        campaign=float(np.clip((day - story.campaign).days / 21, 0, 1)),
    )
    frame.insert(0, "loan_id", (number + 1) * 1_000 + frame.index)
    return frame.assign(annual_income=np.nan) if day == story.broken_feed else frame


@cache
def _loans(story: Story, month: Period) -> pd.DataFrame:
    frame = pd.concat(_day(story, day) for day in month.days())
    return frame.loc[frame["decision"] == "approved", ["loan_id", "default_month"]]


def _statuses(story: Story, month_end: date) -> pd.DataFrame:
    """How far behind each recent loan is at the month's end."""
    cohorts = []
    for age in range(WINDOW_MONTHS + 1):
        month = Period.month(add_months(month_end, -age))
        if month.first >= story.first_day:
            loans = _loans(story, month)
            behind = (90 + 30 * (age - loans["default_month"])).clip(lower=0).astype(int)
            cohorts.append(loans[["loan_id"]].assign(as_of=month_end, days_past_due=behind))
    return pd.concat(cohorts)


def _model(name: str, first_day: date, **own: Any) -> dict[str, Any]:
    return {
        "name": name,
        "owner": "Retail credit risk",
        "id": "loan_id",
        **own,
        "segments": ["channel"],
        "scores": {
            "path": "../data/scores/{date}.parquet",
            "from": first_day,
            "booked": {"column": "decision", "values": ["approved"]},
        },
        "outcomes": {
            "path": "../data/statuses/*.parquet",
            "layout": "statuses",
            "label": "days_past_due",
            "bad": {"at_least": 90},
            "date": "as_of",
            "window": f"{WINDOW_MONTHS} months",
        },
        "revenue": {"tn": 0.06, "fn": -0.6, "per": "loan_amount"},
    }


def _model_in_use(story: Story) -> dict[str, Any]:
    return _model(
        "demo_loans",
        story.first_day,
        tier=1,
        score={"column": "pd", "kind": "probability", "cutoff": simulated.CUTOFF},
        features={
            "annual_income": "numeric",
            "bureau_score": {"type": "numeric", "special": [simulated.NO_BUREAU_FILE]},
            "utilisation": "numeric",
            "home_ownership": "categorical",
            "loan_amount": "numeric",
            "channel": "categorical",
        },
        fairness={"sex": {"reference": "M"}, "age": {"edges": [24, 61]}},
    )


def _challenger(story: Story) -> dict[str, Any]:
    features: dict[str, Any] = {"home_ownership": "categorical"}
    scorecard: dict[str, list[dict[str, Any]]] = {
        "home_ownership": [
            {"levels": [level], "points": points} for level, points in simulated.HOME_POINTS.items()
        ]
    }
    for name, (bounds, points) in simulated.BANDS.items():
        features[name] = {"type": "numeric", "edges": bounds}
        bands = [{"up_to": top, "points": won} for top, won in zip(bounds, points, strict=False)]
        scorecard[name] = [*bands, {"points": points[-1]}]
    return _model(
        "demo_scorecard",
        story.downturn,
        tier=3,
        score={
            "column": "points",
            "kind": "points",
            "higher": "safer",
            "cutoff": 580,
            "scaling": {"points": simulated.POINTS, "odds": simulated.ODDS, "pdo": simulated.PDO},
        },
        features=features,
        scorecard=scorecard,
    )
