"""Read the stored results of nightly runs."""

from datetime import date
from pathlib import Path

import pandas as pd

from scorewatch.config.load import load_model


def read_history(
    model: str | Path, table: str = "measurements", as_of: date | str | None = None
) -> pd.DataFrame:
    """Return a `table` of `scorewatch export`, for the model file at the path `model`."""
    from scorewatch.queries.tables import export

    day = None if as_of is None else pd.Timestamp(as_of).date()
    return export(load_model(Path(model)).name, table, day).to_pandas()
