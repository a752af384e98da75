"""Simulated scored accounts, and model files for them."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml
from numpy.typing import NDArray
from scipy.special import expit, ndtr

GROUP_ROWS = 125_000
_LEVELS = pa.array([f"level_{n}" for n in range(50)])


def population(rows: int, seed: int, numbers: int = 40, levels: int = 10) -> pa.Table:
    """An id, a score and its outcome, numbers of four kinds, and text of 3 to 39 levels.

    Every feature moves with the score, so that there are relationships to watch.
    """
    random = np.random.default_rng(seed)
    risk = random.normal(size=rows)
    score = expit(risk - 2.5)

    def related() -> NDArray[np.float64]:
        return 0.6 * risk + 0.8 * random.normal(size=rows)

    kinds: list[Callable[[], object]] = [
        lambda: 50 + 20 * related(),
        lambda: np.exp(10 + related()).round(2),
        lambda: (6 + 2.5 * related()).clip(0).round().astype(np.int64),
        lambda: pa.array(expit(related() - 1), mask=random.random(rows) < 0.05),
    ]
    return pa.table(
        {"id": seed * 10**9 + random.permutation(rows), "pd": score}
        | {"bad": (random.random(rows) < score).astype(np.int8)}
        | {f"x{n}": kinds[n % 4]() for n in range(numbers)}
        | {f"c{n}": level_names(ndtr(related()) * (3 + 4 * (n % 10))) for n in range(levels)}
    )


def level_names(numbers: NDArray[Any]) -> pa.Array:
    return _LEVELS.take(numbers.astype(np.int64))


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, values)


def with_text_ids(table: pa.Table) -> pa.Table:
    return with_column(
        table, "id", pc.binary_join_element_wise("ACC", table["id"].cast("string"), "-")
    )


def write(table: pa.Table, path: Path, group_rows: int = GROUP_ROWS) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, row_group_size=group_rows)
    return settled(path)


def settled(path: Path) -> Path:
    """As if it had come an hour ago, since Scorewatch waits for a file that may still grow."""
    os.utime(path, (time.time() - 3600,) * 2)
    return path


def model_file(folder: Path, development: pa.Table, **keys: Any) -> Path:
    write(development, folder / "development.parquet")
    kinds = {"x": "numeric", "c": "categorical"}
    settings = {
        "name": "bench",
        "version": "1",
        "id": "id",
        "score": {"column": "pd", "cutoff": 0.25},
        "features": {it: kinds[it[0]] for it in development.schema.names if it[0] in kinds},
        "development": {"path": "development.parquet"},
        "scores": {"path": "scores/{date}"},
    }
    (folder / "model.yaml").write_text(yaml.safe_dump(settings | keys, sort_keys=False))
    return folder / "model.yaml"
