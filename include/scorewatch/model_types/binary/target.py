"""An outcome's value is 1 for bad and 0 for good."""

from collections.abc import Iterator

from scorewatch.config.feeds import Outcomes
from scorewatch.config.model import Model
from scorewatch.profiling.labels import Labeller, to_statuses_and_values
from scorewatch.profiling.model_type_target import ParsedOutcomes, Target
from scorewatch.sources.batch import Batch


def _target(model: Model, outcomes: Outcomes) -> Target:
    labeller = Labeller(outcomes)

    def read(batch: Batch) -> ParsedOutcomes:
        labels, is_unlisted = labeller(batch)
        return ParsedOutcomes(*to_statuses_and_values(labels), is_unlisted)

    def faults(batches: list[Batch]) -> Iterator[str]:
        if labeller.has_threshold_above_flag(batches):
            yield (
                f"only 0 and 1 in {labeller.column!r}, which 'at_least' would take for all good. "
                "If it is a flag, set 'development.bad'"
            )

    return Target(labeller.columns, read, labeller.unlisted, faults)


TARGET = _target
