"""An outcome's value is the place of its class in `score.columns`."""

from collections.abc import Iterable

import numpy as np

from scorewatch.config.feeds import Outcomes
from scorewatch.config.model import Model
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.profiling.labels import format_label_list
from scorewatch.profiling.levels import LevelMatcher
from scorewatch.profiling.model_type_target import ParsedOutcomes, Target
from scorewatch.sources.batch import Batch, Column


def _target(model: Model, outcomes: Outcomes) -> Target:
    classes, column = [*model.score.columns], outcomes.label
    matcher = LevelMatcher([*classes, *outcomes.indeterminate], are_outcomes=True)
    fates = np.full(matcher.missing + 1, OutcomeStatus.UNKNOWN, np.int8)
    fates[: matcher.other] = OutcomeStatus.INDETERMINATE
    fates[: len(classes)] = OutcomeStatus.KNOWN

    def read(batch: Batch) -> ParsedOutcomes:
        codes = matcher.of_rows(batch.levels[column], batch.from_text)
        places = np.where(codes < len(classes), codes, 0).astype(np.int8)
        return ParsedOutcomes(fates.take(codes), places, codes == matcher.other)

    def unlisted(batches: Iterable[Batch]) -> str:
        labels = (batch.levels[column].filter(read(batch).is_unlisted) for batch in batches)
        return f"{column!r}{format_label_list(labels)} {model.kind.unlisted}"

    return Target([Column(column, "level")], read, unlisted)


TARGET = _target
