"""The team's own suites, on tonight's measurements or on the day's delivery."""

import ast
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Protocol

import great_expectations as gx
import pandas as pd

from scorewatch.checks.evaluator import Evaluator, format_expectation
from scorewatch.common.errors import UsageError, describe_error
from scorewatch.common.periods import Period
from scorewatch.config.alerts import CustomSuite
from scorewatch.queries.measurements import SCHEMA
from scorewatch.queries.validations import custom_suite_name
from scorewatch.schemas.snapshot import ALL
from scorewatch.schemas.text_formatting import join_names
from scorewatch.schemas.verdict import Finding, Severity

SuiteTable = Literal["measurements", "delivery"]

_SEVERITIES: dict[str, Severity] = {"warning": "amber", "critical": "red"}
_MEASUREMENT_COLUMNS = {*SCHEMA.names, "grain", "model", "version"}


def load_suite(path: str) -> Any:
    try:
        keys = json.loads(Path(path).read_bytes())
        suite = gx.ExpectationSuite(Path(path).stem, expectations=keys["expectations"])
    except OSError as error:
        raise UsageError(f"alerts.suites: {path}: {error.strerror}") from None
    except Exception as error:
        # The library raises a dozen kinds of error for a suite that it cannot build.
        cause = " ".join(str(error).split())[:200]
        raise UsageError(
            f"alerts.suites: {path} is not a Great Expectations suite: {cause}"
        ) from None
    if not suite.expectations:
        raise UsageError(f"alerts.suites: {path} has no expectations")
    return suite


def table_judged_by(
    entry: CustomSuite, suite: Any, header: Collection[str] | None
) -> SuiteTable | None:
    """`header` is the delivery's, where there is one. None where that leaves it open."""
    if entry.on:
        return entry.on
    named = {name for each in suite.expectations for name in _columns_of(each.configuration)}
    if not named or not named <= _MEASUREMENT_COLUMNS:
        return "delivery"
    if header is None:
        return "measurements" if named & {"metric", "value"} else None
    if named <= set(header):
        raise UsageError(
            f"alerts.suites: {entry.path} is ambiguous: both the measurements and the delivery "
            f"have {join_names([repr(name) for name in sorted(named)])}. Write "
            f"{{path: {Path(entry.path).name}, on: delivery}}, or 'on: measurements'."
        )
    return "measurements"


def _columns_of(config: Any) -> Iterator[str]:
    """Those that an expectation judges, and those that choose its rows."""
    kwargs = config.to_json_dict()["kwargs"]
    yield from (kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs)
    yield from kwargs.get("column_list") or kwargs.get("column_set") or ()
    conditions = [kwargs.get("row_condition") or {}]
    for condition in conditions:
        conditions += condition.get("conditions", [])
        if "column" in condition:
            yield condition["column"]["name"]
        # A pandas query is Python, but for names in backticks, which no measurement needs.
        with suppress(SyntaxError):
            query = ast.parse(condition.get("pass_through_filter", "").strip())
            yield from (node.id for node in ast.walk(query) if isinstance(node, ast.Name))


class Tables(Protocol):
    """What a suite can be run on. Each is read only if asked for."""

    @property
    def period(self) -> Period: ...

    @property
    def awaits_outcomes(self) -> bool: ...

    @property
    def header(self) -> list[str] | None: ...

    def deliveries(self) -> Iterator[tuple[Period, pd.DataFrame]]: ...

    @property
    def measurements(self) -> pd.DataFrame: ...


def judge_suite(evaluator: Evaluator, entry: CustomSuite, tables: Tables) -> list[Finding] | None:
    """None when there is no delivery to judge, which neither fails nor clears the suite."""
    name = entry.name

    def finding(
        period: Period, severity: Severity, summary: str, expectation: str, value: Any = None
    ) -> Finding:
        return Finding(
            suite="custom",
            segment=ALL,
            subject=name,
            severity=severity,
            action="investigate",
            period=period,
            metric="unexpected_count",
            value=value,
            limit="as in the suite",
            summary=summary,
            expectation=expectation,
        )

    def failures(
        suite: Any, period: Period, frame: pd.DataFrame, table: SuiteTable
    ) -> Iterator[Finding]:
        figures = frame if table == "measurements" else None
        for result in evaluator.run_suite(custom_suite_name(name), suite, frame):
            config = result.expectation_config
            severity = _SEVERITIES.get(config.severity.value)
            if severity and (why := _why_not_a_pass(result, figures, tables.awaits_outcomes)):
                column = f" on {config.kwargs['column']!r}" if "column" in config.kwargs else ""
                when = "" if period == tables.period else f" of {period}"
                summary = f"In the suite {name}, {config.type}{column} {why}{when}."
                count = result.result.get("unexpected_count")
                yield finding(period, severity, summary, format_expectation(config), count)

    try:
        suite = load_suite(entry.path)
        if (table := table_judged_by(entry, suite, None if entry.on else tables.header)) is None:
            return None
        frames = (
            tables.deliveries() if table == "delivery" else [(tables.period, tables.measurements)]
        )
        judged = [list(failures(suite, period, frame, table)) for period, frame in frames]
    except Exception as error:
        # Whatever a team's suite does, the other alerts go on.
        summary = f"The suite {name} could not be run: {describe_error(error)}"
        return [finding(tables.period, "red", summary, name)]
    return sorted(chain(*judged), key=lambda finding: finding.expectation) if judged else None


def _why_not_a_pass(result: Any, figures: pd.DataFrame | None, awaits_outcomes: bool) -> str:
    """Names figures, but never a delivery's values."""
    found = result.result
    if result.exception_info and "raised_exception" not in result.exception_info:
        return "could not be run: a column is missing or of the wrong type"
    if not result.success:
        places = found.get("unexpected_index_list")
        if not places:
            return "failed"
        if figures is None:
            return f"failed for {len(places):,} of {found['element_count']:,} rows"
        rows = figures.loc[places[:3]].itertuples()
        named = [f"{row.metric} of {row.subject} in {row.period} ({row.value:.4g})" for row in rows]
        return f"failed for {len(places):,} figures: {', '.join(named)}"
    # The library passes a condition that matches nothing, and a value that does not exist.
    if found.get("element_count") == 0 and not (figures is not None and awaits_outcomes):
        return "found no rows to judge"
    if figures is not None and found.get("missing_count"):
        return f"met {found['missing_count']:,} figures that are undefined"
    return ""
