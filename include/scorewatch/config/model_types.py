"""The registry of model types, and the only interface between them and the shared code.

Each layer declares what it requires of a model type, and loads that component here by name.
"""

from collections.abc import Iterator
from importlib import import_module
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

ModelTypeComponent = Literal[
    "target", "guards", "figures", "proposal", "rules", "tables", "views", "watch", "comparison"
]


class ModelType(NamedTuple):
    # The package name under model_types/.
    folder: str
    # The keys that it accepts, among those that another model type rejects.
    keys: tuple[str, ...]
    # The metrics that determine its calibration status and its ranking status.
    level: str = "bad_rate"
    ranking: str = "gini"
    # Whether an outcome is good or bad. Only then are there events and statuses, vintages,
    # early warnings and information values.
    has_bads: bool = True
    # The error text for an unrecognized label.
    unlisted: str = "is in none of 'bad', 'good' and 'indeterminate'"
    # Whether it is normal for some of a mature cohort to have no outcome yet, as with workouts.
    stays_open: bool = False
    # Its defaults for `limits.calibration`.
    calibration: tuple[tuple[str, tuple[float, float]], ...] = ()
    # Whether it computes month-end portfolio metrics, which need no outcomes.
    has_month_ends: bool = False
    # The components that it reuses from the binary model type.
    borrows: tuple[ModelTypeComponent, ...] = ()

    def part(self, name: ModelTypeComponent) -> Any:
        """Return the component `name`, imported lazily so that a step loads only what it uses."""
        package_name = "binary" if name in self.borrows else self.folder
        return getattr(import_module(f"scorewatch.model_types.{package_name}.{name}"), name.upper())


def _qualify_keys(section: str, names: str) -> tuple[str, ...]:
    return tuple(f"{section}.{name}" for name in names.split())


_SCALAR_SCORE_KEYS = (
    *_qualify_keys("score", "bins edges special range"),
    "development.recalibrated",
    "limits.calibration.target",
    "fairness",
)
_BINARY_OUTCOME_KEYS = (
    *_qualify_keys("score", "cutoff capacity grades correlation exposure"),
    *_qualify_keys("outcomes", "bad good"),
    *_qualify_keys("development", "bad good indeterminate"),
    *_qualify_keys("revenue", "tp fp fn tn per realised"),
    *_qualify_keys("limits.ranking", "min_auc min_ks"),
    *_qualify_keys("limits", "migration queue recall"),
    "scorecard",
)
_BINARY_MODEL_KEYS = (
    _SCALAR_SCORE_KEYS + _BINARY_OUTCOME_KEYS + _qualify_keys("score", "higher scaling")
)
# By `score.kind`.
MODEL_TYPES = {
    "probability": ModelType("binary", _BINARY_MODEL_KEYS),
    "points": ModelType("binary", _BINARY_MODEL_KEYS),
    "grade": ModelType(
        "rating",
        (*_BINARY_OUTCOME_KEYS, "limits.calibration.target", "fairness"),
        has_month_ends=True,
        borrows=("target", "proposal"),
    ),
    "value": ModelType(
        "regression",
        (*_SCALAR_SCORE_KEYS, "score.unit", "score.exposure", "outcomes.closed"),
        level="mean_actual",
        ranking="gauc",
        has_bads=False,
        unlisted="is no number, and is not listed in 'indeterminate'",
        stays_open=True,
        calibration=(("amber", (0.80, 1.10)), ("red", (0.67, 1.25))),
    ),
    "classes": ModelType(
        "multiclass",
        (*_qualify_keys("score", "columns bins edges"), *_qualify_keys("revenue", "cells per")),
        level="share_gap",
        ranking="macro_auc",
        has_bads=False,
        unlisted="is no class of 'score.columns', and is not listed in 'outcomes.indeterminate'",
    ),
}


def validate_model_type_keys(model_type: str, section: BaseModel, prefix: str = "") -> None:
    """Raise ValueError if `section` sets a key that only other model types accept."""
    for key in _iter_non_default_keys(section, prefix):
        accepting_types = [
            name for name, definition in MODEL_TYPES.items() if key in definition.keys
        ]
        if accepting_types and model_type not in accepting_types:
            type_names = " or ".join(
                filter(None, [", ".join(accepting_types[:-1]), accepting_types[-1]])
            )
            raise ValueError(
                f"'{key}' is for a score of kind {type_names}, "
                f"but 'score.kind' is {model_type}. Take it out, or change the kind"
            )


def _iter_non_default_keys(section: BaseModel, prefix: str) -> Iterator[str]:
    """Yield the dotted keys in `section` whose values differ from their defaults.

    Stored settings contain every key, so presence alone does not show that a key was set.
    """
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if value != field.get_default(call_default_factory=True):
            yield prefix + (field.alias or name)
            if isinstance(value, BaseModel):
                yield from _iter_non_default_keys(value, f"{prefix}{name}.")
