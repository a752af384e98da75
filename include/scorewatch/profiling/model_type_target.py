"""Define how a model type reads outcomes, from outcome and development rows."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scorewatch.config.feeds import Outcomes
from scorewatch.config.model import Model
from scorewatch.sources.batch import Batch, Column


class ParsedOutcomes(NamedTuple):
    fates: NDArray[np.int8]
    values: NDArray[Any]
    # True where the outcome is unknown because its label is unlisted, rather than empty.
    is_unlisted: NDArray[np.bool_]


class Target(NamedTuple):
    """A model type's outcome columns, and the functions that parse and validate them."""

    columns: list[Column]
    read: Callable[[Batch], ParsedOutcomes]
    # Describes the unlisted labels, worded to follow "12 rows whose".
    unlisted: Callable[[Iterable[Batch]], str]
    # Describes other faults in a development sample's labels, worded to follow "it has".
    faults: Callable[[list[Batch]], Iterable[str]] = lambda _: ()


def create_target(model: Model, outcomes: Outcomes) -> Target:
    return model.kind.part("target")(model, outcomes)
