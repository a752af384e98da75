"""Design effects for accounts that are scored in several months.

Each metric is, to first order, a sum of one term per row. Rows of one account are correlated, so
the variance is Σ over accounts of (Σ of the account's terms)², and not Σ over rows of term². The
ratio of the two is the design effect.
Reference: Obuchowski (1997), Nonparametric analysis of clustered ROC curve data, Biometrics 53.
"""

from collections.abc import Iterator

import numpy as np

from scorewatch.config.columns import Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.calibration import to_valid_probabilities
from scorewatch.metrics.metric_values import Undefined
from scorewatch.metrics.ranking import Ranking, compute_auc, compute_placements
from scorewatch.metrics.scale import to_risk
from scorewatch.metrics.score_counts import ScoreCounts, find_score_indices
from scorewatch.metrics.summary import Summary
from scorewatch.metrics.sums import Floats, dot


class RowTerms:
    """Computes each row's first-order terms, for any subset of a summary's accounts."""

    def __init__(self, summary: Summary, score: Score) -> None:
        assert summary.tally
        self._summary, self._score, self._tally = summary, score, summary.tally
        self._by_score = _compute_terms_by_score(summary.tally, score)

    def __call__(self, accounts: Accounts) -> Iterator[tuple[str, Floats]]:
        """Yield each metric's field name in `DesignEffects`, with its term for each row."""
        flat_indices = (
            2 * find_score_indices(self._tally, accounts.score, self._score) + accounts.bad
        )
        for metric, class_terms in self._by_score.items():
            yield metric, np.column_stack(class_terms).take(flat_indices)
        if (revenue := self._summary.money) and accounts.if_accepted is not None:
            yield "book_revenue", accounts.if_accepted - revenue.book.mean
            if self._summary.confusion:
                yield "net_revenue", accounts.amounts() - revenue.model.mean


def _compute_terms_by_score(counts: ScoreCounts, score: Score) -> dict[str, tuple[Floats, Floats]]:
    """Return, by metric, the terms of a good and of a bad at each distinct score."""
    goods, bads, ones = counts.all_goods, counts.all_bads, np.ones(len(counts.risk))
    if not (goods and bads):
        # With a single outcome class, assume that an account's rows are perfectly correlated.
        return {"bads": (ones, ones)}
    bad_probabilities = to_valid_probabilities(score, to_risk(score, counts.risk))
    if isinstance(bad_probabilities, Undefined) or not bad_probabilities.any():
        bad_probabilities = ones
    # Scale to the observed bads, so that miscalibration is not mistaken for clustering.
    bad_probabilities = bad_probabilities * bads / dot(counts.accounts, bad_probabilities)
    auc = compute_auc(counts.goods, counts.bads)
    is_beyond = (counts.risk >= Ranking(counts).ks_threshold).astype(np.float64)
    return {
        "bads": (-bad_probabilities, 1 - bad_probabilities),
        "auc": (
            (1 - compute_placements(counts.bads) - auc) / goods,
            (compute_placements(counts.goods) - auc) / bads,
        ),
        "ks": (
            (dot(is_beyond, counts.goods) / goods - is_beyond) / goods,
            (is_beyond - dot(is_beyond, counts.bads) / bads) / bads,
        ),
    }
