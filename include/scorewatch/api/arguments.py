"""Convert the Python interface's arguments to model file settings."""

from typing import Any

import numpy as np
import pandas as pd

from scorewatch.config.load import validate_model_settings
from scorewatch.config.model import Model
from scorewatch.sources.arrays import from_strings
from scorewatch.sources.texts import tidy

type FrameOrSeries = "pd.DataFrame | pd.Series[Any]"


def as_list(given: Any) -> list[Any]:
    """Convert a scalar or list-like to a list, with NumPy scalars as Python scalars."""
    values = given if pd.api.types.is_list_like(given) else [given]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def to_model_file_labels(given: Any) -> Any:
    """Convert labels to a model file's list of strings.

    None and mappings such as {"at_least": 90} are returned unchanged.
    """
    if given is None or isinstance(given, dict):
        return given
    return tidy(from_strings(list(map(str, as_list(given))))).to_pylist()


def build_frame_model(score: dict[str, Any], **sections: Any) -> Model:
    """Build a minimal model for a DataFrame, from its `score` settings and other `sections`."""
    defaults = {"name": "frame", "version": "1", "id": "", "scores": {"path": "{date}"}}
    return validate_model_settings(
        defaults | {"score": score, "development": {"path": ""}} | sections
    )
