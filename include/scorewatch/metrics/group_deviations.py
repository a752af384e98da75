"""Find groups of accounts whose bads deviate from those of other accounts with equal scores."""

from collections.abc import Callable

import numpy as np
from scipy.special import betainc, rel_entr

from scorewatch.config.columns import Score
from scorewatch.metrics.scale import to_probability, to_risk
from scorewatch.metrics.score_counts import ScoreCounts
from scorewatch.metrics.sums import Floats

FALSE_DISCOVERY_RATE = 0.05


def fit_band_probabilities(
    counts: ScoreCounts, score: Score, edges: Floats
) -> Callable[[Floats], Floats]:
    """Return a function from scores to probabilities, rescaled by band to the observed bads.

    The rescaling removes the model's overall calibration error.

    >>> risk, goods, bads = np.array([[0.1, 0.3, 0.5], [0, 1, 1], [1, 0, 1]])
    >>> counts = ScoreCounts(risk, goods, bads, goods, bads)
    >>> fitted = fit_band_probabilities(counts, Score(column="p"), [0.4])
    >>> fitted(risk).round(2).tolist()
    [0.25, 0.75, 0.5]
    """

    def compute_probabilities(values: Floats) -> Floats:
        probabilities = to_probability(score, values)
        return np.ones(len(values)) if probabilities is None else probabilities

    scores = to_risk(score, counts.risk)
    if not score.gives_probability:
        # Unscaled points give no probability within a band, so use narrow percentile bands.
        edges = np.unique(to_risk(score, counts.quantiles(np.arange(1, 100) / 100)))
    bands, band_count = np.searchsorted(edges, scores), len(edges) + 1
    expected = np.bincount(bands, compute_probabilities(scores) * counts.accounts, band_count)
    scales = np.bincount(bands, counts.bads, band_count) / np.where(expected > 0, expected, 1)
    return lambda values: compute_probabilities(values) * scales[np.searchsorted(edges, values)]


def find_deviating_groups(
    accounts: Floats,
    bads: Floats,
    fitted: Floats,
    design_effect: float,
    ratio_bounds: tuple[float, float],
) -> dict[int, float]:
    """Return the q-value of each significant group by its index, strongest evidence first.

    Uses two-sided binomial tests, with Benjamini and Hochberg's (1995) false discovery rate
    control. A group is omitted if its `bads` / `fitted` is within `ratio_bounds`.

    >>> counts = np.array([[1000, 1000, 8000], [100, 55, 395], [55, 55, 440]], float)
    >>> list(find_deviating_groups(*counts, 1, (0.8, 1.25)))
    [0]
    """
    tested = np.flatnonzero((fitted > 0) & (fitted < accounts))
    n, observed, expected = (counts[tested] / design_effect for counts in (accounts, bads, fitted))
    upper_tail = np.where(observed > 0, betainc(observed, n - observed + 1, expected / n), 1)
    lower_tail = np.where(observed < n, betainc(n - observed, observed + 1, 1 - expected / n), 1)
    p_values = np.minimum(2 * np.minimum(upper_tail, lower_tail), 1)
    order = np.argsort(p_values, kind="stable")
    scaled = p_values[order] * len(order) / np.arange(1, len(order) + 1)
    q_values = np.empty(len(order))
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    is_material = (observed < ratio_bounds[0] * expected) | (observed > ratio_bounds[1] * expected)
    # The likelihood ratio still orders groups whose p-values have underflowed to 0.
    log_likelihood_ratio = rel_entr(observed, expected) + rel_entr(n - observed, n - expected)
    return {
        int(tested[index]): float(q_values[index])
        for index in np.argsort(-log_likelihood_ratio, kind="stable")
        if is_material[index] and q_values[index] < FALSE_DISCOVERY_RATE
    }
