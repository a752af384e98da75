"""Development's Gini and KS, reweighted to a cohort's score distribution.

A more homogeneous population is harder to rank, so both metrics fall in it even if the relationship
between score and outcome is unchanged.
"""

import numpy as np

from scorewatch.metrics.metric_values import NO_ACCOUNTS, MetricValue, Undefined
from scorewatch.metrics.ranking import Ranking
from scorewatch.metrics.results import NO_REPEATS, Performance, ScoreGroups
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.sums import Floats

NAMES = ("gini_at_mix", "gini_at_mix_se", "ks_at_mix", "ks_at_mix_se")
_PERCENTILES = np.arange(1, 100) / 100


def build_score_groups(counts: ScoreCounts) -> ScoreGroups:
    """Group scores at each percentile of the accounts and at each percentile of the bads.

    Both are needed, since the bads may be concentrated in the accounts' last percentile.
    """
    cumulative_counts = [np.cumsum(values) for values in (counts.accounts, counts.bads)]
    last_indices = np.unique(
        [cumulative.searchsorted(_PERCENTILES * cumulative[-1]) for cumulative in cumulative_counts]
    )
    last_indices = last_indices[last_indices < len(counts.risk) - 1]
    groups = counts.merged(np.append(0, last_indices + 1))
    return ScoreGroups(
        edges=((counts.risk[last_indices] + counts.risk[last_indices + 1]) / 2).tolist(),
        goods=groups.goods.tolist(),
        bads=groups.bads.tolist(),
    )


def compute_metrics_at_mix(
    baseline: Performance | None, cohort: ScoreCounts | None
) -> dict[str, MetricValue]:
    """Return the metrics in `NAMES`: `baseline`'s Gini and KS at the score mix of `cohort`.

    Each score group's weight is the cohort's account count in it divided by development's.
    """
    if cohort is None:
        return dict.fromkeys(NAMES, NO_ACCOUNTS)
    if not (baseline and baseline.score_groups and "auc_se" in baseline.figures):
        return dict.fromkeys(NAMES, Undefined("development has no ranking to reweight"))
    groups, baseline_metrics = baseline.score_groups, baseline.figures
    goods, bads = np.array(groups.goods), np.array(groups.bads)
    accounts = np.diff(cohort.safer[cohort.risk.searchsorted([-np.inf, *groups.edges, np.inf])])
    unweighted = _compute_weighted_ranking(goods, bads, np.ones(len(goods)))
    reweighted = _compute_weighted_ranking(goods, bads, accounts / (goods + bads))
    if "auc_se" not in unweighted or "auc_se" not in reweighted:
        return dict.fromkeys(NAMES, Undefined("development has too few bads at these scores"))
    metrics: dict[str, MetricValue] = {}
    for name, error_name, scale in (("gini", "auc_se", 2), ("ks", "ks_se", 1)):
        # Add the difference to the exact metric, which reflects within-group order and any weights.
        metrics[f"{name}_at_mix"] = baseline_metrics[name] + reweighted[name] - unweighted[name]
        error_ratio = (
            reweighted[error_name] / unweighted[error_name] if unweighted[error_name] else 1
        )
        metrics[f"{name}_at_mix_se"] = scale * baseline_metrics[error_name] * max(error_ratio, 1)
    return metrics


def _compute_weighted_ranking(goods: Floats, bads: Floats, weight: Floats) -> dict[str, float]:
    """Return the defined ranking metrics of score groups, each weighted by `weight`."""
    order = np.arange(len(goods), dtype=np.float64)
    counts = ScoreCounts(order, goods * weight, bads * weight, goods * weight**2, bads * weight**2)
    metrics = Ranking(counts).figures(NO_REPEATS)
    return {name: value for name, value in metrics.items() if not isinstance(value, Undefined)}
