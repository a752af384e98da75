"""A seeded operator mishandles the files, and each night is held against a plain loop.

The invariant: a true row is never lost, and a wrong one either goes or keeps its cohort from
green. OPERATOR_SEEDS=20 plays that many seeds of every case.
"""

import os
import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import product

import pandas as pd
import pytest

from tests.support.panel import six_month_book

# Version 1 scores in January, and version 2 in February.
SCORING_DAYS = {
    "daily": (
        [date(2025, 1, day) for day in range(26, 32)],
        [date(2025, 2, day) for day in range(1, 5)],
    ),
    "monthly": ([date(2025, 1, 31)], [date(2025, 2, 28)]),
}
NIGHTS = [date(2025, 1, 31), date(2025, 2, 14), date(2025, 2, 28), date(2025, 3, 12)]
NIGHTS += [date(2025, 3, 31), date(2025, 4, 3), date(2025, 4, 6)]
LAST_NIGHT = date(2025, 4, 9)
ACCOUNTS_PER_MONTH, ROLLING_DAYS = 400, {"daily": 32, "monthly": 70}
FEED_STYLES = ("history", "rolling", "incremental")
CASES = [*product(("events", "statuses", "final"), ("daily", "monthly"))]
SEEDS = range(int(os.environ.get("OPERATOR_SEEDS", "1")))


def add_month(day):
    """Return the end of the window that opens on `day`."""
    offset = pd.offsets.MonthEnd(1) if pd.Timestamp(day).is_month_end else pd.DateOffset(months=1)
    return (pd.Timestamp(day) + offset).date()


def list_days(first, last, cadence):
    return list(pd.date_range(first, last, freq="D" if cadence == "daily" else "ME").date)


def classify_account(layout, scored_on, labels_by_day):
    """Return 'already_bad', 'bad', 'good' or 'unknown', by the manual's rules."""
    if layout == "final":
        return ("good", "bad")[labels_by_day[max(labels_by_day)]] if labels_by_day else "unknown"
    opens_on = scored_on + timedelta(days=layout == "statuses")
    earlier = [day for day in labels_by_day if day < opens_on]
    window = [
        label for day, label in labels_by_day.items() if opens_on <= day <= add_month(scored_on)
    ]
    if earlier and labels_by_day[max(earlier)]:
        return "already_bad"
    if any(window):
        return "bad"
    return "good" if window or layout == "events" else "unknown"


