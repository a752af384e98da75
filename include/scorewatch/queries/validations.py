"""What Great Expectations said of each expectation, as the runs stored it."""

import json
from datetime import date
from typing import Any, NamedTuple

from scorewatch.schemas.verdict import Finding
from scorewatch.store.records import Records
from scorewatch.store.versions import Version


class Validation(NamedTuple):
    # The last night of the run. A backfill puts all its nights' figures through a suite at once.
    night: date
    # In the library's own JSON.
    results: list[dict[str, Any]]


def custom_suite_name(name: str) -> str:
    return f"custom: {name}"


def latest_validation(version: Version, suite: str) -> Validation | None:
    records = Records(version)
    night = records.last_day("validation", suite, "day")
    found = records.latest("validation", segments=[suite], first=night) if night else []
    return Validation(found[-1].period.last, json.loads(found[-1].body)) if found else None


def validation_behind(version: Version, finding: Finding) -> Validation | None:
    """With the one result that the finding came from."""
    suite = custom_suite_name(finding.subject) if finding.suite == "custom" else finding.suite
    for record in Records(version).every("validation", suite, ["day"], finding.period.first):
        for result in json.loads(record.body):
            if result.get("meta", {}).get("reads") == finding.expectation and (
                result["result"].get("unexpected_count") == finding.value
                if finding.suite == "custom"
                else observed_value(finding, result) in result["result"].get("unexpected_list", ())
            ):
                return Validation(record.period.last, [result])
    return None


def observed_value(finding: Finding, result: dict[str, Any]) -> float | None:
    """The finding's own figure in the column that the expectation judges."""
    column = result["expectation_config"]["kwargs"].get("column")
    return finding.evidence.get(column, finding.value)
