"""Simulated loan applicants, their two scores and their fate."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scorewatch.demo.business import draw_evenly

CUTOFF = 0.09
DOWNTURN_ODDS = 1.9
# Good:bad odds are 20 at 600 points, and double with every 20 points.
POINTS, ODDS, PDO = 600, 20, 20
NO_BUREAU_FILE = -1

# The upper bounds of the bands, and the points of each band and of what lies above the last.
BANDS: dict[str, tuple[list[float], list[int]]] = {
    "bureau_score": ([NO_BUREAU_FILE, 580, 640, 700, 760], [132, 118, 136, 154, 172, 188]),
    "utilisation": ([0.2, 0.4, 0.6, 0.8], [168, 159, 149, 138, 126]),
    "recent_enquiries": ([0, 1, 2], [163, 149, 134, 116]),
}
HOME_POINTS = {"own": 152, "mortgage": 146, "rent": 134}
_ENQUIRY_SHARES = [0.45, 0.30, 0.15, 0.10]


def applicants(seed: list[int], count: int, odds: float, campaign: float = 0) -> pd.DataFrame:
    """`odds` multiplies the true odds of default. `campaign` grows from 0 to 1."""
    random = np.random.default_rng(seed)
    broker = 0.15 + 0.35 * campaign
    shares = [0.6 * (1 - broker), 0.4 * (1 - broker), broker]
    channel = random.choice(["web", "branch", "broker"], count, p=shares)
    means = random.normal(size=count) - 1.7 * campaign * (channel == "broker")
    bureau = random.normal(685, 65, count).clip(350, 900).round()
    frame = pd.DataFrame(
        {
            "channel": channel,
            "annual_income": (42_000 * np.exp(0.35 * means)).round(-1),
            "bureau_score": np.where(random.random(count) < 0.04, NO_BUREAU_FILE, bureau),
            "utilisation": random.beta(2, 2.6, count).round(3),
            "recent_enquiries": random.choice(4, count, p=_ENQUIRY_SHARES),
            "home_ownership": random.choice(list(HOME_POINTS), count, p=[0.2, 0.45, 0.35]),
            "loan_amount": random.integers(4, 50, count) * 500,
        }
    )
    earned: dict[str, NDArray[Any]] = {
        name: np.take(points, np.searchsorted(bounds, frame[name]))
        for name, (bounds, points) in BANDS.items()
    }
    points = sum(earned.values()) + frame["home_ownership"].map(HOME_POINTS).to_numpy()

    def chance(points: NDArray[Any], odds: float) -> NDArray[np.float64]:
        # The scorecard was built on a downturn, and does not see income.
        good_odds = ODDS * 2 ** ((points - POINTS) / PDO) * np.exp(0.5 * means + 0.05)
        return 1 / (1 + good_odds * DOWNTURN_ODDS / odds)

    # The model in use does not see enquiries, so its probability is the mean over them.
    others = points - earned["recent_enquiries"]
    each = [chance(others + won, 1) for won in BANDS["recent_enquiries"][1]]
    probability = np.average(each, axis=0, weights=_ENQUIRY_SHARES).round(6)
    is_approved = (probability < CUTOFF) != (random.random(count) < 0.01)
    defaults = draw_evenly(chance(points, odds), [points, channel, is_approved], random.random())
    # The month end, counted from that of the application, at which a loan is 90 days behind.
    month = random.choice([2, 3, 4, 5], count, p=[0.15, 0.3, 0.3, 0.25])
    return frame.assign(
        pd=probability,
        points=points,
        decision=np.where(is_approved, "approved", "declined"),
        default_month=np.where(defaults, month, np.inf),
        sex=random.choice(["F", "M"], count),
        age=random.triangular(18, 33, 78, count).astype(int),
    )
