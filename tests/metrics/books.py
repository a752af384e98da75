"""Simulated books of accounts for the tests of the statistics."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from scorewatch.config.columns import Scaling, Score
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.performance import measure_summary
from scorewatch.metrics.scale import from_log_odds, predict_bad
from scorewatch.metrics.summary import summarise_accounts

PD = Score(column="pd", cutoff=0.2)
EDGES = np.array([0.031, 0.062, 0.113, 0.204, 0.355])

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)


def measure(accounts, score, edges, *, has_declined=False):
    return measure_summary(
        summarise_accounts(accounts, score), score, edges, has_declined=has_declined
    )


def points(higher="safer", cutoff=None):
    scaling = Scaling(points=600, odds=50, pdo=20)
    return Score(column="points", kind="points", higher=higher, cutoff=cutoff, scaling=scaling)


def book(n=600, seed=0, *, decimals=None, shift=0.0, slope=1.0, weighted=False):
    """Accounts whose true log-odds are shift + slope × those of their score."""
    random = np.random.default_rng(seed)
    x = random.normal(-2, 1, n)
    p = expit(x) if decimals is None else expit(x).round(decimals).clip(0.01, 0.99)
    bad = random.random(n) < expit(shift + slope * x)
    exposure = random.lognormal(9, 1, n)
    return Accounts(
        score=p,
        bad=bad,
        predicted_bad=predict_bad(PD, p, PD.cutoff),
        weight=random.uniform(0.1, 3, n) if weighted else None,
        if_accepted=np.where(bad, -0.7, 0.12) * exposure,
        if_declined=np.where(bad, 0, -0.01) * exposure,
    )


def books(**options):
    return st.builds(
        book,
        n=st.integers(150, 500),
        seed=st.integers(0, 10**6),
        decimals=st.sampled_from([None, 1, 2]),
        **options,
    )


def rows(accounts, index):
    """The accounts at `index`, which may reorder or repeat them."""
    return Accounts(*(None if it is None else it[index] for it in vars(accounts).values()))


def small(labels, scores, score=PD, *, edges=(), good=None, bad=None, has_declined=False):
    """The performance of a few typed-in accounts, which earn `good` or `bad` if accepted."""
    values, is_bad = np.array(scores, float), np.array(labels, bool)
    accounts = Accounts(
        values,
        is_bad,
        None if score.cutoff is None else predict_bad(score, values, score.cutoff),
        if_accepted=None if good is None else np.where(is_bad, float(bad), good),
    )
    return measure(accounts, score, np.array(edges, float), has_declined=has_declined)


def grades(sizes, defaults, probabilities):
    """Accounts from a table of rating grades."""
    bad = np.concatenate([np.arange(n) < d for n, d in zip(sizes, defaults, strict=True)])
    return Accounts(np.repeat(probabilities, sizes), bad)


def to_score(score, probabilities):
    return from_log_odds(score, logit(probabilities))
