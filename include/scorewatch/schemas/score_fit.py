"""The additive fit of the development score, which attributes its later changes to features."""

from typing import Literal

from pydantic import BaseModel

type ScoreUnit = Literal["log-odds", "points", "grades", "value"]


class ScoreFit(BaseModel):
    """All values are in `unit`."""

    unit: ScoreUnit
    # Adjusted for the number of fitted bins.
    r_squared: float
    # The development rows that the effects were fitted on.
    row_count: int
    # By fitted feature, each bin's effect. None for a bin that had no rows.
    effects: dict[str, list[float | None]]
    # Over the whole development sample.
    standard_deviation: float
    # The mean development score of each segment that has scored rows.
    segment_means: dict[str, float]
    # The mean development score in each bin of the score. None for a bin without usable scores.
    bin_means: list[float | None]
