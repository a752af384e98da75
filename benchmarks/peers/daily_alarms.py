"""Run a library's default drift check on each day: `python daily_alarms.py LIBRARY DIRECTORY`.

It reads development.parquet and live.parquet in DIRECTORY, and writes alarms.json there.
"""

import json
import os
import sys
import warnings
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

# Whether there was an alarm, by rule and ISO date.
type Alarms = dict[str, dict[str, bool]]


def run_evidently(development: pd.DataFrame, live: pd.DataFrame) -> Alarms:
    """Return the alarms of DataDriftPreset's test of the data set, and those of any column."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.presets import DataDriftPreset

    definition = DataDefinition(
        numerical_columns=list(development.select_dtypes("number")),
        categorical_columns=list_categorical_columns(development),
    )
    reference = Dataset.from_pandas(development.drop(columns="date"), definition)
    preset = DataDriftPreset()
    drifted_shares = {}
    for day, rows in live.groupby("date"):
        current = Dataset.from_pandas(rows.drop(columns="date"), definition)
        drifted_columns, *_ = Report([preset]).run(current, reference).dict()["metrics"]
        drifted_shares[str(day)] = float(drifted_columns["value"]["share"])
    return {
        "evidently": {day: share >= preset.drift_share for day, share in drifted_shares.items()},
        "evidently_any": {day: share > 0 for day, share in drifted_shares.items()},
    }


def run_nannyml(development: pd.DataFrame, live: pd.DataFrame) -> Alarms:
    """Return the alarms of UnivariateDriftCalculator on any column, with one chunk a day."""
    import nannyml

    calculator = nannyml.UnivariateDriftCalculator(
        column_names=list(development.columns.drop("date")),
        treat_as_categorical=list_categorical_columns(development),
        timestamp_column_name="date",
        chunk_period="D",
    )
    chunks = calculator.fit(development).calculate(live).filter(period="analysis").to_df()
    has_alarm = chunks.xs("alert", axis="columns", level=2).any(axis="columns")
    days = chunks["chunk", "chunk", "key"]
    return {"nannyml": dict(zip(days, map(bool, has_alarm), strict=True))}


def list_categorical_columns(rows: pd.DataFrame) -> list[str]:
    return list(rows.drop(columns="date").select_dtypes(exclude="number").columns)


def main(library: str, directory: Path) -> None:
    warnings.simplefilter("ignore")
    # Both libraries would otherwise send usage statistics.
    os.environ.update(DO_NOT_TRACK="1", NML_DISABLE_USAGE_LOGGING="1")
    development, live = (
        pq.read_table(directory / f"{name}.parquet").to_pandas(ignore_metadata=True)
        for name in ("development", "live")
    )
    run_library = {"evidently": run_evidently, "nannyml": run_nannyml}[library]
    (directory / "alarms.json").write_text(json.dumps(run_library(development, live)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
