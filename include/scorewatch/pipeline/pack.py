"""Write the review pack, or email it."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from scorewatch.common.errors import UsageError
from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.notifications.dispatcher import Dispatcher
from scorewatch.notifications.transport import Transport
from scorewatch.queries.review import review
from scorewatch.reports.pack import FORMATS, pack_email
from scorewatch.store.database import open_database


def write_pack(model: Model, path: Path, period: Period | None = None) -> None:
    """As HTML or as a workbook, by the suffix. The default is the month of the last night run."""
    write_by_suffix(path, lambda suffix: FORMATS[suffix].write(review(model, period)))


def write_by_suffix(path: Path, content_as: Callable[[str], bytes]) -> None:
    if (suffix := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise UsageError(f"{path}: a pack's name must end in .html or .xlsx.")
    content = content_as(suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def send_pack(
    model: Model, period: Period, transport: Transport, airflow_url: str | None
) -> list[str]:
    """Email both files, once for each period. Returns what became of each email."""
    dispatcher = Dispatcher(open_database(), model.name, model.alerts, transport)
    message = pack_email(review(model, period), airflow_url)
    dispatcher.add_email(
        message, f"{model.name}.pack.{period}", pack_occasion(period, model.today())
    )
    return dispatcher.send_pending()


def pack_occasion(period: Period, today: date) -> str:
    """A pack that is asked for before its period ends must not stand in for the final one."""
    return "pack" if period.last < today else f"pack so far, {today}"
