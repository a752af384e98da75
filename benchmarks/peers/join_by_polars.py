"""A cohort's figures by Polars and NumPy, written for speed. It takes and prints JSON."""

import json
import sys
import time

import numpy as np
import polars as pl

SCORE, BAD = pl.col("pd"), pl.col("bad")


def _slope(rows: pl.DataFrame) -> float:
    """Newton's method from a calibrated line, with one pass on all cores for each step."""
    odds = rows.lazy().select(BAD, x=(SCORE / (1 - SCORE)).log()).collect(engine="streaming").lazy()
    x, p, line = pl.col("x"), pl.col("p"), np.array([0.0, 1.0])
    error, weight = BAD - p, p * (1 - p)
    terms = [error, error * x, weight, weight * x, weight * x * x]
    while True:
        fitted = odds.with_columns(p=1 / (1 + (-line[0] - line[1] * x).exp()))
        sums = fitted.select(term.sum().alias(str(n)) for n, term in enumerate(terms))
        *gradient, a, b, c = sums.collect(engine="streaming").row(0)
        step = np.linalg.solve([[a, b], [b, c]], gradient)
        line += step
        # The error that is left is about the square of the step.
        if np.abs(step).max() < 3e-3:
            return line[1]


def figures(
    scores: str, outcomes: str, cutoff: float, gain: float, loss: float
) -> dict[str, float]:
    joined = pl.scan_parquet(scores).join(pl.scan_parquet(outcomes), on="id")
    rows = joined.select(SCORE, BAD).collect(engine="streaming")
    # Sorting each class alone, with NumPy, is about ten times as quick as sorting the frame.
    goods, bads = (np.sort(rows["pd"].filter(rows["bad"] == it).to_numpy()) for it in (0, 1))
    below, up_to = goods.searchsorted(bads), goods.searchsorted(bads, "right")
    # Every curve turns just before a bad.
    bads_below = bads.searchsorted(bads)
    tn, fn = goods.searchsorted(cutoff), bads.searchsorted(cutoff)
    brier = rows.lazy().select(((SCORE - BAD) ** 2).mean()).collect(engine="streaming")
    return {
        "auc": (below + up_to).mean() / 2 / len(goods),
        "ks": (below / len(goods) - bads_below / len(bads)).max(),
        "tp": len(bads) - fn,
        "net_revenue": tn * gain + fn * loss,
        "best_net_revenue": (below * gain + bads_below * loss).max(),
        "brier": brier.item(),
        "calibration_slope": _slope(rows),
    }


if __name__ == "__main__":
    start = time.perf_counter()
    found = figures(**json.loads(sys.argv[1]))
    print(json.dumps({"seconds": time.perf_counter() - start, "figures": found}, default=float))
