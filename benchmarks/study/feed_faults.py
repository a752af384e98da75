"""Faults in March's delivery. Each is a function from the true book to the delivered one."""

from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from benchmarks.study.applicants import COEFFICIENT, INTERCEPT, SCORED_FEATURES

FAULT_DATE = date(2025, 3, 1)
type FeedFault = Callable[[pa.Table], pa.Table]


def _restrict_to_march(transform: FeedFault) -> FeedFault:
    def apply_fault(book: pa.Table) -> pa.Table:
        is_march = pc.field("day") == FAULT_DATE
        return pa.concat_tables([book.filter(~is_march), transform(book.filter(is_march))])

    return apply_fault


def _replace_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    index = table.schema.get_field_index(name)
    return table.set_column(index, name, pa.array(values, table[name].type, from_pandas=True))


def _overwrite_values(name: str, transform: Callable[[Any], Any], share: float = 1) -> FeedFault:
    """Transform `share` of a column. The score is recomputed, with the mean for missing values."""

    def apply_fault(rows: pa.Table) -> pa.Table:
        values = rows[name].to_numpy()
        is_affected = np.arange(len(rows)) < share * len(rows)
        rows = _replace_column(rows, name, np.where(is_affected, transform(values), values))
        if name not in SCORED_FEATURES:
            return rows
        total = sum(np.nan_to_num(rows[feature].to_numpy()) for feature in SCORED_FEATURES)
        return _replace_column(rows, "pd", expit(INTERCEPT + COEFFICIENT * total))

    return _restrict_to_march(apply_fault)


def _resend_february(book: pa.Table) -> pa.Table:
    february = book.filter(pc.field("day") == date(2025, 2, 1))
    resent = _replace_column(february, "day", [FAULT_DATE] * len(february))
    return _restrict_to_march(lambda _: resent)(book)


def _insert_text(book: pa.Table) -> pa.Table:
    is_affected = pc.and_(pc.equal(book["day"], FAULT_DATE), pc.greater(book["normal_1"], 1))
    text = pc.if_else(is_affected, "#REF!", book["normal_0"].cast(pa.string()))
    return book.drop_columns("normal_0").append_column("normal_0", text)


def _rename_codes(rows: pa.Table) -> pa.Table:
    codes = [f"new {code}" for code in rows["level_5"].to_pylist()]
    return _replace_column(rows, "level_5", codes)


FEED_FAULTS: dict[str, FeedFault] = {
    "no delivery": _restrict_to_march(lambda rows: rows.slice(0, 0)),
    "a sorted file cut off at 40%": _restrict_to_march(
        lambda rows: rows.sort_by(SCORED_FEATURES[0]).slice(0, len(rows) * 2 // 5)
    ),
    "last month's rows again": _resend_february,
    "every row twice": _restrict_to_march(lambda rows: pa.concat_tables([rows, rows])),
    "text among the numbers": _insert_text,
    "a feature empty": _overwrite_values(SCORED_FEATURES[0], lambda _: np.nan),
    "a feature 30% empty": _overwrite_values(SCORED_FEATURES[0], lambda _: np.nan, 0.3),
    "a feature stuck at 0": _overwrite_values(SCORED_FEATURES[0], lambda _: 0),
    "a default in 30% of a feature": _overwrite_values(SCORED_FEATURES[0], lambda _: 0.1, 0.3),
    "an amount in cents": _overwrite_values("amount_0", lambda values: values * 100),
    "codes renamed": _restrict_to_march(_rename_codes),
    "10% of scores missing": _overwrite_values("pd", lambda _: np.nan, 0.1),
    "one fallback score for 30%": _overwrite_values("pd", lambda _: 0.05, 0.3),
    "30% of outcomes lost": _overwrite_values("bad", lambda _: np.nan, 0.3),
}
