"""Write the committee pack, or email it."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from scorewatch.common import environment
from scorewatch.common.errors import UsageError
from scorewatch.common.periods import Period
from scorewatch.config.alerts import Alerts
from scorewatch.config.load import LoadedModels
from scorewatch.config.model import Model
from scorewatch.notifications.dispatcher import Dispatcher
from scorewatch.notifications.transport import Transport
from scorewatch.pipeline.pack import pack_occasion, write_by_suffix
from scorewatch.queries.inventory import inventory
from scorewatch.reports.committee.files import WRITERS, committee_email
from scorewatch.reports.committee.standing import review_all
from scorewatch.store.database import open_database
from scorewatch.store.versions import load_model_versions

# Its name in the outbox, which no model can have.
_OUTBOX = "(committee)"


class NothingToSendError(UsageError):
    """There is no pack to send, or nobody to send it to."""


def write_committee_pack(folder: LoadedModels, path: Path, period: Period | None = None) -> None:
    write_by_suffix(path, lambda suffix: WRITERS[suffix](review_all(inventory(*folder), period)))


def send_committee_pack(
    folder: LoadedModels, period: Period, transport: Transport, airflow_url: str | None
) -> list[str]:
    """Email both files, once for each period. Returns what became of each email."""
    database, models = open_database(), folder.models
    versions = load_model_versions(database, *(model.name for model in models))
    if not any(each.started_on and each.started_on <= period.last for each in versions):
        raise NothingToSendError(f"Monitoring had not begun in {period}.")
    dispatcher = Dispatcher(database, _OUTBOX, _committee(models), transport)
    with database.lock("The committee pack", _OUTBOX):
        message = committee_email(review_all(inventory(*folder), period), airflow_url)
        today = min(model.today() for model in models)
        dispatcher.add_email(message, f"committee.{period}", pack_occasion(period, today))
        return dispatcher.send_pending()


def _committee(models: Sequence[Model]) -> Alerts:
    """By default, those who are sent every model's own pack, so that it tells nobody more."""
    common = set.intersection(*({*map(str.casefold, model.alerts.to)} for model in models))
    to = environment.get_committee_addresses() or [
        address for address in models[0].alerts.to if address.casefold() in common
    ]
    if not to:
        raise NothingToSendError(
            "Nobody is sent the committee pack: SCOREWATCH_COMMITTEE_TO is not set, and no "
            "address is in every model's 'alerts.to'."
        )
    sender = next(filter(None, (model.alerts.sender for model in models)), None)
    try:
        return Alerts.model_validate({"to": to, "from": sender})
    except ValidationError:
        raise UsageError(
            "SCOREWATCH_COMMITTEE_TO must be addresses, with commas between."
        ) from None
