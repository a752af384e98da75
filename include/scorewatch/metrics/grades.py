"""Comparisons between a cohort's grades. Arrays are indexed by grade, safest first."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from scorewatch.metrics.sums import Floats

# Candidate shifts of the systematic factor, in standard deviations of an account's asset value.
_SHIFTS = np.linspace(-4, 4, 321)


class Inversion(NamedTuple):
    """A safer grade whose default rate is above a riskier one's."""

    safer: int
    riskier: int
    ratio: float
    p_value: float


def find_inversions(accounts: Floats, bads: Floats) -> list[Inversion]:
    """Return every pair of grades whose default rates are inverted.

    The p-value is the probability, at equal rates and given the pair's total bads, that at least
    the observed number are in the safer grade.

    >>> pairs = find_inversions(np.array([100.0, 100, 100]), np.array([1.0, 9, 2]))
    >>> [(pair.safer, pair.riskier, round(pair.p_value, 4)) for pair in pairs]
    [(1, 2, 0.0327)]
    """
    rates = bads / accounts
    return [
        Inversion(
            safer,
            riskier,
            float(
                rates[safer] / max(rates[riskier], min(0.5, bads[safer] / 2) / accounts[riskier])
            ),
            float(betainc(bads[safer], bads[riskier] + 1, accounts[safer] / pair_accounts)),
        )
        for safer, riskier in np.argwhere(np.triu(rates[:, None] > rates)).tolist()
        for pair_accounts in [accounts[safer] + accounts[riskier]]
    ]


def estimate_leave_one_out_rates(
    accounts: Floats, bads: Floats, pds: Floats, correlation: float
) -> Floats:
    """Return each grade's default rate at the systematic shift implied by the other grades.

    That is the one-factor model's Φ((Φ⁻¹(PD) + s) / √(1 - ρ)), with s fitted to the others.

    >>> accounts, pds = np.full(3, 1000.0), np.array([0.01, 0.02, 0.05])
    >>> estimate_leave_one_out_rates(accounts, np.array([50.0, 20, 50]), pds, 0)[0].round(4).item()
    0.01
    """
    rates = ndtr((ndtri(pds) + _SHIFTS[:, None]) / np.sqrt(1 - correlation))
    expected_in_other_grades = (rates @ accounts)[:, None] - rates * accounts
    return np.array(
        [
            np.interp(bads.sum() - grade_bads, expected, grade_rates)
            for grade_bads, expected, grade_rates in zip(
                bads, expected_in_other_grades.T, rates.T, strict=True
            )
        ]
    )
