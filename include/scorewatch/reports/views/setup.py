"""What a model is held to: its limits, its snapshot and its definitions."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from scorewatch.config.limits import CalibrationLimits, DecreaseLimits, RankingLimits
from scorewatch.config.model import Model
from scorewatch.queries.reader import History
from scorewatch.reports.blocks import Card, Table
from scorewatch.reports.kind_views import views_for

_JUDGING: Any = {
    "limits": True,
    "calendar": True,
    "score": {"capacity", "cutoff"},
    "scores": {"booked"},
    "outcomes": {"layout", "good", "indeterminate", "lag"},
    "revenue": True,
    "fairness": True,
}


def limits(model: Model) -> Card:
    chosen = model.limits
    rows = [
        [
            f"PSI of {name}{'' if bands.daily else ', but not of single days'}",
            *(f"{bands.amber:g} or more", f"{bands.red:g} or more", p),
        ]
        for p in [f"{chosen.stability.significance:g} ÷ (columns × segments)"]
        for name, bands in [("each column", chosen.stability), *chosen.stability.columns.items()]
    ]
    pairs = chosen.relationships
    lost = (f"{share:.0%} of development's or more" for share in (pairs.amber, pairs.red))
    rows.append(["Correlation lost between two columns", *lost, f"{pairs.significance:g} ÷ pairs"])
    if model.score.cutoff is not None:
        bands = chosen.decisions
        sizes = (f"{times:g} times the usual odds" for times in (bands.amber, bands.red))
        level = f"{bands.significance:g} ÷ (3 × segments)"
        rows.append(["Rows past the cut-off, and overrides", *sizes, level])
    if model.score.cutoff is not None and model.score.capacity:
        loads = (
            f"over {times:g} times the capacity" for times in (chosen.queue.amber, chosen.queue.red)
        )
        rows.append(["Cases past the cut-off", *loads, f"{chosen.queue.significance:g}"])
    if model.fairness:
        floors = (f"below {ratio:.2f}" for ratio in (chosen.fairness.amber, chosen.fairness.red))
        rows.append(["Adverse impact ratio", *floors, f"{chosen.fairness.significance:g} ÷ groups"])
    if month_ends := views_for(model).month_ends:
        rows += month_ends.limits(model)
    if model.outcomes:
        rows += views_for(model).limits(model)
        least = f"{chosen.data.coverage:.0%}{' of the usual' if model.kind.stays_open else ''}"
        rows.append(["Coverage of outcomes", f"below {least} is a data alert", "", ""])
    low, high = chosen.data.volume
    usual = f"outside {low:g} to {high:g} times the usual is a data alert"
    rows.append(["Rows delivered", usual, "", f"{chosen.data.significance:g}"])
    shares = (
        ("Unreadable values", chosen.data.unreadable),
        ("Repeated ids", chosen.data.repeated_ids),
        ("Missing or impossible scores", chosen.data.invalid_scores),
    )
    rows += [
        [name, (f"over {share * 100:g}% of rows" if share else "any") + " is a data alert", "", ""]
        for name, share in shares
    ]
    return Card(
        "limits",
        "Limits in force",
        "Where a level of significance is given, an alert needs both the size and the evidence.",
        table=Table(["Figure", "Amber", "Red", "Significant below p"], rows),
    )


def ratio_limits(name: str, limits: CalibrationLimits) -> list[str]:
    target = "" if limits.target == 1 else f", over a target of {limits.target:g}"
    ranges = (f"outside {low:g} to {high:g}" for low, high in (limits.amber, limits.red))
    return [name + target, *ranges, f"{limits.significance:g} ÷ segments"]


def fall_limits(name: str, limits: RankingLimits | DecreaseLimits) -> list[str]:
    sizes = (f"down {size:.0%} on development" for size in (limits.amber, limits.red))
    return [name, *sizes, f"{limits.significance:g} ÷ segments"]


def definitions(history: History) -> Card:
    model, snapshot = history.model, history.frozen
    booked = model.scores.decision
    rows = [
        ("Version", model.version),
        *views_for(model).definitions(model),
        ("Features", f"{len(model.features):,}"),
        ("Segments", ", ".join(model.segments) or "none"),
        ("Deliveries", f"{model.scores.cadence}, in {model.timezone}"),
        ("Public holidays", model.calendar or "none"),
        ("Booked", f"{booked.column} is {' or '.join(booked.values)}" if booked else "every row"),
    ]
    if outcomes := model.outcomes:
        rows.append(("Mature after", f"{outcomes.window}, and {outcomes.lag} for late outcomes"))
        held = model.development.holdout
        chosen = held and f"development rows whose {held.column} is {' or '.join(held.values)}"
        rows.append(("Baseline", chosen or "all of development, which may be in-sample"))
    # The classes give their own cells, row by row.
    if (revenue := model.revenue) and not revenue.cells:
        cells = revenue.model_dump(exclude_defaults=True).items()
        rows.append(("Revenue", ", ".join(f"{name}: {value}" for name, value in cells)))
    if snapshot:
        rows += [("Development rows", f"{snapshot.rows:,}"), ("Snapshot SHA-256", snapshot.sha256)]
        rows.append(("Relationships", _relationships_watched(history)))
    return Card("definitions", "Model and snapshot", table=Table(["Setting", "Value"], rows))


def limit_changes(history: History) -> Card | None:
    settings = {
        night: dict(_flat(settings.model_dump(mode="json", include=_JUDGING)))
        for night, settings in history.settings().items()
    }
    rows = [
        [str(night), key, str(old.get(key, "not set")), str(new.get(key, "not set"))]
        for (_, old), (night, new) in pairwise(settings.items())
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]
    table = Table(["From the run of", "Setting", "Was", "Became"], rows[::-1])
    return Card("changes", "Changes to limits and settings", table=table) if rows else None


def _flat(keys: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def recent_runs(history: History) -> Card | None:
    rows = [
        [str(run.day), f"{run.finished_at:%Y-%m-%d %H:%M} UTC", run.failure or "Finished"]
        for run in history.version.runs(30)
    ]
    table = Table(["Night", "Ended", "Outcome"], rows)
    return Card("runs", "Recent runs", table=table, is_long=True) if rows else None


def _relationships_watched(history: History) -> str:
    baseline = history.snapshot.relationships
    if baseline is None or baseline.is_lost:
        return "not watched: there is no baseline without the development sample that was frozen"
    columns = f"{len(set(baseline.columns)):,} of the {len(history.snapshot.columns):,} columns"
    return f"{columns} move with another closely enough to be watched"
