"""Refuse probabilities that are decisions, that are rescaled, or that lie in the wrong columns."""

import numpy as np
import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.ledger.files import get_probability_columns
from scorewatch.ledger.outcome_status import OutcomeStatus
from scorewatch.model_types.multiclass.mixed_columns import column_faults
from scorewatch.profiling.labels import Label
from scorewatch.profiling.model_type_guards import Guards
from scorewatch.profiling.rows import get_ledger_weights
from scorewatch.profiling.score_faults import describe_binary_scores, detect_inverted_gini


def _development(model: Model, table: pa.Table) -> str | None:
    chances = [table[name].to_numpy() for name in get_probability_columns(model)]
    if not any(((each > 0) & (each < 1)).any() for each in chances):
        return describe_binary_scores(", ".join(map(repr, model.score.delivered)))
    if "fate" not in table.schema.names:
        return None
    is_known, actual = (
        table["fate"].to_numpy() == int(OutcomeStatus.KNOWN),
        table["value"].to_numpy(),
    )
    for place, (name, column) in enumerate(model.score.columns.items()):
        labels = np.where(is_known, np.where(actual == place, Label.BAD, Label.GOOD), Label.UNKNOWN)
        if gini := detect_inverted_gini(
            model.score, chances[place], labels, get_ledger_weights(table)
        ):
            return (
                f"a {column!r} that is lowest for the accounts of the class {name!r}, with a Gini "
                f"of {gini:.2f}. See whether 'score.columns' gives each class its own column"
            )
    return None


GUARDS = Guards(_development, column_faults)
