"""Simulated models in every state, monitored once for all the tests that only look at them."""

import os
import shutil
from html.parser import HTMLParser
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from tests.support.lender import OUTCOMES, REVENUE, Lender, applicants

# Each is a trap for a page, a template, a header, a spreadsheet or a chart.
COLUMN = '=1+1<img src=x onerror="alert(1)">{{ 7*7 }}\nBcc: x@example.com'
LEVELS = ["=1+1", "</script><b id=hit>{{ 7*7 }}", "constructor", "<r>two\nlines</r>"]
NOTE = "=1+1 <script>alert(1)</script> {{ 7*7 }}\nBcc: x@example.com"
NEVER_STALE = {"stale_after": "9999 days"}


def _rows(n, seed, *, odds=1.0, shares=(0.4, 0.3, 0.3, 0)):
    rows = applicants(n, seed, odds=odds)
    rows[COLUMN] = np.random.default_rng([seed, 1]).choice(LEVELS, n, p=shares)
    rows["channel"] = rows.channel.replace("branch", LEVELS[1])
    rows["decision"] = np.where(rows.pd < 0.35, "approved", "declined")
    return rows


def _troubled(folder):
    """Its odds double in March, and one column moves in June."""
    lender = Lender(folder, "loans").describe(
        features={"income": {"type": "numeric", "edges": [-1, 0, 1]}, COLUMN: "categorical"},
        scorecard={"income": [{"up_to": 0, "points": 10}, {"points": 30}]},
        segments=["channel"],
        scores={
            "path": "scores.parquet",
            "date": "day",
            "booked": {"column": "decision", "values": ["approved"]},
        },
        outcomes=OUTCOMES | {"path": "outcomes.parquet", "date": "closed_on"},
        revenue=REVENUE,
        schedule=NEVER_STALE,
    )
    lender.develop(_rows(20_000, 0))
    days = []
    for seed, day in enumerate(pd.date_range("2025-01-01", "2025-06-30"), start=1):
        moved = {"shares": (0.1, 0.1, 0.5, 0.3)} if day.month == 6 else {}
        rows = _rows(400, seed, odds=2.2 if day.month >= 3 else 1, **moved)
        days.append(rows.assign(day=day.date(), closed_on=(day + pd.Timedelta(days=20)).date()))
    scores = pd.concat(days)
    lender.write("scores.parquet", scores.drop(columns=["bad", "closed_on"]))
    lender.write("outcomes.parquet", scores[["id", "bad", "closed_on"]])
    lender.run("2025-03-31", first="2025-01-01")
    lender.run("2025-06-30")
    return lender


def _sound(folder, name, **keys):
    lender = Lender(folder, name).describe(**keys)
    lender.deliver_days("2025-06-28", "2025-06-30")
    lender.run("2025-06-30", first="2025-06-28")
    return lender


def _build(home):
    with mock.patch.dict(os.environ, SCOREWATCH_HOME=str(home)):
        data = home.with_name("world-data")
        cards = _sound(data / "cards", "cards", schedule=NEVER_STALE).describe(version="2")
        cards.deliver("2025-07-01")
        cards.run("2025-07-01")
        others = [_sound(data / "stopped", "stopped"), Lender(data / "fresh", "fresh")]
        (home / "models").mkdir()
        for lender in (_troubled(data / "loans"), cards, *others):
            shutil.copy(lender.file, home / "models")
        (home / "models/misspelt.yaml").write_text("name: misspelt\nscroe: {column: pd}\n")


def copy_of_world(tmp_path_factory) -> Path:
    """A home with `loans` (red), `cards` (green, version 2), `stopped`, `fresh` and `misspelt`."""
    world = tmp_path_factory.getbasetemp() / "world"
    if not world.exists():
        _build(world)
    return shutil.copytree(world, tmp_path_factory.mktemp("home") / "scorewatch")


class Markup(HTMLParser):
    """A document's tags and its words."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._words = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._words += data.split()

    @property
    def text(self):
        return " ".join(self._words)

    def shows(self, text):
        return " ".join(text.split()) in self.text

    @property
    def is_untouched(self):
        """Whether none of the traps became markup."""
        return not any(
            tag == "r" or "onerror" in attributes or attributes.get("id") == "hit"
            for tag, attributes in self.tags
        )
