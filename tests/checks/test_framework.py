"""The evaluator, the base class of a check, and what it takes to add a metric or a family."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import scorewatch
from scorewatch.checks.base import Check, MetricSpec, Observation, Threshold, index_metrics
from scorewatch.checks.evaluator import Evaluator, build_suite
from scorewatch.checks.registry import get_checks
from scorewatch.common.periods import Period
from tests.support import rated_book
from tests.support.classes import COLUMNS
from tests.support.lender import applicants, read_export

DAY = Period.parse("2026-03-02")
MANUAL_PAGE = Path(__file__).parents[2] / "docs/reference/checks.md"
SCALES = {"ratio": "Further from 1", "higher_is_worse": "Higher", "lower_is_worse": "Lower"}


class ExampleCheck(Check):
    suite = "stability"
    metrics = index_metrics(
        *(MetricSpec(name, name, "investigate", "higher_is_worse") for name in ("psi", "kl"))
    )


def evaluate(thresholds, metric, *values):
    groups = [[Observation(metric, value, "income", DAY, "")] for value in values]
    return ExampleCheck().evaluate_observations(Evaluator(), thresholds, groups)


def test_filtered_evaluation_equals_the_exported_suite_with_row_conditions():
    random = np.random.default_rng(0)
    batch = {
        "psi": random.choice([0, 0.1, 0.25, 0.4, math.nan], 200),
        "p_value": random.choice([0, 0.001, 0.01, 0.5, math.nan], 200),
        "subject": random.choice(["income", "age", "pd"], 200).tolist(),
    }
    thresholds = [
        Threshold("psi", None),
        Threshold("psi", "amber", high=0.1, significance=0.01),
        Threshold("psi", "red", high=0.25, below_high=True, significance=0.01),
        Threshold("psi", "red", high=0.1, significance=0),
        Threshold("psi", "amber", low=0.1, subjects=("age",)),
        Threshold("psi", "red", 0.1, 0.25, significance=0.01, except_subjects=("age",)),
        Threshold("psi", "red", high=1, significance=0.01),
    ]
    evaluator, reference = Evaluator(), Evaluator()
    failures = dict(evaluator.evaluate_batch("suite", thresholds, batch))
    results = reference.run_suite("suite", build_suite("suite", thresholds), pd.DataFrame(batch))
    assert len(failures) == 5 and thresholds[3] not in failures
    for result in results:
        index = result.expectation_config.meta["rule"]
        stored = evaluator.validations["suite"][index]
        assert failures.get(thresholds[index], []) == result.result["unexpected_index_list"]
        assert stored["success"] == result.success
        assert stored["result"]["element_count"] == result.result["element_count"]


def test_nan_is_inconclusive_and_does_not_pass():
    evaluations = evaluate([Threshold("psi", "red", high=0.1)], "psi", 0.01, math.nan)
    assert [bool(evaluation.inconclusive) for evaluation in evaluations] == [False, True]


@pytest.mark.parametrize(
    ("threshold", "metric", "message"),
    [
        (Threshold("pis", "red", high=0.1), "psi", "pis"),
        (Threshold("psi", "red", high=0.1), "pis", "pis"),
        (Threshold("psi", "red", high=0.1, significance=0.01), "psi", "p_value"),
    ],
)
def test_threshold_that_could_never_fail_raises(threshold, metric, message):
    with pytest.raises(ValueError, match=message):
        evaluate([threshold], metric, 1)


def test_threshold_without_an_observation_is_skipped():
    thresholds = [Threshold("psi", "red", high=0.1), Threshold("kl", "red", high=0.1)]
    assert [item.metric for item in evaluate(thresholds, "psi", 1)[0].findings] == ["psi"]


def test_manual_lists_every_metric_as_it_is_specified(lender):
    scores = [
        lender.keys["score"],
        {"column": "grade", "kind": "grade", "grades": rated_book.GRADES},
        {"column": "estimate", "kind": "value"},
        {"kind": "classes", "columns": COLUMNS},
    ]
    expected = set()
    for score in scores:
        lender.keys["score"] = score
        expected |= {
            f"| `{suite}` | `{spec.name}` | {spec.title} | {SCALES[spec.scale]} | `{spec.action}` "
            f"| {'Yes' * spec.invalidates_cohort} |"
            for suite, check in get_checks(lender.describe().model).items()
            for spec in check.metrics.values()
        }
    rows = {line for line in MANUAL_PAGE.read_text().splitlines() if line.startswith("| `")}
    assert rows == expected, "\n".join(["Missing rows:", *sorted(expected - rows)])


NEW_FAMILY = """
from scorewatch.checks.base import Check, MetricSpec, Observation, Threshold, index_metrics


class WeekendCheck(Check):
    suite = "weekend"
    metrics = index_metrics(
        MetricSpec("weekend_rows", "Rows", "investigate", "higher_is_worse", advice="Ask why.")
    )
    record_kinds = ("day",)

    def build_thresholds(self, model, snapshot):
        return [Threshold("weekend_rows", "red", high=0)]

    def compute_observations(self, context, record):
        day = context.recent_deliveries.days[record.period.last]
        row_count = day.rows if record.period.last.weekday() >= 5 else 0
        yield Observation("weekend_rows", row_count, "rows", record.period, "Weekend rows.")
"""
NEW_METRIC_EDITS = (
    (
        "METRICS = index_metrics(\n",
        '    MetricSpec("row_count", "Rows", "fix_data", "higher_is_worse"),\n',
    ),
    (
        '        Threshold("delivered_rows", "red", low=1),\n',
        '        Threshold("row_count", "amber", high=450),\n',
    ),
    (
        "    day = months.days[when]\n",
        '    yield Observation("row_count", day.rows, "size", Period.day(when), "Too many.")\n',
    ),
)


def insert_after(path, anchor, addition):
    text = path.read_text()
    assert text.count(anchor) == 1, anchor
    path.write_text(text.replace(anchor, anchor + addition))


def test_new_metric_needs_one_file_and_new_family_needs_three(lender, tmp_path, mailbox):
    package = shutil.copytree(Path(scorewatch.__file__).parent, tmp_path / "source/scorewatch")
    for edit in NEW_METRIC_EDITS:
        insert_after(package / "checks/deliveries/delivery.py", *edit)
    (package / "checks/weekend.py").write_text(NEW_FAMILY)
    insert_after(package / "schemas/verdict.py", "_NamedKind = Literal[\n", '    "weekend",\n')
    registry = package / "checks/registry.py"
    insert_after(registry, "import Model\n", "from scorewatch.checks.weekend import WeekendCheck\n")
    insert_after(registry, "CHECKS: tuple[Check, ...] = (\n", "    WeekendCheck(),\n")

    def run_command(name, *arguments):
        command = [sys.executable, "-m", "scorewatch", name, lender.file, *arguments]
        environment = os.environ | {"PYTHONPATH": str(package.parent), "SCOREWATCH_DEBUG": "1"}
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    lender.deliver("2026-03-06", applicants(400, 1))
    lender.deliver("2026-03-07", applicants(500, 2))
    run_command("run", "--date", "2026-03-07", "--from", "2026-03-06")
    alerts = read_export(run_command("export", "alerts"))
    assert alerts[["metric", "severity", "opened_on", "diagnosis"]].values.tolist() == [
        ["row_count", "amber", "2026-03-07", "Too many."],
        ["weekend_rows", "red", "2026-03-07", "Weekend rows. Ask why."],
    ]
    assert mailbox.subjects == ["[red] loans: Investigate (Weekend in rows, and 1 more)"]
