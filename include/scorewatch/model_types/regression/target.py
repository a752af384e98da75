"""An outcome is the realised number. An account without one is still open."""

from collections.abc import Iterator

import numpy as np

from scorewatch.config.feeds import Outcomes, Selection
from scorewatch.config.model import Model
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.model_types.regression.unit import FAR_APART, LARGEST, Unit
from scorewatch.profiling import rows
from scorewatch.profiling.model_type_target import ParsedOutcomes, Target
from scorewatch.sources.batch import Batch, Column

# A development sample is refused if more than this share of its rows seem to be in another unit.
_MOST_OUTSIZED = 0.25


def _target(model: Model, outcomes: Outcomes) -> Target:
    label, codes = outcomes.label, outcomes.indeterminate
    is_closed = rows.Selector(outcomes.closed) if outcomes.closed else None
    is_code = rows.Selector(Selection(column=label, values=codes)) if codes else None
    columns = [Column(label, "number")]
    columns += [Column(each.column, "level") for each in (is_closed, is_code) if each]

    def read(batch: Batch) -> ParsedOutcomes:
        values = rows.get_float_column(batch, label)
        is_unlisted = (np.abs(values) > LARGEST) | batch.unreadable.get(label, False)
        fates = np.where(
            np.isnan(values) | is_unlisted, OutcomeStatus.UNKNOWN, OutcomeStatus.KNOWN
        ).astype(np.int8)
        if is_code:
            fates[is_code(batch)] = OutcomeStatus.INDETERMINATE
            is_unlisted &= fates != OutcomeStatus.INDETERMINATE
        # A development sample of closed workouts needs no such column.
        if is_closed and (closed := is_closed(batch)) is not None:
            fates[~closed] = OutcomeStatus.UNKNOWN
            is_unlisted &= closed
        return ParsedOutcomes(
            fates, np.where(fates == int(OutcomeStatus.KNOWN), values, 0.0), is_unlisted
        )

    def faults(batches: list[Batch]) -> Iterator[str]:
        found = [read(batch) for batch in batches]
        estimates = np.concatenate(
            [rows.parse_usable_scores(model.score, batch)[0] for batch in batches]
        )
        is_known = np.concatenate([each.fates for each in found]) == int(OutcomeStatus.KNOWN)
        if not (is_known := is_known & ~np.isnan(estimates)).any():
            return
        estimates, realised = estimates[is_known], np.concatenate([each.values for each in found])
        realised = realised[is_known]
        unit = Unit.of(model.score, np.quantile(estimates, [0.1, 0.9]))
        sizes = np.abs(estimates).mean(), np.abs(realised).mean()
        outsized = unit.is_outsized(estimates, realised, np.abs(estimates).mean())
        if outsized.mean() > _MOST_OUTSIZED or 0 < FAR_APART * sizes[1] < sizes[0]:
            yield (
                f"estimates of about {sizes[0]:,.4g} and realised values of about {sizes[1]:,.4g}. "
                f"Give {model.score.column!r} and {label!r} in one unit, not one in percent and "
                "one as a share, and see that any 'score.unit' names it"
            )

    return Target(columns, read, lambda _: f"{label!r} {model.kind.unlisted}", faults)


TARGET = _target
