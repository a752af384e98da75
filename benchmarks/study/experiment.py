"""Monitor simulated lenders with the steps of a real run."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import batched
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from numpy.random import Generator

from benchmarks.study.applicants import FEATURES, simulate_applicants
from benchmarks.study.batched_validation import run_validations
from benchmarks.study.streams.installation import Installation, backdate_file
from scorewatch.common import environment
from scorewatch.config.model import Model
from scorewatch.pipeline.run import Step, run_step
from scorewatch.queries.reader import History, histories

DEVELOPMENT_ROW_COUNT = 20_000
# `window` sets when a cohort is evaluated, not how, so a short one saves months of deliveries.
OUTCOMES = {"path": "outcomes.parquet", "label": "bad", "window": "1 day"}
# The kinds of alert that report a change in a column's distribution.
SHIFT_KINDS = ("change_point", "stability")
BATCH_SIZE = 25


@dataclass(frozen=True)
class Experiment:
    """Lenders that differ only by their seed, each with its own development sample."""

    # Seeds the lenders, so that results do not depend on which other experiments run.
    name: str
    # Returns a lender's scored rows, with `id`, `day` and `outcome_columns`.
    simulate_book: Callable[[Generator], pa.Table]
    first_date: date
    last_date: date
    cadence: str
    # Top-level keys of the model file, which replace the defaults.
    settings: dict[str, Any] = field(default_factory=dict)
    # Returns a development sample, given a row count.
    simulate_development: Callable[[Generator, int], pa.Table] = simulate_applicants
    # Whether a step may fail, as it does for a delivery that cannot be used.
    may_fail: bool = False
    outcome_columns: tuple[str, ...] = ("bad",)

    def run_lenders(self, lender_count: int) -> Iterator[History]:
        """Backfill each lender without notifications, and yield its stored history."""
        for indices in batched(range(lender_count), BATCH_SIZE, strict=False):
            with use_temporary_home():
                models = [self._measure_lender(index) for index in indices]
                run_validations([partial(self._run_step, "validate", model) for model in models])
                for model in models:
                    yield histories(model.name)[0]

    def count_emails(self, lender_index: int, run_dates: Iterable[date]) -> int:
        """Run a lender through the command line on `run_dates`, and return its email count."""
        with use_temporary_home():
            settings = self._write_sources(lender_index)
            settings["scores"] = settings["scores"] | {"from": self.first_date}
            model_file = environment.get_home_directory() / "model.yaml"
            model_file.write_text(yaml.safe_dump(settings, sort_keys=False))
            installation = Installation(model_file, environment.get_home_directory())
            return sum(len(installation.run_until(day)) for day in sorted(run_dates))

    def _write_sources(self, lender_index: int) -> dict[str, Any]:
        """Write a lender's data in the home, and return the keys of its model file."""
        rng = np.random.default_rng([lender_index, *self.name.encode()])
        book = self.simulate_book(rng)
        write_table("development", self.simulate_development(rng, DEVELOPMENT_ROW_COUNT))
        write_table("scores", book.drop_columns([*self.outcome_columns]))
        write_table("outcomes", book.select(["id", *self.outcome_columns]).drop_null())
        return {
            "name": f"lender_{lender_index}",
            "version": "1",
            "id": "id",
            "score": {"column": "pd", "cutoff": 0.15},
            "features": FEATURES,
            "development": {"path": "development.parquet"},
            "scores": {"path": "scores.parquet", "date": "day", "cadence": self.cadence},
        } | self.settings

    def _measure_lender(self, lender_index: int) -> Model:
        settings = self._write_sources(lender_index)
        model = Model.model_validate(settings, context={"folder": environment.get_home_directory()})
        for step in ("count", "stability", "performance"):
            self._run_step(step, model)
        return model

    def _run_step(self, step: Step, model: Model) -> None:
        failure = run_step(step, model, self.last_date, self.first_date).failure
        if failure and not self.may_fail:
            raise RuntimeError(f"Step '{step}' failed for {self.name}, {model.name}: {failure}")


@contextmanager
def use_temporary_home() -> Iterator[None]:
    """Replace the SCOREWATCH_ variables, so that no real store is opened."""
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith("SCOREWATCH_")
    }
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, variables, clear=True, SCOREWATCH_HOME=home),
    ):
        yield


def write_table(name: str, table: pa.Table) -> None:
    """Write `table` as `name`.parquet in the home."""
    path = environment.get_home_directory() / f"{name}.parquet"
    path.unlink(missing_ok=True)
    encoded = [column.name for column in table.schema if pa.types.is_dictionary(column.type)]
    pq.write_table(table, path, compression="none", use_dictionary=encoded, write_statistics=False)
    backdate_file(path)


def list_alert_dates(history: History, kind: str | None = None) -> set[date]:
    """Return the dates on which an alert, of `kind` if given, opened, reopened or worsened."""
    return {
        event.on
        for event in history.events()
        if event.name in ("opened", "reopened", "worsened")
        and kind in (None, event.alert.finding.kind)
    }
