"""Two models' scores of an account are compared only within one month."""

import numpy as np

from scorewatch.pipeline.compare import compare_models
from tests.support.lender import OUTCOMES, Lender, applicants


def test_later_score_of_the_challenger_is_not_paired_with_an_earlier_one(lender):
    scores = {"cadence": "monthly", "until": "2026-02-28"}
    lender.describe(outcomes=OUTCOMES, scores=scores, features={})
    challenger = Lender(lender.folder, "challenger").describe(features={})
    challenger.describe(scores=scores | {"path": "scores/challenger-{date}.parquet"})
    january = applicants(1000, 1)
    # By February both models have seen the arrears, and their scores are identical.
    february = january.assign(pd=np.where(january.bad, january.pd**0.5, january.pd))
    for model, january_rows in ((lender, january), (challenger, january[:500])):
        model.deliver("2026-01-15", january_rows)
        model.deliver("2026-02-15", february)
        model.run("2026-03-31", "2026-01-01")
    confusion = compare_models(lender.model, challenger.model).confusion
    assert confusion[0] == confusion[1]
    assert sum(confusion[0][cell] for cell in ("tp", "fp", "fn", "tn")) == 1000
