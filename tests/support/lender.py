"""A small simulated lender in a folder, driven through the command line in this process."""

import contextlib
import io
import sys
from datetime import date
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import yaml

from scorewatch.cli.main import main
from scorewatch.config.load import load_model


class Result(NamedTuple):
    status: int
    out: str
    err: str


def scorewatch(*arguments) -> Result:
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["scorewatch", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            return Result(stop.code or 0, out.buffer.getvalue().decode(), err.getvalue())
    raise AssertionError("the command did not exit")


def exported(model_file, table, *options) -> pd.DataFrame:
    result = scorewatch("export", model_file, table, *options)
    assert result.status == 0, result.err
    return read_export(result.out)


def read_export(csv: str) -> pd.DataFrame:
    text = dict.fromkeys(["version", "period", "bin"], str)
    return pd.read_csv(
        io.StringIO(csv),
        dtype=text,
        keep_default_na=False,
        na_values=[""],
    )


def applicants(n, seed, *, shift=0.0, odds=1.0, signal=1.0, web=0.5, base=-2.3) -> pd.DataFrame:
    """`bad` follows `pd`, unless `odds` multiplies the truth or `signal` weakens it."""
    random = np.random.default_rng(seed)
    income = random.normal(shift, 1, n)
    log_odds = base - income
    truth = base + np.log(odds) + signal * (log_odds - base) + (1 - signal) * 0.4
    return pd.DataFrame(
        {
            "id": seed * 1_000_000 + np.arange(n),
            "pd": 1 / (1 + np.exp(-log_odds)),
            "income": income,
            "channel": np.where(random.random(n) < web, "web", "branch"),
            "amount": random.integers(1, 20, n) * 500,
            "bad": (random.random(n) < 1 / (1 + np.exp(-truth))).astype(int),
        }
    )


OUTCOMES = {"path": "outcomes/*.csv", "label": "bad", "window": "1 month"}
REVENUE = {"tn": 0.1, "fn": -0.4, "per": "amount"}


class Lender:
    """Keys given to `describe` replace the model file's own; those of a section are merged in."""

    def __init__(self, folder: Path, name="loans"):
        self.folder, self.file = folder, folder / f"{name}.yaml"
        for part in ("scores", "outcomes"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        self.keys = {
            "name": name,
            "version": "1",
            "id": "id",
            "score": {"column": "pd", "kind": "probability", "cutoff": 0.3},
            "features": {"income": "numeric", "channel": "categorical"},
            "development": {"path": "development.parquet"},
            "scores": {"path": "scores/{date}.parquet"},
            "alerts": {"to": ["risk@example.com"]},
        }
        self.describe()
        self.develop(applicants(20_000, 0))

    def describe(self, **keys):
        for key, value in keys.items():
            is_merged = isinstance(value, dict) and key != "features"
            self.keys[key] = {**(self.keys.get(key) or {}), **value} if is_merged else value
        self.file.write_text(yaml.safe_dump(self.keys, sort_keys=False))
        return self

    @property
    def model(self):
        return load_model(self.file)

    def write(self, name, frame):
        path = self.folder / name
        (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
        return frame

    def develop(self, frame):
        return self.write(self.keys["development"]["path"], frame)

    def deliver(self, day, frame=None, n=1000, **drift):
        """Writes the day's scores, and their outcomes if the model has a glob for them."""
        day = date.fromisoformat(str(day)[:10])
        if frame is None:
            frame = applicants(n, day.toordinal(), **drift)
        self.write(
            self.keys["scores"]["path"].format(date=day), frame.drop(columns="bad", errors="ignore")
        )
        if "bad" in frame and self.keys.get("outcomes", {}).get("path") == OUTCOMES["path"]:
            self.write(f"outcomes/{day}.csv", frame[["id", "bad"]])
        return frame

    def deliver_days(self, first, last, frequency="D", **options):
        days = pd.date_range(first, last, freq=frequency)
        return pd.concat([self.deliver(day, **options).assign(day=day) for day in days])

    def command(self, name, *arguments) -> Result:
        return scorewatch(name, self.file, *arguments)

    def run(self, day, first=None, status=0) -> Result:
        result = self.command("run", "--date", str(day)[:10], *(["--from", first] if first else []))
        assert result.status == status, result.err
        return result

    def export(self, table, *options) -> pd.DataFrame:
        return exported(self.file, table, *options)

    def figures(self, period, subject="pd", segment="all", options=()) -> pd.DataFrame:
        """By metric."""
        rows = self.export("measurements", *options)
        chosen = (rows.period == period) & (rows.subject == subject) & (rows.segment == segment)
        return rows[chosen].set_index("metric")

    def alerts(self, kind=None) -> pd.DataFrame:
        rows = self.export("alerts")
        return rows[rows.kind == kind] if kind else rows
