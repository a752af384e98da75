"""Simulated applicants with a sex and an age, neither of which the model uses."""

import numpy as np

from tests.support.lender import applicants

BOOKED = {"column": "decision", "values": ["approved"]}
SEX = {"sex": {"reference": "M"}}


def people(n, seed, *, refused=0.0, harsher=0.0, women=0.4, rare=0, **drift):
    """Women who pass are `refused` all the same, or their log-odds are scored `harsher`."""
    rows, random = applicants(n, seed, **drift), np.random.default_rng([seed, 1])
    sex = np.where(random.random(n) < women, "F", "M").astype(object)
    sex[:rare] = "X"
    odds = rows.pd / (1 - rows.pd) * np.exp(harsher * (sex == "F"))
    rows = rows.assign(sex=sex, age=random.integers(18, 80, n), pd=odds / (1 + odds))
    is_approved = (rows.pd < 0.3) & (random.random(n) > 0.1 + 0.9 * refused * (sex == "F"))
    return rows.assign(decision=np.where(is_approved, "approved", "declined"))


def monthly(lender, development=None, **keys):
    lender.describe(scores={"cadence": "monthly", "booked": BOOKED}, **{"fairness": SEX} | keys)
    lender.develop(people(6_000, 0) if development is None else development)
    return lender
