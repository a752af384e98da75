"""Scorewatch monitors a lender's models in production."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scorewatch.api import (
        calibration,
        classes,
        confusion,
        fairness,
        gains,
        migrations,
        performance,
        precision_recall,
        psi,
        read_history,
    )

__all__ = [
    "calibration",
    "classes",
    "confusion",
    "fairness",
    "gains",
    "migrations",
    "performance",
    "precision_recall",
    "psi",
    "read_history",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: DAG files and `--help` must not wait for pandas.
    if name not in __all__:
        raise AttributeError(f"module 'scorewatch' has no attribute {name!r}")
    from scorewatch import api

    return getattr(api, name)
