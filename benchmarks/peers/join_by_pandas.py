"""A cohort's figures by the usual calls of pandas and scikit-learn. It takes and prints JSON."""

import json
import sys
import time

import numpy as np
import pandas as pd
from sklearn import linear_model, metrics


def figures(
    scores: str, outcomes: str, cutoff: float, gain: float, loss: float
) -> dict[str, float]:
    rows = pd.read_parquet(scores, columns=["id", "pd"]).merge(pd.read_parquet(outcomes), on="id")
    bad, score = rows.bad.to_numpy(), rows.pd.to_numpy()
    goods, bads, _ = metrics.roc_curve(bad, score)
    tn, _, fn, tp = metrics.confusion_matrix(bad, score >= cutoff).ravel()
    earned = np.where(bad, loss, gain)[np.argsort(score)].cumsum()
    log_odds = np.log(score / (1 - score))[:, None]
    line = linear_model.LogisticRegression(C=np.inf, tol=1e-8).fit(log_odds, bad)
    return {
        "auc": metrics.auc(goods, bads),
        "ks": np.abs(bads - goods).max(),
        "tp": tp,
        "net_revenue": tn * gain + fn * loss,
        "best_net_revenue": earned.max(),
        "brier": metrics.brier_score_loss(bad, score),
        "calibration_slope": line.coef_.item(),
    }


if __name__ == "__main__":
    start = time.perf_counter()
    found = figures(**json.loads(sys.argv[1]))
    print(json.dumps({"seconds": time.perf_counter() - start, "figures": found}, default=float))
