"""Check a model file against its sources, writing nothing."""

from collections import Counter
from collections.abc import Iterator
from datetime import date

import numpy as np
import pyarrow as pa

from scorewatch.common.errors import DataError
from scorewatch.config.frozen import validate_frozen_settings
from scorewatch.config.model import Model
from scorewatch.config.section import describe_missing_column
from scorewatch.ledger.cohort_metrics import Pool, get_cohort_metric_functions
from scorewatch.ledger.duckdb_engine import open_duckdb_engine
from scorewatch.ledger.files import Ledger, get_group_columns
from scorewatch.ledger.final_rows import count_conflicting_outcomes
from scorewatch.metrics.fairness import RATIO
from scorewatch.notifications.channels import load_services
from scorewatch.notifications.transport import default_transport
from scorewatch.pipeline.handover import has_sample_of, refuse_anothers_days
from scorewatch.pipeline.night import refuse_wrong_dates
from scorewatch.profiling import rows
from scorewatch.profiling.binning import MAX_LEVEL_COUNT
from scorewatch.profiling.class_probabilities import ClassProbabilities, describe_probability_fault
from scorewatch.profiling.development import build_baseline_book, read_development
from scorewatch.profiling.grades import describe_unknown_grades
from scorewatch.profiling.group_learning import learn_fairness_groups
from scorewatch.profiling.model_type_target import create_target
from scorewatch.profiling.outcome_reader import OutcomeReader
from scorewatch.queries.reader import history_of
from scorewatch.schemas.groups import NO_DECISIONS, compute_development_parity
from scorewatch.schemas.outcomes import OutcomeQualityIssues
from scorewatch.schemas.snapshot import Groups, Layout, LevelBins, Snapshot
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts, render
from scorewatch.sources.scan import header, scan


def inspect(model: Model) -> Iterator[str]:
    """A line for each thing that is in order; the first that is not raises."""
    default_transport()
    refuse_wrong_dates(model, model.today(), None)
    if model.alerts.suites:
        from scorewatch.pipeline.custom import inspect_suites

        yield from inspect_suites(model)
    if (mine := history_of(model)) and (snapshot := mine.frozen):
        validate_frozen_settings(model, snapshot.frozen)
        yield f"development: frozen, {snapshot.rows:,} rows"
        baseline = snapshot.relationships
        if baseline.is_lost if baseline else not find_parts(model.development):
            yield "relationships: not watched, as the sample that was frozen is gone"
        if find_parts(model.development) and not has_sample_of(model, mine):
            yield (
                f"development: {render(model.development, None)} is not the sample that was "
                "frozen, and is not used. Raise 'version' to use it."
            )
    else:
        snapshot, ledger, _ = read_development(model)
        yield f"development: {snapshot.rows:,} rows{_baseline_note(model, snapshot, ledger)}"
    refuse_anothers_days(model, model.today(), None)
    yield _scores(model)
    yield from _further_notes(model, snapshot)
    if model.outcomes:
        yield _outcomes(model)
    for channel in model.alerts.channels:
        for name, service in load_services(channel).items():
            yield f"alerts: {name} is a URL for {service.service_name}"
    if not model.alerts.to:
        yield "alerts: 'alerts.to' is empty, so nobody will be emailed"


def _baseline_note(model: Model, layout: Layout, ledger: pa.Table) -> str:
    book = build_baseline_book(model, ledger)
    if book is None:
        unjudged = "ranking and revenue" if model.has_bads or model.revenue else "ranking"
        return f"; without labels, so {unjudged} cannot alert" if model.outcomes else ""
    kind = get_cohort_metric_functions(model)
    pool = Pool(kind.summarise(model, book), book.reconcile())
    return f"; {kind.describe_baseline(model, kind.measure_baseline(model, layout, pool))}"


def _further_notes(model: Model, snapshot: Snapshot) -> Iterator[str]:
    for bins in snapshot.segment_columns:
        if isinstance(bins, LevelBins) and len(bins.levels) == MAX_LEVEL_COUNT:
            yield f"segments: {bins.column!r} gives {MAX_LEVEL_COUNT}; a number needs its 'edges'"
    if capacity := model.score.capacity:
        lacks = ["; without 'score.cutoff' there is no queue to watch"] * (
            model.score.cutoff is None
        )
        lacks += ["; without 'outcomes' there is no precision or recall"] * (not model.outcomes)
        yield f"capacity: {capacity:,} cases a day{''.join(lacks)}"
    day = min(model.today(), model.scores.until or date.max)
    learnt = learn_fairness_groups(model, snapshot, day, day)
    for groups in map(learnt.__getitem__, get_group_columns(model)):
        yield f"fairness: {groups.bins.column}: {_groups_note(model, groups)}"


