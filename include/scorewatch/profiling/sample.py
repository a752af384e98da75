"""Hold a development sample in memory, and validate it before it is frozen."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scorewatch.common.errors import DataError
from scorewatch.config.model import Model
from scorewatch.config.section import describe_missing_column
from scorewatch.ledger.files import get_cash_column
from scorewatch.metrics.recalibration import Recalibration
from scorewatch.profiling import rows
from scorewatch.profiling.binning import (
    MAX_UNBINNED_VALUES,
    Weights,
    build_numeric_bins,
    level_bins,
)
from scorewatch.profiling.class_probabilities import ClassProbabilities, describe_probability_fault
from scorewatch.profiling.grades import build_grade_bins, describe_unknown_grades
from scorewatch.profiling.identifiers import IdentifiersError, are_account_numbers
from scorewatch.profiling.model_type_target import Target, create_target
from scorewatch.schemas.snapshot import Bins, LevelBins
from scorewatch.sources.batch import Batch, Column

_GRADES_HINT = ". If these are grades, set 'score.kind: grade' and list them in 'score.grades'"


def _select_performing_rows(model: Model, batch: Batch) -> Batch:
    is_excluded = rows.find_excluded_rows(model.score, batch)
    return batch if is_excluded is None else rows.take_rows(batch, np.flatnonzero(~is_excluded))


def _drop_zero_weights(batch: Batch, weight_column: str) -> Batch:
    has_weight = batch.numbers[weight_column] != 0
    return batch if has_weight.all() else rows.take_rows(batch, np.flatnonzero(has_weight))


@dataclass
class Sample:
    model: Model
    batches: list[Batch]
    # None where the sample has no labels.
    target: Target | None

    @classmethod
    def of(
        cls,
        model: Model,
        name: str,
        read: Callable[[list[Column]], list[Batch]],
        header: Callable[[], list[str]] = list,
        *,
        with_ids: bool = False,
    ) -> Sample:
        """Read a sample with `read(columns)`, and raise `DataError` for its first fault.

        An invalid value frozen into the snapshot would bias every later metric. `name` starts the
        error message, and `header` lists the available columns for it.
        """
        source, outcomes = model.development, model.get_development_outcomes()
        required, optional = rows.get_monitored_columns(model), rows.get_business_columns(model)
        target = create_target(model, outcomes) if outcomes else None
        if target:
            # The other outcome columns, such as a workout's status, are optional.
            labels = [column for column in target.columns if column.name == target.columns[0].name]
            optional += [column for column in target.columns if column not in labels]
            (required if source.label else optional).extend(labels)
        if model.revenue and model.revenue.realised:
            optional.append(Column(model.revenue.realised, "number"))
        if with_ids and model.id and any(kind == "level" for _, kind in required):
            optional.append(Column(model.id, "id"))
        if source.holdout:
            required.append(Column(source.holdout.column, "level"))
        if source.weight:
            required.append(Column(source.weight, "number"))
        batches = [batch for batch in read(required + optional) if batch.rows]
        if not batches:
            raise DataError(f"{name} has no rows.")
        for column in (
            absent for batch in batches for absent in rows.absent_columns(batch, required)
        ):
            raise DataError(f"{name} has {describe_missing_column(column, header())}")
        if target and any(rows.absent_columns(batch, labels) for batch in batches):
            target = None
        if source.weight:
            batches = [_drop_zero_weights(batch, source.weight) for batch in batches]
            if not (batches := [batch for batch in batches if batch.rows]):
                raise DataError(f"{name} has a weight of 0 in every row ({source.weight!r}).")
        sample = cls(model, [_select_performing_rows(model, batch) for batch in batches], target)
        for fault in sample._find_faults():
            raise DataError(f"{name} has {fault}.")
        if source.recalibrated:
            sample._recalibrate_scores(Recalibration(**source.recalibrated.model_dump()))
        return sample

    def _recalibrate_scores(self, recalibration: Recalibration) -> None:
        """Apply `recalibration` in place, clipped to `score.range`.

        Special codes and missing scores are unchanged.
        """
        score = self.model.score
        for batch in self.batches:
            old_scores = rows.parse_usable_scores(score, batch)[0]
            new_scores = recalibration.apply(score, old_scores)
            new_scores = new_scores.clip(*score.range) if score.range else new_scores
            raw_values = batch.numbers[score.column]
            batch.numbers[score.column] = np.where(np.isnan(old_scores), raw_values, new_scores)

    def _find_faults(self) -> Iterator[str]:
        """Yield a description of each fault, worded to follow "the sample has"."""
        counts: dict[str, int] = {}
        if self.model.score.has_grade_names:
            yield from filter(None, [describe_unknown_grades(self.model.score, self.batches)])
        for batch in self.batches:
            for description, mask in self._find_invalid_rows(batch):
                counts[description] = counts.get(description, 0) + int(np.count_nonzero(mask))
        yield from (
            f"{count:,} rows whose {description}" for description, count in counts.items() if count
        )
        if target := self.target:
            if count := sum(int(target.read(batch).is_unlisted.sum()) for batch in self.batches):
                yield f"{count:,} rows whose {target.unlisted(self.batches)}"
            yield from target.faults(self.batches)
        score, holdout = self.model.score, self.model.development.holdout
        if all(np.isnan(rows.parse_usable_scores(score, batch)[0]).all() for batch in self.batches):
            yield f"no values in {' or '.join(map(repr, score.delivered))}"
        if holdout and not any(map(np.any, map(rows.Selector(holdout), self.batches))):
            yield "no rows that 'development.holdout' selects"

    def _find_invalid_rows(self, batch: Batch) -> Iterator[tuple[str, NDArray[np.bool_]]]:
        """Yield each row check's description, worded to follow "rows whose", and failure mask."""
        score, target = self.model.score, self.target
        for name, mask in batch.unreadable.items():
            if target is None or name != target.columns[0].name:
                hint = _GRADES_HINT if name == score.column and mask.sum() > batch.rows / 2 else ""
                yield f"{name!r} is no number{hint}", mask
        if score.columns:
            for fault, mask in ClassProbabilities(score.delivered, batch).faults().items():
                yield describe_probability_fault(score.delivered, fault), mask
        else:
            scores = rows.get_float_column(batch, score.column)
            yield f"{score.column!r} is infinite", np.isinf(scores)
            advice = (
                "A probability lies from 0 to 1; "
                "otherwise see 'score.kind', 'score.range' and 'score.special'"
            )
            if score.range:
                advice = "'score.range' is {:g} to {:g}; for codes, see 'score.special'".format(
                    *score.range
                )
            yield (
                f"{score.column!r} is out of range. {advice}",
                rows.parse_usable_scores(score, batch)[1] & np.isfinite(scores),
            )
        if (weights := self.weights(batch)) is not None:
            yield "weight is negative, infinite or missing", ~(np.isfinite(weights) & (weights > 0))

    def weights(self, batch: Batch) -> Weights:
        name = self.model.development.weight
        return rows.get_float_column(batch, name) if name else None

    def level_bins(self, name: str) -> LevelBins:
        model = self.model
        listed = {level.casefold() for row in model.scorecard.get(name, ()) for level in row.levels}
        return level_bins(name, self.batches, model.development.weight, model.id, listed)

    def build_segment_bins(self, name: str) -> Bins:
        """Build the bins of the segment column `name`."""
        if bands := self.model.get_binning(name, self.model.segments[name]):
            return build_numeric_bins(name, np.empty(0), bands)
        is_numeric = name in self.model.features and self.model.features[name].type == "numeric"
        if is_numeric and len(np.unique(self._concatenate_column(name))) > MAX_UNBINNED_VALUES:
            return self.bins(name)
        return self.level_bins(name)

    def bins(self, name: str) -> Bins:
        """Build the bins of the score or feature column `name`."""
        feature, weight = self.model.features.get(name), self.model.development.weight
        if (score := self.model.score).columns and name == score.column:
            classes = [*score.columns]
            return LevelBins(
                column=name, levels=classes, complete=True, likeliest_of=score.delivered
            )
        if score.grades and name == score.column:
            return build_grade_bins(score)
        if feature and feature.type == "categorical":
            return self.level_bins(name)
        values, weights = (
            self._concatenate_column(name),
            self._concatenate_column(weight).astype(float) if weight else None,
        )
        if feature and are_account_numbers(name, values):
            raise IdentifiersError(name)
        bins = build_numeric_bins(name, values, feature or self.model.score, weights)
        if feature or self.model.score.edges or not self.model.development.recalibrated:
            return bins
        # The scoring system may round differently, so put edges midway between rescored values.
        scores = [rows.parse_usable_scores(self.model.score, batch)[0] for batch in self.batches]
        distinct = np.unique(np.concatenate(scores))
        distinct = distinct[np.isfinite(distinct)]
        upper_indices = np.unique(distinct.searchsorted(bins.edges, "right"))
        upper_indices = upper_indices[(upper_indices > 0) & (upper_indices < len(distinct))]
        edges = tuple(((distinct[upper_indices - 1] + distinct[upper_indices]) / 2).tolist())
        return build_numeric_bins(
            name, values, self.model.score.model_copy(update={"edges": edges})
        )

    def _concatenate_column(self, name: str) -> NDArray[Any]:
        return np.concatenate([batch.numbers[name] for batch in self.batches])

    def ledger(self, batch: Batch, segment_codes: list[NDArray[np.intp]]) -> pa.Table:
        """Return the rows of `batch` for the development ledger, which has no ids."""
        model = self.model
        scores = rows.parse_usable_scores(model.score, batch)[0]
        columns = rows.build_ledger_columns(model, batch, scores, segment_codes)
        selections = {"booked": model.scores.decision, "holdout": model.development.holdout}
        columns |= {name: rows.Selector(rule)(batch) for name, rule in selections.items() if rule}
        columns["weight"] = self.weights(batch)
        if self.target:
            columns["fate"], columns["value"], _ = self.target.read(batch)
        if model.revenue and model.revenue.realised:
            columns[get_cash_column(model)] = rows.get_float_column(batch, model.revenue.realised)
        return pa.table({name: column for name, column in columns.items() if column is not None})
