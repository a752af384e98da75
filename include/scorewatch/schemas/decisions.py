"""The monitored decision rates, defined over the counts of decision cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DecisionCells = NDArray[np.float64]
DECLINED_PASSED, DECLINED_FAILED, BOOKED_PASSED, BOOKED_FAILED = 0, 1, 3, 4


class Rate(NamedTuple):
    """A rate with `cells` as its numerator, and `cells` plus `others` as its denominator."""

    subject: str
    cells: list[int]
    others: list[int]
    # The template of the text that follows "12 of the 1,000".
    words: str
    advice: str

    def split(self, counts: DecisionCells) -> tuple[float, float]:
        """Return the sums of `counts` over `cells` and over `others`."""
        return float(counts[self.cells].sum()), float(counts[self.others].sum())


PAST_CUTOFF = "past_cutoff_odds"
RATES = {
    PAST_CUTOFF: Rate(
        "cut-off",
        [DECLINED_FAILED, BOOKED_FAILED],
        [DECLINED_PASSED, BOOKED_PASSED],
        "scores {when} are past the cut-off of {cutoff:g}",
        "Find out whether the applicants, an input of the model or its scoring code changed. "
        "If the new share is here to stay, set 'limits.decisions.target' to its odds.",
    ),
    "override_odds": Rate(
        "overrides",
        [BOOKED_FAILED],
        [BOOKED_PASSED],
        "accounts booked {when} had failed the cut-off of {cutoff:g}",
        "Find out who books them, and why. If the cut-off in use has moved, change 'score.cutoff'; "
        "if these overrides are policy, raise 'limits.decisions.overrides'.",
    ),
    "decline_odds": Rate(
        "declines",
        [DECLINED_PASSED],
        [BOOKED_PASSED],
        "rows that passed the cut-off of {cutoff:g} {when} were not booked",
        "Look for a new rule, or a new code that 'scores.booked' lacks. If the cut-off in use has "
        "moved, change 'score.cutoff'; if this is policy, raise 'limits.decisions.declines'.",
    ),
}


def compute_decision_rates(cells: DecisionCells, has_decisions: bool) -> dict[str, float]:
    """Return the approval and override rates that are defined for `cells`, of shape (6,).

    Unless `has_decisions`, approval means passing the cut-off, and there is no override rate.
    """
    declined, booked = cells.reshape(2, 3)
    evaluated_count = declined[:2].sum() + booked[:2].sum()
    if not has_decisions:
        return {"approval_rate": float(booked[0] / evaluated_count)} if evaluated_count else {}
    row_count = cells.sum()
    rates = {"approval_rate": float(booked.sum() / row_count)} if row_count else {}
    if evaluated_count:
        rates["override_rate"] = float((booked[1] + declined[0]) / evaluated_count)
    return rates
