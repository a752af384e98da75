"""A Scorewatch home, driven through the command line, the exports and the outbox."""

import email
import email.policy
import io
import os
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Self
from unittest.mock import patch

import pandas as pd
import yaml

import scorewatch
from benchmarks.study.streams.results import Email, FailedRun
from benchmarks.study.streams.stream import CALENDARS, SCORE_COLUMN, Stream
from scorewatch.cli.main import main

STORE_NAME = "scorewatch.db"


@dataclass
class Installation:
    """A model file, with its deliveries beside it, and a home for its store, ledger and outbox."""

    model_file: Path
    home: Path
    failed_runs: list[FailedRun] = field(default_factory=list)

    @classmethod
    def create(cls, stream: Stream, directory: Path) -> Self:
        """Write the development sample, and a model file with default limits and no outcomes."""
        (directory / "scores").mkdir(parents=True)
        stream.development.to_parquet(directory / "development.parquet", index=False)
        categorical_features = stream.categorical_features
        settings = {
            "name": stream.name,
            "version": "1",
            "id": "id",
            "score": {"column": SCORE_COLUMN},
            "features": {
                feature: "categorical" if feature in categorical_features else "numeric"
                for feature in stream.features
            },
            "development": {"path": "development.parquet", "date": "date", "label": "bad"},
            "scores": {
                "path": "scores/{date}.parquet",
                "from": min(stream.deliveries),
                "cadence": stream.cadence,
            },
            "alerts": {"to": ["model-risk@example.com"]},
        }
        if calendar := CALENDARS.get(stream.name):
            settings["calendar"] = calendar
        model_file = directory / "model.yaml"
        model_file.write_text(yaml.safe_dump(settings, sort_keys=False))
        return cls(model_file, directory / "home")

    @contextmanager
    def fork(self) -> Iterator[Self]:
        """Yield a temporary copy of the home. Deliveries written meanwhile are deleted on exit.

        The copy shares the deliveries' directory, since new paths would be counted again.
        """
        original_deliveries = set(self._deliveries_directory.iterdir())
        with tempfile.TemporaryDirectory(dir=self.model_file.parent) as directory:
            home = Path(directory, "home")
            shutil.copytree(self.home, home, ignore=shutil.ignore_patterns(f"{STORE_NAME}*"))
            with (
                closing(sqlite3.connect(self.home / STORE_NAME)) as source,
                closing(sqlite3.connect(home / STORE_NAME)) as target,
            ):
                source.backup(target)
            try:
                yield type(self)(self.model_file, home)
            finally:
                for path in set(self._deliveries_directory.iterdir()) - original_deliveries:
                    path.unlink()

    def write_delivery(self, delivery_date: date, rows: pd.DataFrame) -> None:
        path = self._deliveries_directory / f"{delivery_date}.parquet"
        rows.to_parquet(path, index=False)
        backdate_file(path)

    def run_until(self, run_date: date) -> list[Email]:
        """Run each night up to `run_date` in one command, and remove and return its emails."""
        exit_status, output = self._run_command("run", "--date", str(run_date))
        if exit_status:
            self.failed_runs.append(FailedRun(run_date=run_date, output=output))
        emails = []
        for path in sorted(self.home.glob("outbox/*.eml")):
            message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
            body = message.get_body(("plain",))
            text = body.get_content() if body else ""
            emails.append(Email(run_date=run_date, subject=str(message["Subject"]), text=text))
            path.unlink()
        return emails

    def acknowledge_open_incidents(self) -> None:
        incidents = self.read_export("incidents")
        if ids := [str(number) for number in incidents.loc[incidents["state"] == "open", "id"]]:
            exit_status, output = self._run_command("ack", *ids, "--note", "Known", "--by", "study")
            if exit_status:
                raise RuntimeError(f"ack of incidents {ids} exited with {exit_status}: {output}")

    def read_export(self, table: str) -> pd.DataFrame:
        with self._set_environment():
            return scorewatch.read_history(self.model_file, table)

    @property
    def _deliveries_directory(self) -> Path:
        return self.model_file.parent / "scores"

    @contextmanager
    def _set_environment(self) -> Iterator[None]:
        """Hide the caller's SCOREWATCH_ variables, which may name a real store or mail server."""
        variables = {
            name: value for name, value in os.environ.items() if not name.startswith("SCOREWATCH_")
        }
        with patch.dict(os.environ, variables, clear=True, SCOREWATCH_HOME=str(self.home)):
            yield

    def _run_command(self, command: str, *arguments: str) -> tuple[int, str]:
        """Call the `scorewatch` entry point in process, and return its exit status and output."""
        output, exit_status = io.StringIO(), 0
        argv = ["scorewatch", command, str(self.model_file), *arguments]
        with (
            self._set_environment(),
            patch.object(sys, "argv", argv),
            redirect_stdout(output),
            redirect_stderr(output),
        ):
            try:
                main()
            except SystemExit as error:
                exit_status = int(error.code or 0)
        if exit_status > 1:
            raise RuntimeError(f"{command} exited with {exit_status}: {output.getvalue()}")
        return exit_status, output.getvalue()


def backdate_file(path: Path) -> None:
    """Set the modification time back an hour, so that a run does not wait for `settle`."""
    modified_at = path.stat().st_mtime - 3600
    os.utime(path, (modified_at, modified_at))
