"""Propose a recalibration from earlier cohorts, and try it on a later one."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import rel_entr

from scorewatch.common.periods import Period
from scorewatch.config.columns import Score
from scorewatch.config.model import Model
from scorewatch.ledger.cohort_metrics import Pool, Split
from scorewatch.metrics.evidence import Evidence, compute_calibration_evidence
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.performance import measure_summary
from scorewatch.metrics.recalibration import (
    Recalibration,
    evaluate_recalibration,
    fit_recalibration,
    rescore_summary,
)
from scorewatch.metrics.results import Performance
from scorewatch.metrics.scale import logistic, to_log_odds, to_risk
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.summary import Summary
from scorewatch.metrics.sums import dot
from scorewatch.model_types.binary.proposal import OddsProposal
from scorewatch.model_types.month_choice import MonthChoice
from scorewatch.schemas.proposal import Proposal
from scorewatch.schemas.text_formatting import format_month_range

# In log-odds, far beyond any real error.
WIDEST_SHIFT = 50

# Accounts, bads and expected bads, of the whole and then of each half.
_BadCounts = NDArray[np.float64]


def choose_cohorts(model: Model, months: dict[Period, Performance]) -> Split:
    sums = {
        month: _groups(measured)
        for month, measured in months.items()
        if "expected_bads" in measured.figures
    }
    return _choice(model).split(sums)


def _groups(measured: Performance) -> _BadCounts:
    whole = (measured.n, measured.figures["bads"], measured.figures["expected_bads"])
    halves = [(half.n, half.bads, half.expected or 0) for half in measured.halves]
    return np.array([whole, *(halves or [whole, (0, 0, 0)])]) / measured.design_effects.bads


def _choice(model: Model) -> MonthChoice:
    limits = model.limits.calibration

    def evidence(groups: _BadCounts) -> list[Evidence]:
        target, correlation = limits.target, model.score.correlation
        return [
            compute_calibration_evidence(n, bads, due, target, correlation)
            for n, bads, due in groups
            if n
        ]

    def misfit(groups: _BadCounts) -> float:
        n, bads, expected = groups[1:].T
        due = np.clip(expected * limits.target, 1e-9 * n, (1 - 1e-9) * n)
        return float((rel_entr(bads, due) + rel_entr(n - bads, n - due)).sum())

    return MonthChoice(limits, evidence, misfit, lambda groups: groups[0, 1])


def propose(
    model: Model,
    earlier: tuple[list[Period], Pool[Summary]],
    later: tuple[list[Period], Pool[Summary]] | None = None,
) -> Proposal | None:
    """Fit on the `earlier` months' pooled accounts, and try it on the `later` ones'."""
    score, limits, (months, pool) = model.score, model.limits.calibration, earlier
    fit = fit_recalibration(pool.summary, score, pool.effects.bads)
    if isinstance(fit, Undefined) or (counts := pool.summary.tally) is None:
        return None
    if limits.target != 1:
        if (intercept := _level(counts, score, fit.slope, limits.target)) is None:
            return None
        fit = fit.model_copy(update={"intercept": intercept})
    deciles = to_risk(score, counts.quantiles(np.array([0.01, *np.arange(1, 10) / 10, 0.99])))
    cutoffs = [] if score.cutoff is None else [score.cutoff]
    old = sorted({*(float(f"{decile:.3g}") for decile in deciles), *cutoffs})
    proposal = OddsProposal(
        fitted_on=format_month_range(months),
        recalibration=fit,
        formula=_formula(score, fit),
        table=list(zip(old, fit.apply(score, old).tolist(), strict=True)),
        cutoffs=next(
            ((today, fit.compute_equivalent_cutoff(score, today)) for today in cutoffs), None
        ),
    )
    return _tried(proposal, model, *later) if later else proposal


def _tried(proposal: Proposal, model: Model, months: list[Period], pool: Pool[Summary]) -> Proposal:
    score, limits, fit = model.score, model.limits.calibration, proposal.recalibration
    trial = evaluate_recalibration(
        fit, pool.summary, score, limits.target, has_declined=pool.has_declined
    )
    if isinstance(trial, Undefined) or pool.summary.tally is None:
        return proposal
    after = measure_summary(rescore_summary(pool.summary, fit, score), score, [], pool.effects)
    return proposal.model_copy(
        update={
            "tried_on": format_month_range(months),
            "trial": trial,
            "later_shift": _level(pool.summary.tally, score, 1, limits.target),
            "is_still_off": _choice(model).is_off(_groups(after)),
            "is_half_off": _choice(model).is_half_off(_groups(after)),
        }
    )


def _level(counts: ScoreCounts, score: Score, slope: float, target: float) -> float | None:
    """The intercept that makes actual/expected bads equal the target, if any does."""
    old = to_log_odds(score, to_risk(score, counts.risk))
    assert old is not None

    def excess(intercept: float) -> float:
        return dot(counts.accounts, logistic(intercept + slope * old)) - counts.all_bads / target

    if not excess(-WIDEST_SHIFT) < 0 < excess(WIDEST_SHIFT):
        return None
    return float(brentq(excess, -WIDEST_SHIFT, WIDEST_SHIFT, xtol=1e-9))


def _formula(score: Score, fit: Recalibration) -> str:
    unit, offset, style = "log-odds", fit.intercept, ".3f"
    if score.kind == "points":
        unit, offset, style = "points", fit.compute_points_offset(score), ".1f"
    slope = "" if fit.slope == 1 else f"{fit.slope:.4f} × "
    return f"new {unit} = {slope}old {unit} {'-' if offset < 0 else '+'} {abs(offset):{style}}"
