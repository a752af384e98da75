"""The settings that are immutable once a version's snapshot is frozen."""

import json
from typing import Any

from scorewatch.common.errors import UsageError
from scorewatch.config.model import Model


def get_frozen_settings(model: Model) -> dict[str, Any]:
    """Return the immutable settings of `model`, by dotted key.

    Keys at their default are omitted, so that a key added by a release invalidates no snapshot.
    """
    mutable_keys = {"capacity", "cutoff", "correlation", "exposure"}
    score_settings = model.score.model_dump(
        mode="json", exclude=mutable_keys, exclude_defaults=True
    )
    settings = {f"score.{key}": value for key, value in score_settings.items()}
    if model.score.kind == "probability":
        settings.pop("score.higher", None)
    if model.score.columns:
        # The ledger stores a class as its index, so the order of classes is frozen too.
        settings["score.columns"] = [*map(list, model.score.columns.items())]
    for name, feature in model.features.items():
        settings[f"features.{name}"] = feature.model_dump(mode="json", exclude_defaults=True)
    settings["segments"] = list(model.segments)
    for name, cuts in model.segments.items():
        if cuts.edges:
            settings[f"segments.{name}"] = cuts.model_dump(mode="json", exclude_defaults=True)
    development = model.development.model_dump(mode="json")
    settings |= {f"development.{key}": development[key] for key in ("weight", "holdout")}
    if missing_markers := development["missing"]:
        settings["development.missing"] = sorted(missing_markers)
    if recalibrated := development["recalibrated"]:
        settings["development.recalibrated"] = recalibrated
    if outcomes := model.outcomes:
        bad = outcomes.bad
        settings["outcomes.bad"] = sorted(bad) if isinstance(bad, tuple) else bad.at_least
        settings["outcomes.window"] = str(outcomes.window)
    return settings


def compute_ledger_fingerprint(model: Model) -> str:
    """Return, as JSON, the mutable settings whose change rebuilds the development ledger."""
    outcomes, revenue, decision = model.outcomes, model.revenue, model.scores.decision
    return json.dumps(
        [
            outcomes and [sorted(outcomes.good_labels), sorted(outcomes.indeterminate)],
            model.development.model_dump(include={"label", "bad", "good", "indeterminate"}),
            decision and decision.model_dump(),
            revenue and revenue.per,
            revenue and revenue.realised,
            *([outcomes.closed.model_dump()] if outcomes and outcomes.closed else []),
        ]
    )


def describe_frozen_changes(model: Model, frozen: dict[str, Any]) -> str:
    """Return an error message naming the settings that differ from `frozen`, or "" if none do.

    The only permitted change is adding `outcomes` to a model that had none.
    """
    current_settings = get_frozen_settings(model)
    keys = {*frozen, *(key for key in current_settings if not key.startswith("outcomes."))}
    if not (
        edited_keys := sorted(key for key in keys if current_settings.get(key) != frozen.get(key))
    ):
        return ""
    return (
        f"Version {model.version} of {model.name} is frozen, but the model file changes "
        f"{', '.join(edited_keys[:10])}. Undo that, or raise 'version' to start a new baseline."
    )


def validate_frozen_settings(model: Model, frozen: dict[str, Any]) -> None:
    """Raise UsageError if `model` changes a setting in `frozen`."""
    if message := describe_frozen_changes(model, frozen):
        raise UsageError(message)
