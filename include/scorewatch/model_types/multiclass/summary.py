"""All that the figures need of some accounts. Summaries of months add up to their quarter's."""

from dataclasses import dataclass
from operator import add

import numpy as np
from scipy.special import logit, ndtr

from scorewatch.config.columns import Score
from scorewatch.config.model import Model
from scorewatch.ledger.book import Book
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.metrics.accounts import Accounts
from scorewatch.metrics.ranking import compute_auc
from scorewatch.metrics.score_counts import ScoreCounts, tally
from scorewatch.metrics.summary import Confusion, Earnings, Summary
from scorewatch.metrics.sums import Floats, dot, total

# One class against the rest is a binary model, whose bads are the accounts of that class.
ONE_CLASS = Score(column="probability")
# A probability of 0 for what came true counts as this, or the log loss would be infinite.
_LEAST_CHANCE = float(np.finfo(np.float64).eps)
# The bands of `spreads`, in log-odds.
_WIDEST, _BANDS_IN_ONE = 12, 5
# Probabilities are skewed, so the mean of fewer unknown accounts is far from normal.
_FEWEST_MEMBERS, _FEWEST_UNKNOWN = 5, 30


@dataclass(frozen=True)
class ClassSummary:
    rows: int
    # By actual class, then by predicted class.
    confusion: Floats
    # One for each class, or none without accounts.
    tallies: list[ScoreCounts]
    # By the class whose probability it is, then by a narrow band of that, then by actual class.
    spreads: Floats
    total_log_loss: float
    earnings: Earnings
    unpriced: int
    # By class, the sum of the probabilities of the booked accounts that have no outcome.
    expected_of_unknown: Floats

    def against_the_rest(self, place: int) -> Summary:
        hits = self.confusion[place, place]
        false_alarms = self.confusion[:, place].sum() - hits
        misses = self.confusion[place].sum() - hits
        rest = self.confusion.sum() - hits - false_alarms - misses
        cells = Confusion(*map(float, (hits, false_alarms, misses, rest)))
        return Summary(self.rows, self.tallies[place], cells) if self.rows else Summary()

    def gini_from_the_rest(self, place: int) -> float:
        """The part of a class's Gini that comes of the other classes' shares being off.

        A class is harder to tell from a rest that has more of its neighbour, though the model is
        no worse at telling any two apart. So the rest is reweighted to the shares predicted.
        """
        actual = self.confusion.sum(axis=1)
        expected = np.array([dot(each.accounts, each.risk) for each in self.tallies])
        is_other = (actual > 0) & (np.arange(len(actual)) != place)
        own, others = self.spreads[place][:, place], self.spreads[place][:, is_other]
        as_predicted = (others * expected[is_other] / actual[is_other]).sum(axis=1)
        if not (own.any() and as_predicted.any()):
            return 0.0
        return 2 * (compute_auc(others.sum(axis=1), own) - compute_auc(as_predicted, own))

    def hidden(self, place: int) -> tuple[float, float]:
        """How many of the unknown must be in this class, beyond its share, for them to score as
        they do; and the p-value of "they score like the known"."""
        counts, unknown = self.tallies[place], float(self.expected_of_unknown.sum())
        known = counts.safer[-1]
        mean = dot(counts.accounts, counts.risk) / known
        spread = (dot(counts.accounts, (counts.risk - mean) ** 2) / known) ** 0.5
        if not (unknown and spread):
            return 0.0, 1.0
        excess = self.expected_of_unknown[place] - unknown * mean
        # Without enough known members to compare with, they are taken to stand out as is usual.
        is_known = counts.all_bads >= _FEWEST_MEMBERS
        lead = dot(counts.bads, counts.risk) / counts.all_bads - mean if is_known else spread
        hidden = np.clip(excess / max(lead, spread / 5), 0, unknown)
        error = spread * (unknown * (1 + unknown / known)) ** 0.5
        return float(hidden), float(ndtr(-excess / error)) if unknown >= _FEWEST_UNKNOWN else 1.0

    def __add__(self, other: ClassSummary) -> ClassSummary:
        tallies = (
            [*map(add, self.tallies, other.tallies, strict=False)] or self.tallies or other.tallies
        )
        return ClassSummary(
            self.rows + other.rows,
            self.confusion + other.confusion,
            tallies,
            self.spreads + other.spreads,
            self.total_log_loss + other.total_log_loss,
            self.earnings + other.earnings,
            self.unpriced + other.unpriced,
            self.expected_of_unknown + other.expected_of_unknown,
        )


class ClassedAccounts:
    """Those of a book that have both a usable score and a known class."""

    def __init__(self, model: Model, book: Book) -> None:
        chosen = book.is_measurable()
        self._book = book if chosen.all() else book.take(np.flatnonzero(chosen))
        self._model, self.classes = model, [*model.score.columns]
        assert self._book.chances is not None and book.chances is not None
        self._of_unknown = book.chances[
            book.has_outcome_status(OutcomeStatus.UNKNOWN) & ~np.isnan(book.score)
        ]
        self._chances = self._book.chances
        self.actual = self._book.value.astype(np.intp)
        self.predicted = self._book.score.astype(np.intp)

    def of_class(self, place: int) -> Accounts:
        return Accounts(self._chances[:, place], self.actual == place, weight=self._book.weight)

    def log_losses(self) -> Floats:
        chances = np.take_along_axis(self._chances, self.actual[:, None], axis=1)[:, 0]
        return -np.log(chances.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))

    def amounts(self) -> Floats | None:
        """What each account's cell earns. NaN where its exposure is missing."""
        if (revenue := self._model.revenue) is None:
            return None
        rows = (revenue.cells.get(actual, {}) for actual in self.classes)
        cells = np.array([[row.get(predicted, 0.0) for predicted in self.classes] for row in rows])
        exposure = 1.0 if self._book.amount is None else self._book.amount
        return cells[self.actual, self.predicted] * exposure

    def _spread(self, place: int) -> Floats:
        accounts, size = self.of_class(place), len(self.classes)
        log_odds = logit(accounts.score.astype(np.float32)).clip(-_WIDEST, _WIDEST)
        bands = ((log_odds + _WIDEST) * _BANDS_IN_ONE).astype(np.intp)
        cells = (2 * _WIDEST * _BANDS_IN_ONE + 1) * size
        counts = np.bincount(bands * size + self.actual, accounts.weight, cells)
        return counts.reshape(-1, size).astype(np.float64)

    def summary(self) -> ClassSummary:
        size, rows, anyone = len(self.classes), len(self.actual), self.of_class(0)
        cells = np.bincount(self.actual * size + self.predicted, anyone.weight, size * size)
        amounts, earnings, unpriced = self.amounts(), Earnings(), 0
        if amounts is not None:
            unpriced = rows - int(np.count_nonzero(np.isfinite(amounts)))
            earnings = earnings if unpriced else Earnings.of(anyone, amounts)
        return ClassSummary(
            rows,
            cells.reshape(size, size).astype(np.float64),
            [tally(self.of_class(place), ONE_CLASS) for place in range(size if rows else 0)],
            np.array([self._spread(place) for place in range(size)]),
            total(anyone.weighted(self.log_losses())),
            earnings,
            unpriced,
            np.array([*map(total, self._of_unknown.T)]),
        )
