"""Compare a delivery with development, by another library: `python drift.py FOLDER LIBRARY [TEXT]`.

Given how to read text, it measures once. Otherwise it finds the quicker way, and then measures
whenever it reads a line. It prints JSON. The clock covers reading the delivery and measuring it.
"""

import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

Answer = dict[str, Any]
OfFrame = Callable[["DataFrame"], Answer]
OfFile = Callable[[Path], Answer]


def popmon(development: DataFrame, levels: list[str]) -> OfFrame:
    os.environ["TQDM_DISABLE"] = "1"
    logging.disable(logging.INFO)
    import popmon

    names = list(development.columns)
    specs = popmon.get_bin_specs(popmon.make_histograms(development, features=names))

    def measure(current: DataFrame) -> Answer:
        found = popmon.make_histograms(current, features=names, bin_specs=specs)
        return {"levels": {it: {k: v.entries for k, v in found[it].bins.items()} for it in levels}}

    return measure


def nannyml(development: DataFrame, levels: list[str]) -> OfFrame:
    import nannyml

    calculator = nannyml.UnivariateDriftCalculator(
        column_names=list(development.columns),
        treat_as_categorical=levels,
        continuous_methods=["jensen_shannon"],
        categorical_methods=["jensen_shannon"],
        chunk_number=1,
    ).fit(development)

    def measure(current: DataFrame) -> Answer:
        found = calculator.calculate(current).to_df().iloc[-1]
        return {"jensen_shannon": {name: found[name, "jensen_shannon", "value"] for name in levels}}

    return measure


def evidently(development: DataFrame, levels: list[str]) -> OfFrame:
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    numbers = [name for name in development if name not in levels]
    types = DataDefinition(numerical_columns=numbers, categorical_columns=levels)
    reference = Dataset.from_pandas(development, data_definition=types)
    report = Report([ValueDrift(column=name, method="psi") for name in development])

    def measure(current: DataFrame) -> Answer:
        found = report.run(Dataset.from_pandas(current, data_definition=types), reference).dict()
        values = dict(zip(development, (it["value"] for it in found["metrics"]), strict=True))
        return {"psi": {name: values[name] for name in levels}}

    return measure


def through_pandas(
    library: Callable[[DataFrame, list[str]], OfFrame], folder: Path, text: str
) -> OfFile:
    import pandas as pd

    edges, levels = _columns(folder)
    dictionaries = levels if text == "categories" else None
    read = partial(pd.read_parquet, columns=[*edges, *levels], read_dictionary=dictionaries)
    measure = library(read(folder / "development.parquet"), levels)
    return lambda path: measure(read(path))


def polars(folder: Path, _text: str, *, with_ledger: bool) -> OfFile:
    """A comparison with each edge, on the streaming engine, is several times as quick as `hist`."""
    import polars as pl

    edges, levels = _columns(folder)

    def measure(path: Path) -> Answer:
        rows = pl.scan_parquet(path)
        types = rows.collect_schema()

        def at_most(name: str) -> pl.Expr:
            # An edge of the column's own type spares a cast.
            own = [int(it // 1) if types[name].is_integer() else it for it in edges[name]]
            below = [(pl.col(name) <= edge).sum() for edge in own]
            return pl.concat_list(*below, pl.col(name).count(), pl.len()).alias(name)

        queries = [rows.select(map(at_most, edges)), *(rows.group_by(it).len() for it in levels)]
        if with_ledger:
            ledger = rows.select("id", "pd").sink_parquet(
                folder / "ledger.parquet", compression="uncompressed", statistics=False, lazy=True
            )
            queries += [rows.select(pl.len() - pl.col("id").n_unique()), ledger]
        numbers, *others = pl.collect_all(queries, engine="streaming")
        return {
            "at_most": numbers.row(0, named=True),
            "levels": {name: dict(own.rows()) for name, own in zip(levels, others, strict=False)},
        }

    return measure


LIBRARIES: dict[str, Callable[[Path, str], OfFile]] = {
    **{it.__name__: partial(through_pandas, it) for it in (popmon, nannyml, evidently)},
    "polars": partial(polars, with_ledger=False),
    "polars-ledger": partial(polars, with_ledger=True),
}


def _columns(folder: Path) -> tuple[dict[str, list[float]], list[str]]:
    """Each numeric column's edges, and the names of the others."""
    return tuple(json.loads((folder / "columns.json").read_text()))


def _clocked(measure: OfFile, path: Path) -> Answer:
    start = time.perf_counter()
    return measure(path) | {"seconds": time.perf_counter() - start}


def main(folder: Path, library: str, text: str | None = None) -> None:
    warnings.simplefilter("ignore")
    (delivery,) = folder.glob("scores/*/*.parquet")
    if text:
        print(json.dumps(_clocked(LIBRARIES[library](folder, text), delivery)))
        return
    ways = []
    for text in ("strings", "categories"):
        # Not every library takes categories.
        with suppress(TypeError):
            measure = LIBRARIES[library](folder, text)
            ways.append(
                (_clocked(measure, folder / "development.parquet")["seconds"], text, measure)
            )
    _, text, measure = min(ways)
    print(json.dumps({"text": text}), flush=True)
    for _ in sys.stdin:
        print(json.dumps(_clocked(measure, delivery)), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
