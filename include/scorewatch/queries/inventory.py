"""Every model file in a folder, usable or not, with its status."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from scorewatch.config.broken_file import guess_model_name
from scorewatch.config.model import Model
from scorewatch.queries.reader import last_settings
from scorewatch.queries.status import WORST_FIRST, ModelStatus, model_status, model_statuses


class ListedModel(NamedTuple):
    name: str
    # For a broken file, that of its last run. With none, the name is the file's.
    model: Model | None
    status: ModelStatus

    @property
    def owner(self) -> str | None:
        return self.model.owner if self.model else None

    @property
    def tier(self) -> int | str | None:
        return self.model.tier if self.model else None

    def facts(self) -> dict[str, Any]:
        """For programs: `status --json`, and the CSV of all models."""
        model, status = self.model, self.status
        return {
            "model": self.name,
            "version": model and model.version,
            "owner": self.owner,
            "tier": self.tier,
            "state": status.state,
            "summary": status.reason,
            "since": status.since,
            "action": status.incidents[0].action if status.incidents else None,
            "last_night": status.last_night,
            "score_psi": status.latest_psi,
            "unresolved_alerts": sum(len(incident.current) for incident in status.incidents),
            "open_incidents": len(status.incidents),
            "overdue_incidents": len(status.overdue),
            "monthly_cost": status.monthly_cost,
            "unsent_messages": status.unsent_messages,
        }


def inventory(
    models: Sequence[Model],
    faults: Mapping[Path, str],
    may_read: Callable[[str], bool] = lambda _: True,
) -> list[ListedModel]:
    """The worst first. `may_read` says whose results may be shown for a broken file."""
    listed = [
        *map(
            ListedModel,
            (model.name for model in models),
            models,
            model_statuses(models),
            strict=True,
        )
    ]
    for file, fault in faults.items():
        name = guess_model_name(file)
        is_free = all(each.name != name for each in listed) and may_read(name)
        # A slip in a file must not take its model's open incidents off the list.
        if model := last_settings(name) if is_free else None:
            status = replace(model_status(model), state="broken", reason=fault, since=None)
            listed.append(ListedModel(name, model, status))
        else:
            listed.append(ListedModel(file.name, None, ModelStatus("broken", fault)))
    return sorted(
        listed,
        key=lambda each: (
            WORST_FIRST.index(each.status.state),
            tier_order(each.tier),
            -len(each.status.incidents),
            each.name,
        ),
    )


def tier_order(tier: int | str | None) -> tuple[object, ...]:
    """Numbers, then words, then models without a tier."""
    return tier is None, isinstance(tier, str), tier or 0
