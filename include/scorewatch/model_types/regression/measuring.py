"""Bias, errors and ranking of a cohort's closed accounts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from scorewatch.config.model import Model
from scorewatch.ledger.cohort_metrics import Pool
from scorewatch.metrics.accounts import variance_of_mean
from scorewatch.metrics.metric_values import MetricValue, Undefined, divide_or_undefined
from scorewatch.metrics.results import Performance
from scorewatch.metrics.sums import Floats
from scorewatch.model_types.regression import ordering
from scorewatch.model_types.regression.details import Sums, ValueDetails
from scorewatch.model_types.regression.pairs import Pairs, Workouts
from scorewatch.model_types.regression.unit import FAR_APART, Unit
from scorewatch.schemas.snapshot import Layout

_NamedFigures = Iterator[tuple[str, MetricValue]]
_NONE_CLOSED = Undefined("no account has a realised value")
_MAIN = ("mean_predicted", "mean_actual", "bias", "bias_se", "bias_p", "mae", "rmse")
_RANKING = ("spearman", "spearman_se", "somers_d", "gauc", "gauc_se")


def measure_values(
    model: Model, layout: Layout, pool: Pool[Workouts], baseline: Performance | None
) -> Performance:
    unit, closed = Unit.of(model.score, layout.score_edges), pool.summary.closed
    # A cohort's table must have the segments of the baseline that it is compared with.
    pools = (
        baseline.parse_details(ValueDetails).pools
        if baseline and baseline.n
        else unit.find_pools(closed.estimate)
    )
    edges = unit.compute_segment_edges(layout, pools)
    segments = _table(closed, edges, edges)
    details = ValueDetails(
        whole=unit.whole,
        bands=pool.summary.between(layout.score_edges, unit),
        halves=pool.summary.halves(unit),
        segments=segments.tolist(),
        pools=pools,
    )
    whole = details.groups[0]
    found: dict[str, MetricValue] = dict.fromkeys((*_MAIN, *_RANKING), _NONE_CLOSED)
    if len(closed):
        sizes = np.abs(closed.estimate)
        is_outsized = unit.is_outsized(closed.estimate, closed.realised, closed.mean(sizes))
        facts = {
            "outsized": closed.mean(is_outsized),
            "undersized": closed.mean(FAR_APART * np.abs(closed.realised) < sizes),
            "worth": closed.effective_count / closed.count,
        }
        details = details.model_copy(update={name: float(fact) for name, fact in facts.items()})
        found.update(_level(closed, whole, pool.effects.bads))
        found.update(_ranking(pool.summary.ranked(), segments, pool.effects.auc))
        found.update(_by_exposure(closed))
        if baseline and not isinstance(found["spearman"], Undefined):
            found.update(_at_mix(layout, closed, segments, baseline))
    if accounts := whole.n + whole.open:
        found["open_share"] = whole.open_share
        found["mean_actual_at_worst"] = (whole.actual + whole.open_at_worst) / accounts
    stored = details.model_dump(exclude_defaults=True)
    return Performance.of(closed.accounts, found, design_effects=pool.effects, details=stored)


def measure_baseline(model: Model, layout: Layout, pool: Pool[Workouts]) -> Performance:
    performance, closed = measure_values(model, layout, pool, None), pool.summary.closed
    if len(closed):
        deciles = np.unique(closed.quantiles(closed.realised, np.arange(1, 10) / 10))
        performance.details["deciles"] = deciles.tolist()
        performance.details["by_decile"] = _table(closed, layout.score_edges, deciles).tolist()
    return performance


def understatement_p(bias: float, error: float | None, accounts: float) -> MetricValue:
    """The one-sided paired t-test."""
    if not error:
        return Undefined("it needs accounts whose misses differ")
    return float(stdtr(accounts - 1, -bias / error))


def _table(closed: Pairs, row_edges: Floats, column_edges: Floats) -> Floats:
    rows = row_edges.searchsorted(closed.estimate)
    columns, shape = (
        column_edges.searchsorted(closed.realised),
        (len(row_edges) + 1, len(column_edges) + 1),
    )
    return ordering.cross_table(rows, columns, shape, closed.weight)


def _level(closed: Pairs, whole: Sums, repeats: float) -> _NamedFigures:
    miss, bias = closed.realised - closed.estimate, whole.miss / whole.n
    variance = variance_of_mean(closed.scatter(bias), whole.n, whole.n**2 / closed.effective_count)
    error = None if variance is None else math.sqrt(variance * repeats)
    yield "mean_predicted", whole.predicted / whole.n
    yield "mean_actual", whole.actual / whole.n
    yield "bias", bias
    yield "bias_se", Undefined("it needs two accounts") if error is None else error
    yield "bias_p", understatement_p(bias, error, closed.effective_count)
    yield "mae", closed.total(np.abs(miss)) / whole.n
    yield "rmse", math.sqrt(whole.squared_miss / whole.n)


def _ranking(closed: Pairs, segments: Floats, repeats: float) -> _NamedFigures:
    accounts = closed.effective_count / repeats
    rho = ordering.spearman(closed.estimate, closed.realised, closed.weight)
    yield "spearman", rho
    yield (
        "spearman_se",
        rho if isinstance(rho, Undefined) else ordering.spearman_error(rho, accounts),
    )
    # Scaled to the accounts that it is worth, which moves the error alone.
    found = ordering.somers_d(segments * (accounts / closed.count))
    if isinstance(found, Undefined):
        yield from dict.fromkeys(("somers_d", "gauc", "gauc_se"), found).items()
    else:
        yield from {
            "somers_d": found[0],
            "gauc": (found[0] + 1) / 2,
            "gauc_se": found[1] / 2,
        }.items()


def _by_exposure(closed: Pairs) -> _NamedFigures:
    if not (terms := closed.by_exposure()):
        return
    lacking = round(closed.mean(terms["unexposed"]) * closed.accounts)
    for name, term in (("predicted", "exposed_estimate"), ("actual", "exposed_realised")):
        figure: MetricValue = Undefined(f"{lacking:,} accounts have a missing or negative exposure")
        if not lacking:
            nothing = Undefined("every exposure is 0")
            figure = divide_or_undefined(
                closed.total(terms[term]), closed.total(terms["exposure"]), nothing
            )
        yield f"weighted_{name}", figure


def _at_mix(
    layout: Layout, closed: Pairs, segments: Floats, baseline: Performance
) -> _NamedFigures:
    """What development's ranking would be at this cohort's mix of estimates and of outcomes."""
    then = baseline.parse_details(ValueDetails)
    deciles = np.array(then.deciles)
    segment_edges = Unit(then.whole).compute_segment_edges(layout, then.pools)
    for name, edges, usual, own in (
        ("somers_d", segment_edges, then.segments, segments),
        ("spearman", deciles, then.by_decile, _table(closed, layout.score_edges, deciles)),
    ):
        if name in baseline.figures:
            low_columns = max(int(edges.searchsorted(baseline.figures["mean_actual"])), 1)
            if (kept := ordering.kept_at_mix(np.array(usual), own, low_columns)) is not None:
                yield f"{name}_at_mix", min(kept * baseline.figures[name], 1.0)


class BandRow(NamedTuple):
    """One of the score's bins. Without a closed account, it has no means."""

    bin: str
    accounts: float
    open: float
    mean_predicted: float | None = None
    mean_actual: float | None = None
    bias: float | None = None
    bias_se: float | None = None
    bias_p: float | None = None


def band_rows(layout: Layout, performance: Performance) -> Iterator[BandRow]:
    details = performance.parse_details(ValueDetails)
    # With sampling weights, a band is worth fewer accounts than it stands for.
    worth = details.worth / performance.design_effects.bads
    for label, band in zip(layout.columns[0].labels, details.bands, strict=False):
        if band.n:
            means = (total / band.n for total in (band.predicted, band.actual, band.miss))
            error = band.bias_error(band.n * worth)
            p_value = understatement_p(band.miss / band.n, error, band.n * worth)
            known = None if isinstance(p_value, Undefined) else p_value
            yield BandRow._make((label, band.n, band.open, *means, error, known))
        elif band.open:
            yield BandRow(label, 0, band.open)
