"""What is stored of a cohort beyond its figures, and the test of its level that rests on it."""

import math

from scipy.special import stdtr, stdtrit

from scorewatch.metrics.evidence import MAX_RATIO, TAIL_PROBABILITY, Evidence
from scorewatch.metrics.results import Result

# With fewer closed accounts, their spread is a guess.
FEWEST_CLOSED = 10


class Sums(Result):
    """Over some accounts, with estimates x and misses d = realised - x. They add up."""

    n: float = 0
    predicted: float = 0  # Σ x
    size: float = 0  # Σ |x|
    squared_size: float = 0  # Σ x²
    miss: float = 0  # Σ d
    squared_miss: float = 0  # Σ d²
    miss_by_size: float = 0  # Σ d |x|
    # Those that are still open, which are in none of the above.
    open: float = 0
    open_predicted: float = 0
    open_size: float = 0
    open_at_worst: float = 0

    def __add__(self, other: Sums) -> Sums:
        return Sums.model_construct(**{name: own + getattr(other, name) for name, own in self})

    @property
    def actual(self) -> float:
        return self.predicted + self.miss

    @property
    def open_share(self) -> float:
        return self.open / (self.n + self.open) if self.open else 0.0

    @property
    def scatter(self) -> float:
        """Σ of the squared misses that are left once the estimates are scaled to the outcome."""
        factor = self.miss / self.size if self.size else 0.0
        explained = 2 * factor * self.miss_by_size - factor**2 * self.squared_size
        return max(self.squared_miss - explained, 0.0)

    def bias_error(self, accounts: float) -> float | None:
        """The standard error of the mean miss, where these are worth so many accounts."""
        variance = max(self.squared_miss / self.n - (self.miss / self.n) ** 2, 0)
        return math.sqrt(variance / (accounts - 1)) if accounts > 1 else None


class ValueDetails(Result):
    # What stands for 100%. None for amounts.
    whole: float | None
    # By the score's bins; and the lower and the upper half of the estimates, if they differ.
    bands: list[Sums]
    halves: list[Sums]
    # Accounts by the segment of their estimate, and then by that of their realised value.
    segments: list[list[float]]
    # The estimates at which those segments end, if the model has pools.
    pools: tuple[float, ...] = ()
    # The shares of the accounts whose two numbers look as if they were in different units.
    outsized: float = 0
    undersized: float = 0
    # Effective accounts for each unit of sampling weight.
    worth: float = 1
    # Development's alone: the same by the score's bins and by deciles of the realised values.
    deciles: tuple[float, ...] = ()
    by_decile: tuple[list[float], ...] = ()

    @property
    def groups(self) -> list[Sums]:
        """The whole, then any halves."""
        return [sum(self.bands, Sums()), *self.halves]


def level_evidence(
    groups: list[Sums], usual: list[Sums], target: float, repeats: float = 1
) -> list[Evidence]:
    """Realised over predicted, for a whole and its halves. `usual` are development's, if any."""
    whole = groups[0]
    mean_size = (whole.size + whole.open_size) / (whole.n + whole.open)
    noises = [group.scatter / group.squared_size if group.squared_size else 0.0 for group in usual]
    noises = noises if len(noises) >= len(groups) else (noises[:1] or [0.0]) * len(groups)
    return [
        _ratio(group, target, noise, repeats, mean_size)
        for group, noise in zip(groups, noises, strict=False)
    ]


def _ratio(group: Sums, target: float, noise: float, repeats: float, mean_size: float) -> Evidence:
    """Quick cures close first, so open accounts never count towards good news.

    Too high a ratio must hold if they come out as predicted, and too low a one if they come out
    at their worst. The interval spans both.
    """
    # A miss among the smallest estimates matters as much as it does to the whole.
    scale = target * max(group.size + group.open_size, mean_size * (group.n + group.open))
    excess = group.actual - target * group.predicted
    at_worst = excess + max(group.open_at_worst - target * group.open_predicted, 0)

    def relative(amount: float) -> float:
        if abs(amount) < scale * MAX_RATIO:
            return max(1 + amount / scale, 0.0)
        return 1.0 if amount == 0 else MAX_RATIO * (amount > 0)

    proven = excess if excess > 0 else min(at_worst, 0)
    if group.n / repeats < FEWEST_CLOSED:
        return Evidence(relative(proven), 1.0, 0.0, MAX_RATIO)
    # A few large amounts are worth no more than a few accounts, however many small ones there are.
    worth = group.size**2 / group.squared_size if group.squared_size else group.n
    freedom = max(worth - 1, 1)
    # A cohort that happens to lack the rare large misses must not seem the more certain for it.
    variance = max(group.scatter * (freedom + 1) / freedom, noise * group.squared_size)
    error = math.sqrt(variance * repeats)
    p_value = float(2 * stdtr(freedom, -abs(proven) / error)) if error else float(proven == 0)
    margin = error * float(stdtrit(freedom, 1 - TAIL_PROBABILITY))
    return Evidence(
        relative(proven), p_value, relative(excess - margin), relative(at_worst + margin)
    )
