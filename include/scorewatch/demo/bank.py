"""Write the simulated bank's files: its models, their development samples and their feeds."""

from datetime import date
from pathlib import Path

import yaml

from scorewatch.common.periods import Period, list_days_between
from scorewatch.demo import cards, fraud, loans, losses
from scorewatch.demo.story import Story

_BUSINESSES = (loans, cards, losses, fraud)


def write_bank(folder: Path, story: Story) -> None:
    for part in ("models", "data"):
        (folder / part).mkdir(exist_ok=True)
    for business in _BUSINESSES:
        for keys, development in business.models(story):
            sample = f"../data/{keys['name']}_development.parquet"
            development.to_parquet(folder / "models" / sample, index=False)
            shared = {
                "version": "1",
                "development": {"path": sample},
                "alerts": {"to": ["model-risk@example.com"]},
            }
            text = yaml.safe_dump(keys | shared, sort_keys=False, default_flow_style=None)
            (folder / "models" / f"{keys['name']}.yaml").write_text(
                f"# A simulated model, written by `scorewatch demo`.\n{text}"
            )
    deliver(folder, story, story.last_day)


def deliver(folder: Path, story: Story, until: date) -> None:
    """Write the deliveries that are due by this day and not there yet."""
    for feed in (feed for business in _BUSINESSES for feed in business.feeds(story)):
        (files := folder / "data" / feed.folder).mkdir(exist_ok=True)
        for day in list_days_between(feed.first_day, until):
            is_due = not feed.is_monthly or day == Period.month(day).last
            if is_due and not (file := files / f"{day}.parquet").exists():
                # A running scheduler must never see half a file.
                feed.rows_of(day).to_parquet(partial := file.with_suffix(".partial"), index=False)
                partial.replace(file)
