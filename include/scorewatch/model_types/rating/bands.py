"""A cohort's score bands, which for a rating are its grades."""

from typing import NamedTuple

import numpy as np

from scorewatch.config.columns import Score
from scorewatch.metrics.results import Band, Performance
from scorewatch.metrics.sums import Floats


class GradeCounts(NamedTuple):
    """Of the grades that have accounts, the safest first."""

    names: list[str]
    accounts: Floats
    bads: Floats


def by_grade(score: Score, performance: Performance) -> dict[str, Band]:
    """The grades that have accounts, the safest first."""
    step = -1 if score.higher_is_safer else 1
    rising = score.performing[::step]
    return {rising[band.index].name: band for band in performance.bands[::step]}


def effective_counts(score: Score, performance: Performance) -> GradeCounts:
    """Accounts that were rated again count for less."""
    bands = by_grade(score, performance)
    counts = np.array([(band.n, band.bads) for band in bands.values()]).reshape(-1, 2)
    return GradeCounts([*bands], *counts.T / performance.design_effects.bads)
