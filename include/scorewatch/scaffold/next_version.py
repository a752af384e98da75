"""Draft the model file of the version that follows a recalibration."""

import io
import re
from datetime import date
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.util import load_yaml_guess_indent

from scorewatch.common.errors import DataError, UsageError
from scorewatch.config.feeds import Recalibrated
from scorewatch.config.model import Model
from scorewatch.queries.reader import History, histories, history_of
from scorewatch.schemas.proposal import Proposal


def draft_next_version(path: Path, model: Model, first_day: date) -> tuple[str, list[str]]:
    """Return the next version's model file, and the instructions for putting it to use.

    The user's comments and key order are kept. `first_day` is the first day that it scores.
    """
    history = history_of(model)
    if history is None:
        raise DataError(f"Version {model.version} of {model.name} has not run yet.")
    proposal = _get_valid_proposal(model, history, first_day)
    text, yaml = path.read_text("utf-8-sig"), YAML()
    yaml.preserve_quotes, yaml.width = True, 100_000
    _, sequence, offset = load_yaml_guess_indent(text)
    yaml.indent(sequence=sequence, offset=offset)
    keys = yaml.load(text)
    version = _increment_version(
        model.version, {other.version.version for other in histories(model.name)}
    )
    keys["version"] = version
    _set_key(keys["scores"], "from", first_day)
    if model.scores.until and model.scores.until < first_day:
        del keys["scores"]["until"]
    apply_proposal = _update_grade_pds if model.score.has_grade_names else _add_recalibration
    change, *cautions = apply_proposal(keys, model, proposal)
    yaml.dump(keys, output := io.StringIO())
    return output.getvalue(), [
        f"From {first_day}, {change}",
        f"Then put this file, version {version}, in place of {path.name}.",
        *cautions,
    ]


def _update_grade_pds(keys: CommentedMap, model: Model, proposal: Proposal) -> list[str]:
    """Write the proposed PDs into `keys`. Return the change needed outside the file."""
    changes = []
    grades = (grade for grade in keys["score"]["grades"] if not grade.get("withdrawn"))
    for grade, (old_pd, new_pd) in zip(grades, proposal.table, strict=False):
        grade["pd"] = min(float(f"{new_pd:.5g}"), 0.99999)
        changes.append(f"{grade['name']} from {old_pd:.2%} to {new_pd:.2%}")
    return [f"every account keeps its grade, and the grades' PDs go: {', '.join(changes)}."]


def _add_recalibration(keys: CommentedMap, model: Model, proposal: Proposal) -> list[str]:
    """Write `development.recalibrated` into `keys`.

    Return the change needed outside the file, followed by any warnings.
    """
    fit, previous = proposal.recalibration, model.development.recalibrated or Recalibrated()
    # The sample keeps its first scores, so a second correction is applied on top of the first.
    composed = CommentedMap(
        intercept=round(fit.intercept + fit.slope * previous.intercept, 6),
        slope=round(fit.slope * previous.slope, 6),
    )
    composed.fa.set_flow_style()
    _set_key(keys["development"], "recalibrated", composed)
    advice = [f"the scoring system must apply: {proposal.formula}."]
    if "edges" in keys["score"] or model.scorecard:
        advice.append("The score's 'edges' and any 'scorecard' are as they were: review them.")
    if model.score.cutoff is not None:
        equivalent_cutoff = float(fit.apply(model.score, model.score.cutoff))
        advice.append(
            f"The cut-off stays at {model.score.cutoff:g}, so decisions will change. "
            f"A cut-off of {equivalent_cutoff:.4g} would keep them as they are."
        )
    return advice


def _get_valid_proposal(model: Model, history: History, first_day: date) -> Proposal:
    """Return the stored proposal, or raise an error that says why none applies."""
    for other in histories(model.name):
        if (other.version.started_on or date.min) > (history.version.started_on or date.max):
            raise UsageError(
                f"Version {other.version.version} has replaced version {model.version}. "
                "Only its own cohorts can say whether it needs recalibrating."
            )
    if model.score.columns:
        raise UsageError(
            "No recalibration is proposed for a model of several classes: their probabilities "
            "must be refitted together. Do that, rescore the development sample, and raise "
            "'version'. 'scorewatch export MODEL calibration' shows how far each class is off."
        )
    if model.has_bads and not model.score.gives_probability:
        raise UsageError(
            "Points can be recalibrated only if they have a 'score.scaling', "
            "and named grades only if each has a 'pd'."
        )
    if model.outcomes is None:
        raise UsageError(f"{model.name} has no 'outcomes', so nothing can show how far it is off.")
    if (proposal := history.proposal()) is None:
        raise DataError(
            f"No recalibration is proposed for version {model.version}: "
            "none of its mature cohorts shows that it needs one."
        )
    if proposal.has_failed:
        raise DataError(" ".join(proposal.sentences()))
    if (last_day := history.last_day_with_rows()) and first_day <= last_day:
        raise UsageError(
            f"Version {model.version} has counted scores up to {last_day}, so --from must be later."
        )
    return proposal


def _set_key(section: CommentedMap, key: str, value: Any) -> None:
    """Set `key`. A new key goes first, since the last one carries the next section's comments."""
    if key in section:
        section[key] = value
    else:
        section.insert(0, key, value)


def _increment_version(version: str, used_versions: set[str]) -> str:
    """Return an unused version: 2026.10 after 2026.09, or with "-2" added if it has no number."""
    while version in used_versions:
        if match := re.fullmatch(r"(.*?)(\d+)", version, re.DOTALL):
            version = f"{match[1]}{int(match[2]) + 1:0{len(match[2])}}"
        else:
            version += "-2"
    return version
