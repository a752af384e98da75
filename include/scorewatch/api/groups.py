"""Compute fairness metrics for a DataFrame's approvals."""

from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from scorewatch.api.arguments import as_list, build_frame_model, to_model_file_labels
from scorewatch.profiling.group_learning import learn_sample_groups
from scorewatch.profiling.rows import get_split_columns
from scorewatch.profiling.sample import Sample
from scorewatch.schemas.groups import compute_development_parity
from scorewatch.sources.frame import read_frame


def fairness(
    frame: pd.DataFrame,
    score: Hashable,
    attribute: Hashable,
    *,
    reference: Any = None,
    edges: Iterable[float] | None = None,
    booked: dict[str, Any] | None = None,
    weight: Hashable = None,
    **options: Any,
) -> pd.DataFrame:
    """Compare each group of `attribute` with the `reference` group, one row for each.

    Groups with fewer than 10 rows are omitted. A row is approved if it passes `cutoff` or, with
    `booked={"column": ..., "values": [...]}`, by its actual decision. Other `options` are the keys
    of a model file's `score`.
    """
    name, booked = (
        str(attribute),
        booked and booked | {"values": to_model_file_labels(booked.get("values"))},
    )
    attribute_settings = {"edges": None if edges is None else as_list(edges)}
    attribute_settings["reference"] = (
        None if reference is None else to_model_file_labels(reference)[0]
    )
    model = build_frame_model(
        {"column": str(score), **options},
        fairness={name: attribute_settings},
        scores={"path": "{date}", "booked": booked},
        development={"path": "", "weight": None if weight is None else str(weight)},
    )
    attribute_columns = get_split_columns(model, model.fairness)
    sample = Sample.of(
        model,
        "The frame",
        lambda columns: read_frame(frame, "the frame", columns + attribute_columns),
    )
    parity = compute_development_parity(model, learn_sample_groups(model, name, sample))
    assert parity
    rows = {group.segment: {"n": group.rows, **group.figures} for group in parity.groups}
    result = pd.DataFrame.from_dict(rows, orient="index").rename_axis("segment")
    result.attrs["reference"] = parity.reference
    result.attrs["undefined"] = {
        group.segment: group.undefined for group in parity.groups if group.undefined
    }
    return result
