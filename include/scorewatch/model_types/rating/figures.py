"""A binary model's figures, with the order of the grades; and a proposal of new PDs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from scorewatch.config.model import Model
from scorewatch.ledger.cohort_metrics import Months, Pool
from scorewatch.metrics.calibration import compute_jeffreys_p
from scorewatch.metrics.results import Performance
from scorewatch.model_types.binary.figures import FIGURES as BINARY
from scorewatch.model_types.rating.bands import effective_counts
from scorewatch.schemas.proposal import Proposal


def _graded(measure: Callable[..., Performance]) -> Callable[..., Performance]:
    def measure_grades(model: Model, *given: Any) -> Performance:
        performance = measure(model, *given)
        _, accounts, bads = effective_counts(model.score, performance)
        if not len(accounts):
            return performance
        figures = {"grades_out_of_order": float(np.count_nonzero(np.diff(bads / accounts) < 0))}
        if model.score.grade_pds and not model.score.gives_probability:
            # Points that have no scaling still promise their grades' PDs.
            expected = sum(band.expected or 0 for band in performance.bands)
            rate = expected / sum(band.n for band in performance.bands)
            figures |= {"expected_bads": expected, "expected_bad_rate": rate}
            totals = map(np.array, (accounts.sum(), bads.sum(), rate))
            figures["jeffreys_p"] = compute_jeffreys_p(*totals).item()
        performance.figures.update(figures)
        for name in figures:
            performance.undefined.pop(name, None)
        return performance

    return measure_grades


def _propose(model: Model, pools: list[tuple[Months, Pool[Any]]]) -> Proposal | None:
    """Named grades get new PDs. No account changes its grade, so no decision changes."""
    score = model.score
    if not score.has_grade_names:
        return BINARY.propose(model, pools)
    if (proposal := BINARY.propose(model.with_cutoff(None), pools)) is None:
        return None
    new = proposal.recalibration.apply(score, score.grade_pds).tolist()
    return proposal.model_copy(update={"table": [*zip(score.grade_pds, new, strict=True)]})


FIGURES = BINARY._replace(
    measure=_graded(BINARY.measure),
    measure_baseline=_graded(BINARY.measure_baseline),
    propose=_propose,
)