def _groups_note(model: Model, groups: Groups) -> str:
    if not groups.rows:
        return "neither development nor any delivery has this column, so it is not judged yet"
    note = f"the reference is {groups.reference}"
    if model.score.cutoff is None and not model.scores.decision:
        return f"{note}; only scores are compared, as {NO_DECISIONS}"
    if not (then := compute_development_parity(model, groups)):
        return f"{note}; there is no figure for development. {groups.why_no_development}"
    ratios = [f"{it.segment} {it.figures[RATIO]:.2f}" for it in then.groups if RATIO in it.figures]
    return f"{note}; development's adverse impact ratios: {', '.join(ratios) or 'none'}"


def _scores(model: Model) -> str:
    source, day = model.scores, min(model.today(), model.scores.until or date.max)
    parts = find_parts(source, day if source.sql else None)
    if not parts:
        return f"scores: nothing is at {render(source, None)} yet"
    columns = [*rows.get_monitored_columns(model), *rows.get_business_columns(model)]
    columns += rows.get_split_columns(model, model.fairness)
    columns += [Column(model.id, "id")] if model.id else []
    columns += [Column(source.date, "date")] if source.date else []
    days, part, total, booked = (day, day) if source.sql else None, parts[-1], 0, 0
    unusable, delivered = Counter[str](), model.score.delivered
    is_booked = rows.Selector(source.decision) if source.decision else None
    for batch in scan(source, [part], columns, lambda it: it, timezone=model.timezone, days=days):
        for name in rows.absent_columns(batch, columns):
            raise DataError(
                f"{part.location} has {describe_missing_column(name, header(source, part))}"
            )
        for name in batch.unreadable:
            raise DataError(f"{part.location} has values in {name!r} that are no number or date.")
        if model.score.has_grade_names and (fault := describe_unknown_grades(model.score, [batch])):
            raise DataError(f"{part.location} has at least {fault}.")
        for fault, marked in (
            ClassProbabilities(delivered, batch).faults().items() if delivered[1:] else ()
        ):
            unusable[describe_probability_fault(delivered, fault)] += int(np.count_nonzero(marked))
        total += batch.rows
        if is_booked and (chosen := is_booked(batch)) is not None:
            booked += int(np.count_nonzero(chosen))
    for clause, count in unusable.items():
        if count > model.limits.data.invalid_scores * total:
            raise DataError(f"{part.location} has {count:,} rows whose {clause}.")
    taken = f"{booked:,} of them booked" if is_booked else "all taken as booked"
    return f"scores: {part.location} has {total:,} rows, {taken}"


def _outcomes(model: Model) -> str:
    assert model.outcomes
    parts, place = find_parts(model.outcomes), render(model.outcomes, None)
    if not parts:
        return f"outcomes: nothing is at {place} yet"
    reader, flaws, days = OutcomeReader(model), OutcomeQualityIssues(), set[date]()

    def tables() -> Iterator[pa.Table]:
        nonlocal flaws
        for read in (read for part in parts for read in reader.batches(part)):
            flaws += read.flaws
            if "day" in read.table.schema.names:
                days.update(read.table["day"].unique().to_pylist())
            yield read.table

    with open_duckdb_engine(Ledger(model)) as space:
        conflicts = count_conflicting_outcomes(space, model, tables())
    latest = max((day for day in days if day <= model.today()), default=None)
    if flaws.unlisted_labels:
        target = create_target(model, model.outcomes)
        batches = scan(model.outcomes, parts, target.columns, lambda it: it)
        raise DataError(
            f"{place} has {flaws.unlisted_labels:,} rows whose {target.unlisted(batches)}."
        )
    faults = {
        "accounts whose rows disagree, and no later 'outcomes.date' to settle it": conflicts,
        **{
            f"rows whose {name!r} is empty or unreadable": n for name, n in flaws.unreadable.items()
        },
    }
    for what, count in faults.items():
        if count:
            raise DataError(f"{place} has {count:,} {what}.")
    return f"outcomes: {place} can be read" + (f", up to {latest}" if latest else "")
