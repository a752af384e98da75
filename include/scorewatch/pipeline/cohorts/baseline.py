"""Measure the development sample, which cohorts are held against."""

from collections.abc import Iterator

import pyarrow as pa

from scorewatch.common.errors import DataError
from scorewatch.common.periods import DEVELOPMENT
from scorewatch.ledger.cohort_metrics import get_cohort_metric_functions
from scorewatch.ledger.files import Ledger
from scorewatch.ledger.pooling import summarise_by_segment
from scorewatch.pipeline.freeze import refreeze_ledger
from scorewatch.pipeline.night import Night
from scorewatch.pipeline.runner import Changes, Job
from scorewatch.profiling.development import build_baseline_book
from scorewatch.schemas.cohort import Cohort
from scorewatch.schemas.day import Day
from scorewatch.schemas.snapshot import ALL
from scorewatch.store.records import RecordEntry

# Incrementing this recomputes the stored baseline and cohorts.
METHOD_REVISION = 2


def baseline_job(night: Night) -> Job:
    """At today's cut-off, and at the others that days were counted with."""
    model, snapshot = night.model, night.history.snapshot

    def work(changes: Changes) -> Iterator[RecordEntry]:
        stored = night.records.latest("cohort", segments=[ALL], grains=["development"])
        measured = Cohort.model_validate_json(stored[0].body).at_earlier_cutoffs if stored else {}
        if changes.is_everything:
            days = [*night.history.days().values()]
        else:
            days = [Day.model_validate_json(day.body) for day in changes.records["day"] if day.body]
        earlier = {day.cutoff for day in days if day.cutoff not in (None, model.score.cutoff)}
        if not changes.is_everything and (not stored or earlier <= measured.keys()):
            return
        rows = _development_rows(night)

        def measured_at(cutoff: float | None) -> dict[str, Cohort]:
            then = model.with_cutoff(cutoff)
            book = build_baseline_book(then, rows)
            return {
                segment: Cohort(
                    reconciliation=pool.reconciliation,
                    performance=get_cohort_metric_functions(then).measure_baseline(
                        then, snapshot, pool
                    ),
                    unpriced=pool.summary.unpriced,
                    information_values=snapshot.information_values if segment == ALL else {},
                )
                for segment, pool in (
                    summarise_by_segment(then, snapshot, book) if book else {}
                ).items()
                if pool.summary.rows >= model.get_min_account_count(segment)
            }

        cutoffs = sorted(
            each for each in {*earlier, *measured} - {model.score.cutoff} if each is not None
        )
        others = {cutoff: measured_at(cutoff) for cutoff in cutoffs}
        cohorts = measured_at(model.score.cutoff)
        first_night = changes.night_of(night.version.started_on or night.as_of)
        for segment in snapshot.segments:
            if cohort := cohorts.get(segment):
                cohort.at_earlier_cutoffs = {
                    cutoff: found
                    for cutoff, each in others.items()
                    if (found := each[segment].performance)
                }
            yield RecordEntry("cohort", DEVELOPMENT, segment, cohort, first_night)

    settings = model.score, model.revenue, model.scores.decision, snapshot.ledger_recipe
    return Job("baseline", ("day",), (*settings, METHOD_REVISION), work)


def _development_rows(night: Night) -> pa.Table:
    ledger, snapshot = Ledger(night.model), night.history.snapshot
    try:
        return ledger.read(snapshot.ledger)
    except DataError as lost:
        try:
            snapshot = refreeze_ledger(night.model, night.version, snapshot)
        except DataError as error:
            raise DataError(f"{lost} It cannot be rebuilt: {error}") from None
        return ledger.read(snapshot.ledger)
