"""Counts by score, few enough to store and to recompute AUC, KS and revenue in a spreadsheet."""

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.columns import Score
from scorewatch.metrics.ranking import Ranking
from scorewatch.metrics.results import ScoreTable
from scorewatch.metrics.scale import compute_decline_threshold, to_risk
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.summary import Summary

# Scorecards' points and grades get a row for each value. Any other score is grouped.
MAX_UNGROUPED_SCORES = 1_000
MAX_SCORE_GROUPS = 100
# With fewer accounts per row, the table would disclose individual accounts.
MIN_ACCOUNTS_PER_ROW = 5


def build_score_table(
    summary: Summary, counts: ScoreCounts, roc: Ranking, score: Score
) -> ScoreTable:
    """Return counts by distinct score, or by score group if there are too many scores.

    Groups are split at the cut-off and at the KS threshold, so that grouping affects only the AUC.
    """
    score_count, accepted_score_count = len(counts.risk), None
    if score.cutoff is not None:
        accepted_score_count = int(
            counts.risk.searchsorted(compute_decline_threshold(score, score.cutoff))
        )
    if score_count <= min(MAX_UNGROUPED_SCORES, summary.rows / MIN_ACCOUNTS_PER_ROW):
        starts = np.arange(score_count)
    else:
        required_boundaries = {
            0,
            accepted_score_count or 0,
            int(counts.risk.searchsorted(roc.ks_threshold)),
            score_count,
        }
        starts = _add_spaced_boundaries(
            required_boundaries,
            counts.risk.searchsorted(roc.find_equidistant_thresholds(MAX_SCORE_GROUPS)),
        )[:-1]
    revenue = summary.money if counts.amount is not None else None
    return ScoreTable(
        distinct_scores=score_count,
        safest=[float(f"{value:.6g}") for value in to_risk(score, counts.risk[starts])],
        goods=np.add.reduceat(counts.goods, starts).tolist(),
        bads=np.add.reduceat(counts.bads, starts).tolist(),
        accepted_rows=None
        if accepted_score_count is None
        else int(starts.searchsorted(accepted_score_count)),
        gains=[] if counts.amount is None else np.add.reduceat(counts.amount, starts).tolist(),
        if_all_declined=revenue.if_all_declined if revenue else 0,
    )


def _add_spaced_boundaries(boundaries: set[int], candidates: NDArray[np.intp]) -> NDArray[np.intp]:
    """Add each candidate at least `MIN_ACCOUNTS_PER_ROW` from all `boundaries`, in order."""
    for index in candidates.tolist():
        if boundaries.isdisjoint(
            range(index - MIN_ACCOUNTS_PER_ROW + 1, index + MIN_ACCOUNTS_PER_ROW)
        ):
            boundaries.add(index)
    return np.array(sorted(boundaries))
