"""The suites in force and their latest results, as Great Expectations' own JSON."""

from collections.abc import Iterator
from typing import Any

from scorewatch.checks.custom_suites import load_suite
from scorewatch.checks.evaluator import build_suite
from scorewatch.checks.registry import build_all_thresholds
from scorewatch.queries.reader import History
from scorewatch.queries.validations import Validation, custom_suite_name, latest_validation


def suite_files(history: History) -> Iterator[tuple[str, dict[str, Any]]]:
    """By file name. A suite that has had nothing to judge yet has no results."""
    model = history.model
    suites: list[tuple[str, str, Any]] = [
        (name, name, build_suite(name, thresholds))
        for name, thresholds in build_all_thresholds(model, history.snapshot).items()
    ]
    suites += [
        (f"custom.{entry.name}", custom_suite_name(entry.name), load_suite(entry.path))
        for entry in model.alerts.suites
    ]
    for stem, name, suite in suites:
        yield f"{stem}.json", suite.to_json_dict()
        if validation := latest_validation(history.version, name):
            yield f"{stem}.results.json", _suite_result(history, suite.name, validation)


def _suite_result(history: History, name: str, validation: Validation) -> dict[str, Any]:
    count = len(validation.results)
    passed = sum(result["success"] for result in validation.results)
    return {
        "suite_name": name,
        "success": passed == count,
        "results": validation.results,
        "statistics": {
            "evaluated_expectations": count,
            "successful_expectations": passed,
            "unsuccessful_expectations": count - passed,
            "success_percent": 100 * passed / count if count else None,
        },
        "meta": {
            "model": history.version.model,
            "version": history.version.version,
            "night": str(validation.night),
        },
    }
