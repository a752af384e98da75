"""Evaluate thresholds in Great Expectations, and keep the part of each result that is safe."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple

import great_expectations as gx
import great_expectations.expectations as gxe
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations.row_conditions import Column

from scorewatch.checks.base import ObservationBatch, Threshold
from scorewatch.common.errors import ServiceError

SEVERITIES = {"amber": "warning", "red": "critical", None: "info"}
_COUNT_KEYS = ("element_count", "missing_count", "unexpected_count")
_HIDDEN_ARGUMENTS = ("batch_id", "value_set")
_RESULT_FORMAT = {
    "result_format": "COMPLETE",
    "partial_unexpected_count": 0,
    "exclude_unexpected_values": True,
    "return_unexpected_index_query": False,
}


class _RowFilter(NamedTuple):
    """The rows that a threshold applies to, in the library's form and in pandas."""

    significance: float | None
    subjects: tuple[str, ...]
    except_subjects: tuple[str, ...]

    @classmethod
    def from_threshold(cls, threshold: Threshold) -> _RowFilter:
        return cls(threshold.significance, threshold.subjects, threshold.except_subjects)

    def build_condition(self) -> Any:
        conditions = [
            *([Column("p_value") < self.significance] if self.significance is not None else []),
            *([Column("subject").is_in(self.subjects)] if self.subjects else []),
            *([Column("subject").is_not_in(self.except_subjects)] if self.except_subjects else []),
        ]
        return reduce(operator.and_, conditions) if conditions else None

    def select_rows(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.significance is not None:
            frame = frame[frame["p_value"] < self.significance]
        if self.subjects:
            frame = frame[frame["subject"].isin(self.subjects)]
        if self.except_subjects:
            frame = frame[~frame["subject"].isin(self.except_subjects)]
        return frame


class Evaluator:
    def __init__(self) -> None:
        # By suite: each expectation with its outcome and counts, but no value of a delivery.
        self.validations: dict[str, list[dict[str, Any]]] = {}
        self.context = gx.get_context(
            mode="ephemeral",
            project_config=DataContextConfig(
                store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
                analytics_enabled=False,
                progress_bars=ProgressBarsConfig(globally=False),
            ),
        )

    @cached_property
    def _batch_definition(self) -> Any:
        asset = self.context.data_sources.add_pandas("scorewatch").add_dataframe_asset("figures")
        return asset.add_batch_definition_whole_dataframe("tonight")

    def evaluate_batch(
        self, suite: str, thresholds: Sequence[Threshold], batch: ObservationBatch
    ) -> list[tuple[Threshold, list[int]]]:
        """Return each threshold that failed, in order, with the indices of its failing rows.

        A row condition more than doubles the cost of an expectation. So the rows are filtered
        first, and the expectation runs without its condition, or not at all if no row is left.
        The stored result is that of the exported expectation, which has the condition.
        """
        thresholds, frame = list(dict.fromkeys(thresholds)), pd.DataFrame(batch)
        by_filter: dict[_RowFilter, list[Threshold]] = defaultdict(list)
        for threshold in thresholds:
            by_filter[_RowFilter.from_threshold(threshold)].append(threshold)
        results: dict[Threshold, Any] = {}
        for row_filter, group in by_filter.items():
            if len(rows := row_filter.select_rows(frame)):
                expectations = [_build_expectation(*item, None) for item in enumerate(group)]
                unconditional = gx.ExpectationSuite(suite, expectations=expectations)
                for result in self._validate(unconditional, rows):
                    results[group[result.expectation_config.meta["rule"]]] = result
        failures = []
        for index, threshold in enumerate(thresholds):
            result = results.get(threshold)
            details: dict[str, Any] = (
                dict.fromkeys(_COUNT_KEYS, 0) if result is None else result.result
            )
            if "unexpected_count" not in details:
                raise ServiceError(f"Great Expectations could not run {threshold} in {suite}.")
            counts: dict[str, Any] = _extract_counts(details)
            is_success = result is None or bool(result.success)
            if not is_success:
                failures.append((threshold, row_indices := details["unexpected_index_list"]))
                if threshold.severity:
                    # These values aggregate many accounts, so they are safe to store.
                    counts["unexpected_list"] = frame[threshold.column].take(row_indices).tolist()
            config = _serialize_expectation(index, threshold)
            self._record_result(suite, config, str(threshold), is_success, counts)
        return failures

    def run_suite(self, name: str, suite: Any, frame: pd.DataFrame) -> list[Any]:
        """Run a user's `suite` on `frame`, record its results under `name`, and return them."""
        results = self._validate(suite, frame)
        for result in results:
            config, counts = result.expectation_config, _extract_counts(result.result)
            call = format_expectation(config)
            self._record_result(name, config.to_json_dict(), call, bool(result.success), counts)
        return results

    def _validate(self, suite: Any, frame: pd.DataFrame) -> list[Any]:
        batch = self._batch_definition.get_batch({"dataframe": frame})
        return list(batch.validate(suite, result_format=dict(_RESULT_FORMAT)).results)

    def _record_result(
        self, suite: str, config: Any, call: str, is_success: bool, counts: dict[str, Any]
    ) -> None:
        self.validations.setdefault(suite, []).append(
            {
                "expectation_config": config,
                "success": is_success,
                "result": counts,
                "meta": {"reads": call},
            }
        )


def format_expectation(config: Any) -> str:
    """Return an expectation on one line, which links a finding to its stored result."""
    arguments = {key: value for key, value in config.kwargs.items() if key not in _HIDDEN_ARGUMENTS}
    return (config.meta or {}).get("scorewatch_rule") or f"{config.type}({arguments})"


def build_suite(name: str, thresholds: Sequence[Threshold]) -> Any:
    """Return a self-contained suite for export, whose expectations have row conditions."""
    expectations = [
        _build_expectation(index, threshold, _RowFilter.from_threshold(threshold))
        for index, threshold in enumerate(dict.fromkeys(thresholds))
    ]
    return gx.ExpectationSuite(name, expectations=expectations)


def _extract_counts(details: dict[str, Any]) -> dict[str, int]:
    return {key: int(details[key]) for key in _COUNT_KEYS if details.get(key) is not None}


@lru_cache(maxsize=1024)
def _serialize_expectation(index: int, threshold: Threshold) -> Any:
    expectation = _build_expectation(index, threshold, _RowFilter.from_threshold(threshold))
    return expectation.configuration.to_json_dict()


def _build_expectation(index: int, threshold: Threshold, row_filter: _RowFilter | None) -> Any:
    arguments = {
        "column": threshold.column,
        "severity": SEVERITIES[threshold.severity],
        "row_condition": row_filter.build_condition() if row_filter else None,
        "meta": {"rule": index, "scorewatch_rule": str(threshold)},
    }
    if threshold.low is None and threshold.high is None:
        return gxe.ExpectColumnValuesToNotBeNull(**arguments)
    return gxe.ExpectColumnValuesToBeBetween(
        min_value=threshold.low,
        max_value=threshold.high,
        strict_max=threshold.below_high,
        **arguments,
    )
