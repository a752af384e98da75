"""Propose a correction from earlier cohorts, and try it on a later one."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.ledger.cohort_metrics import Months, Pool, Split
from scorewatch.metrics.recalibration import Recalibration
from scorewatch.metrics.results import Performance
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.month_choice import MonthChoice
from scorewatch.model_types.regression.details import Sums, ValueDetails, level_evidence
from scorewatch.model_types.regression.pairs import Workouts
from scorewatch.model_types.regression.proposal import LineFit, LineProposal
from scorewatch.model_types.regression.unit import Unit
from scorewatch.schemas.text_formatting import format_month_range

_SHOWN_QUANTILES = (0.01, *np.arange(1, 10) / 10, 0.99)


@dataclass(frozen=True)
class _Halves:
    lower: Sums
    # Empty where every estimate is the same.
    upper: Sums

    def __add__(self, other: _Halves) -> _Halves:
        return _Halves(self.lower + other.lower, self.upper + other.upper)

    @property
    def whole(self) -> Sums:
        return self.lower + self.upper


def _choice(model: Model) -> MonthChoice:
    limits = model.limits.calibration

    def misfit(sums: _Halves) -> float:
        halves = choice.evidence(sums)[1:]
        return sums.whole.n * sum((half.value - 1) ** 2 for half in halves)

    choice = MonthChoice(
        limits,
        lambda sums: level_evidence([sums.whole, sums.lower, sums.upper], [], limits.target),
        misfit,
        lambda sums: sums.whole.n,
    )
    return choice


def choose_months(model: Model, months: dict[Period, Performance]) -> Split:
    """A month with many open would teach the model the losses of quick cures."""
    sums = {}
    for month, performance in months.items():
        whole, *halves = performance.parse_details(ValueDetails).groups
        if whole.n and whole.open_share <= model.limits.data.max_unknown_fraction:
            sums[month] = _Halves(*(halves or (whole, Sums())))
    return _choice(model).split(sums)


def propose(
    model: Model,
    earlier: tuple[Months, Pool[Workouts]],
    later: tuple[Months, Pool[Workouts]] | None = None,
) -> LineProposal | None:
    months, accounts = earlier[0], earlier[1].summary
    quantiles = accounts.closed.quantiles(accounts.closed.estimate, _SHOWN_QUANTILES)
    unit = Unit.of(model.score, quantiles[1:-1])
    realise, assumed = _for_the_open(model, accounts, unit)
    if (fit := _fit(model, accounts.completed(realise), unit)) is None:
        return None
    old = sorted({float(f"{each:.3g}") for each in quantiles})
    proposal = LineProposal(
        fitted_on=format_month_range(months),
        recalibration=fit,
        formula=_formula(model, fit),
        table=list(zip(old, fit.apply(model.score, old).tolist(), strict=True)),
    )
    if still_open := sum(pool.summary.open.accounts for _, pool in filter(None, (earlier, later))):
        proposal.assumption = f"It counts the {still_open:,} accounts still open {assumed}."
    if later:
        before = later[1].summary.completed(realise)
        after = _corrected(model, before, fit)
        proposal.tried_on = format_month_range(later[0])
        proposal.trial = _standing(model, before, unit), _standing(model, after, unit)
        choice, sums = _choice(model), _halves(after, unit)
        proposal.is_still_off = choice.is_off(sums)
        proposal.is_half_off = choice.is_half_off(sums)
    return proposal


def _for_the_open(
    model: Model, accounts: Workouts, unit: Unit
) -> tuple[Callable[[Floats], Floats], str]:
    """What to take as their realised values, and how to say so. Left out, they would flatter."""
    closed = accounts.closed
    miss = closed.realised - model.limits.calibration.target * closed.estimate
    if closed.total(miss) <= 0:
        return unit.at_worst, f"at {unit.worst_case}"
    overshot = closed[np.flatnonzero(miss > 0)]
    size = overshot.total(np.abs(overshot.estimate))
    factor = overshot.total(overshot.realised - overshot.estimate) / (size or 1)
    return (
        lambda estimates: np.minimum(
            estimates + factor * np.abs(estimates), unit.at_worst(estimates)
        ),
        "like the closed ones that came out above their estimates",
    )


def _halves(accounts: Workouts, unit: Unit) -> _Halves:
    return _Halves(*(accounts.halves(unit) or accounts.between(np.array([np.inf]), unit)))


def _corrected(model: Model, accounts: Workouts, fit: Recalibration) -> Workouts:
    return accounts.rescored(lambda estimates: fit.apply(model.score, estimates))


def _fit(model: Model, accounts: Workouts, unit: Unit) -> Recalibration | None:
    """A factor or a shift that mends the level; or a line through both halves, if that is needed.

    Means are matched, since least squares would be led by the few largest amounts.
    """
    sums, target = _halves(accounts, unit), model.limits.calibration.target
    (old, new), *halves = (
        (group.predicted / group.n, group.actual / group.n / target)
        for group in (sums.whole, sums.lower, sums.upper)
        if group.n
    )
    is_signed = accounts.closed.estimate[0] < 0
    fits = [Recalibration(intercept=0, slope=new / old)] if min(old, new) > 0 else []
    # A shift would swamp small amounts, or take shares below nothing.
    if is_signed or (unit.whole and new > old):
        fits.append(Recalibration(intercept=new - old))
    if not fits:
        return None
    fit = min(
        fits, key=lambda line: sum(abs(y - line.intercept - line.slope * x) for x, y in halves)
    )
    if len(halves) == 2 and _choice(model).is_off(_halves(_corrected(model, accounts, fit), unit)):
        slope = (halves[1][1] - halves[0][1]) / (halves[1][0] - halves[0][0])
        line = Recalibration(intercept=new - slope * old, slope=slope)
        if slope > 0 and (is_signed or line.apply(model.score, accounts.closed.estimate[0]) >= 0):
            return line
    return fit


def _standing(model: Model, accounts: Workouts, unit: Unit) -> LineFit:
    sums, target = _halves(accounts, unit), model.limits.calibration.target
    whole, closed = sums.whole, accounts.closed
    due = target * whole.predicted
    return LineFit(
        realised_to_predicted=whole.actual / due if due > 0 else None,
        bias=whole.miss / whole.n,
        mae=closed.total(np.abs(closed.realised - closed.estimate)) / whole.n,
        rmse=math.sqrt(whole.squared_miss / whole.n),
        misfit=sum(abs(half.actual - target * half.predicted) for half in (sums.lower, sums.upper)),
    )


def _formula(model: Model, fit: Recalibration) -> str:
    slope = "" if fit.slope == 1 else f"{fit.slope:.4f} × "
    shift = f" {'-' if fit.intercept < 0 else '+'} {abs(fit.intercept):,.4f}" * bool(fit.intercept)
    kept = ", kept from {:g} to {:g}".format(*model.score.range) if model.score.range else ""
    return f"new estimate = {slope}old estimate{shift}{kept}"