@dataclass
class Operator:
    """Rows are known by (id, day). Only `run_night` touches the product."""

    lender: object
    ledger_directory: object
    layout: str
    cadence: str
    style: str
    generator: random.Random
    scores: pd.DataFrame = None
    true_labels: dict = field(default_factory=dict)
    # Rows that are reported as bad by mistake, and those of them that have been corrected.
    false_bads: set = field(default_factory=set)
    corrected: set = field(default_factory=set)
    # The rows of each outcome file at the source, and the name of the one that is written next.
    files: dict = field(default_factory=dict)
    file_name: str = "outcomes"
    published_until: date = date.min
    emptied_rows: list = None
    rows_read: set = field(default_factory=set)
    score_days_read: set = field(default_factory=set)
    actions: list = field(default_factory=list)
    violations: list = field(default_factory=list)

    def create_book(self):
        generator, books = self.generator, []
        for index, days in enumerate(SCORING_DAYS[self.cadence]):
            book = six_month_book(ACCOUNTS_PER_MONTH, generator.randrange(1, 1000))
            # Version 2 scores half of version 1's accounts again, unless each has one outcome.
            first_id = index * ACCOUNTS_PER_MONTH // (1 if self.layout == "final" else 2)
            ids = range(first_id, first_id + ACCOUNTS_PER_MONTH)
            scored_on = [days[row % len(days)] for row in range(ACCOUNTS_PER_MONTH)]
            books.append(book.assign(id=ids, day=scored_on, pd=(book.pd * 3).clip(upper=0.9)))
        self.scores = pd.concat(books)[["id", "day", "pd"]]
        days = list_days(date(2025, 1, 20), LAST_NIGHT, self.cadence)
        defaults = {}
        for account in self.scores.itertuples():
            window = [day for day in days if account.day < day <= add_month(account.day)]
            day, is_bad = generator.choice(window), generator.random() < account.pd
            if self.layout == "final":
                self.true_labels[account.id, day] = int(is_bad)
            elif is_bad:
                defaults.setdefault(account.id, day)
        if self.layout == "events":
            self.true_labels = dict.fromkeys(defaults.items(), 1)
            # Accounts of other products keep the feed from falling silent.
            self.true_labels |= {(10_000 + index, day): 1 for index, day in enumerate(days)}
            goods = self.scores[~self.scores.id.isin(defaults)].drop_duplicates("id")
            candidates = [
                (account.id, generator.choice([day for day in days if day > account.day][:25]))
                for account in goods.itertuples()
            ]
        else:
            if self.layout == "statuses":
                self.true_labels = {
                    (account_id, day): int(day >= defaults.get(account_id, date.max))
                    for account_id, day in product(set(self.scores.id), days)
                }
            candidates = [row for row, label in self.true_labels.items() if not label]
            candidates = [row for row in candidates if row[1] <= date(2025, 3, 4)] or candidates
        self.false_bads = set(generator.sample(candidates, 50))

    def get_reported_label(self, row):
        """Return None for a false event that has been corrected."""
        is_false = row in self.false_bads and row not in self.corrected
        return 1 if is_false else self.true_labels.get(row)

    def write_file(self, name, rows):
        labels = {row: self.get_reported_label(row) for row in rows}
        self.files[name] = [row for row in rows if labels[row] is not None]
        table = [(*row, labels[row]) for row in self.files[name]]
        self.lender.write(f"outcomes/{name}.csv", pd.DataFrame(table, columns=["id", "on", "bad"]))

    def delete_file(self, name):
        (self.lender.folder / f"outcomes/{name}.csv").unlink()
        return self.files.pop(name)

    def list_rows(self, after, until):
        rows = {*self.true_labels, *self.false_bads}
        return sorted(row for row in rows if after < row[1] <= until)

    def publish_outcomes(self, night):
        if self.emptied_rows:
            self.write_file(self.file_name, self.emptied_rows)
        after = {
            "history": date.min,
            "rolling": min(self.published_until, night - timedelta(ROLLING_DAYS[self.cadence])),
            "incremental": self.published_until,
        }[self.style]
        if rows := self.list_rows(after, night):
            self.file_name = str(night) if self.style == "incremental" else self.file_name
            self.write_file(self.file_name, rows)
        self.published_until, self.emptied_rows = night, None

    def roll_without_new_rows(self):
        """Drop the oldest days of a rolling file, as a weekend does."""
        if self.style == "rolling" and (rows := self.files.get(self.file_name)):
            first_day = min(row[1] for row in rows) + timedelta(1)
            self.write_file(self.file_name, [row for row in rows if row[1] >= first_day])

    def publish_scores(self, until):
        """Deliver the days up to `until`. Those due on the first night may come a night late."""
        is_first_night = not self.score_days_read
        for day, rows in self.scores.groupby("day"):
            is_late = is_first_night and self.score_days_read and self.generator.random() < 0.3
            if day <= until and day not in self.score_days_read and not is_late:
                self.lender.write(f"scores/{day}.csv", rows)
                self.score_days_read.add(day)

    def correct_in_place(self):
        rows = self.files.get(self.file_name, [])
        first_day = min((row[1] for row in rows if row not in self.false_bads), default=date.max)
        # No file speaks for the days before its first row, so an event there cannot be taken back.
        false_bads = [
            row
            for row in rows
            if row in self.false_bads
            and row in self.rows_read
            and row not in self.corrected
            and (self.layout != "events" or row[1] >= first_day)
        ]
        self.corrected.update(false_bads[: self.generator.choice([3, 8, 50])])
        if rows:
            self.write_file(self.file_name, rows)

    def correct_beside(self):
        if self.layout == "events":
            return self.correct_in_place()
        if rows := sorted((self.false_bads - self.corrected) & self.rows_read)[:20]:
            self.corrected.update(rows)
            self.write_file(f"correction {len(self.actions)}", rows)
        return None

    def empty_file(self):
        if self.files.get(self.file_name):
            self.emptied_rows = self.files[self.file_name]
            self.write_file(self.file_name, [])

    def rename_file(self):
        if self.file_name in self.files:
            name, directory = f"renamed {len(self.actions)}", self.lender.folder / "outcomes"
            (directory / f"{self.file_name}.csv").rename(directory / f"{name}.csv")
            self.files[name], self.file_name = self.files.pop(self.file_name), name

    def archive_files(self):
        for name in [*self.files]:
            self.delete_file(name)
        self.emptied_rows = None

    def archive_scores(self):
        """Archive or rename the counted score files, apart from the oldest."""
        for index, file in enumerate(sorted(self.lender.folder.glob("scores/*"))[1:]):
            if index % 3:
                file.unlink()
            else:
                file.rename(file.with_stem(f"{file.stem} old"))

    def lose_ledger_file(self):
        if files := sorted(self.ledger_directory.rglob("outcomes-2025-0[23]*")):
            self.generator.choice(files).unlink()

    def act(self, night, action):
        self.actions.append(f"{night:%m-%d} {action.__name__}")
        action()

    def run_night(self, night, *options):
        result = self.lender.command("run", "--date", night, *options)
        is_reported = "rows that disagree" in result.err or " missing: " in result.err
        assert result.status == 0 or is_reported, result.err
        self.rows_read.update(row for rows in self.files.values() for row in rows)

    def count_expected(self, month):
        """Return the month's accounts by outcome status, from every row that a night has read."""
        labels = {account_id: {} for account_id in self.scores.id}
        for row in self.rows_read:
            if row[0] in labels and (label := self.get_reported_label(row)) is not None:
                labels[row[0]][row[1]] = label
        counts = dict.fromkeys(("already_bad", "bad", "good", "unknown"), 0)
        for account in self.scores.itertuples():
            if f"{account.day:%Y-%m}" == month and account.day in self.score_days_read:
                counts[classify_account(self.layout, account.day, labels[account.id])] += 1
        return counts

    def check_night(self, night):
        """Record each violation. Return the months that are pending or differ from the loop."""
        figures = self.lender.export("measurements").query("segment == 'all' and subject == 'pd'")
        alerts = self.lender.alerts("data").query("state != 'resolved'")
        inexact_months = []
        for month, version in (("2025-01", "1"), ("2025-02", "2")):
            cohort = figures[(figures.period == month) & (figures.version == version)]
            values = dict(zip(cohort.metric, cohort.value, strict=True))
            if pd.isna(values.get("accounts_bad")):
                inexact_months.append(month)
                continue
            expected = self.count_expected(month)
            actual = {status: int(values[f"accounts_{status}"]) for status in expected}
            if actual == expected:
                continue
            inexact_months.append(month)
            subjects = set(alerts[alerts.version == version].subject)
            is_green = "green" in set(cohort.status)
            missing_bad_count = sum(expected[key] - actual[key] for key in ("bad", "already_bad"))
            disputed_count = actual["unknown"] - expected["unknown"]
            if sum(actual.values()) != sum(expected.values()):
                fault = "scores were lost"
            elif missing_bad_count > max(disputed_count, 0) and "ledger" not in subjects:
                fault = "true bads were lost"
            elif is_green or not subjects & {"outcomes", "ledger"}:
                fault = "a wrong figure is green or has no alert"
            else:
                continue
            self.violations.append(
                f"{fault}: {month} on {night} has {actual} for {expected}, after {self.actions}"
            )
        return inexact_months


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("layout", "cadence"), CASES)
def test_true_rows_stay_and_wrong_rows_are_never_green(lender, home, layout, cadence, seed):
    generator = random.Random(f"{layout} {cadence} {seed}")
    style = FEED_STYLES[(CASES.index((layout, cadence)) + seed) % len(FEED_STYLES)]
    operator = Operator(lender, home / "ledger", layout, cadence, style, generator)
    operator.create_book()
    scores = {"path": "scores/*.csv", "date": "day", "cadence": cadence, "booked": "all"}
    outcomes = {"path": "outcomes/*.csv", "layout": layout, "label": "bad", "date": "on"}
    lender.describe(features={}, score={"cutoff": None}, outcomes=outcomes | {"window": "1 month"})
    version_1_days, version_2_days = SCORING_DAYS[cadence]
    lender.describe(scores=scores | {"from": version_1_days[0], "until": version_1_days[-1]})
    lender.develop(six_month_book(2000, 0))
    housekeeping = [operator.archive_files] * 3 + [operator.lose_ledger_file, None]
    housekeeping.append(operator.archive_scores if seed % 2 == 0 else None)
    edits = [operator.correct_in_place] * 2 + [operator.correct_beside] * 2
    edits += [operator.empty_file, operator.rename_file]
    generator.shuffle(housekeeping)
    generator.shuffle(edits)
    version_2_night, late_nights = generator.choice(NIGHTS[2:4]), generator.sample(NIGHTS[1:], 2)

    operator.publish_outcomes(NIGHTS[0])
    operator.publish_scores(version_1_days[-1])
    operator.run_night(NIGHTS[0], "--from", version_1_days[0])
    for night, chore, edit in zip(NIGHTS[1:], housekeeping, edits, strict=True):
        if night == version_2_night:
            scoring_period = {"from": version_2_days[0], "until": version_2_days[-1]}
            lender.describe(version="2", scores=scoring_period)
        is_late = night in late_nights
        for action in filter(None, (chore, is_late and operator.roll_without_new_rows)):
            operator.act(night, action)
        if not is_late:
            operator.publish_outcomes(night)
        operator.act(night, edit)
        operator.publish_scores(night if night >= version_2_night else version_1_days[-1])
        operator.run_night(night)
        if night >= NIGHTS[2]:
            operator.check_night(night)
    assert not operator.violations, f"{style} feed:\n" + "\n".join(operator.violations)

    # The whole history, sent again under a new name and reloaded, settles everything.
    operator.archive_files()
    operator.write_file("resent", operator.list_rows(date.min, LAST_NIGHT))
    operator.publish_scores(LAST_NIGHT)
    operator.run_night(LAST_NIGHT)
    if operator.check_night(LAST_NIGHT):
        assert lender.command("reload", "--yes").status == 0
    assert (operator.check_night(LAST_NIGHT), operator.violations) == ([], [])
