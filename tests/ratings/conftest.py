import numpy as np
import pytest

from tests.support.rated_book import GRADES, development


@pytest.fixture
def bank(lender):
    """A lender whose model is a rating, delivered whole at each month's end, without outcomes."""
    score = {"column": "grade", "kind": "grade", "grades": GRADES, "cutoff": None}
    lender.describe(score=score, features={}, scores={"cadence": "monthly"})
    lender.develop(development(np.random.default_rng(0)))
    return lender
