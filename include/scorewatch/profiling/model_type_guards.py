"""Define a model type's guards against scores that are measurable but evidently wrong."""

from collections.abc import Callable, Mapping
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from scorewatch.config.model import Model
from scorewatch.profiling.counter import DayCounts
from scorewatch.profiling.deliveries import Delivery
from scorewatch.schemas.snapshot import Snapshot

DeliveryGuard = Callable[[Model, Snapshot, Delivery, Mapping[date, DayCounts]], dict[date, str]]


class Guards(NamedTuple):
    # Returns the development ledger's fault, worded to follow "it has", or None.
    development: Callable[[Model, pa.Table], str | None] = lambda *_: None
    # Returns the fault of each counted day whose rows are all unusable.
    deliveries: DeliveryGuard = lambda *_: {}


def get_guards(model: Model) -> Guards:
    return model.kind.part("guards")
