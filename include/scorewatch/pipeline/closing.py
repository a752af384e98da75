"""End an incident by decision, and tell the channels that heard of it."""

from scorewatch.common import environment
from scorewatch.common.errors import ScorewatchError
from scorewatch.config.model import Model
from scorewatch.notifications.dispatcher import Dispatcher
from scorewatch.notifications.transport import default_transport
from scorewatch.pipeline.notify import write_news
from scorewatch.pipeline.run import locked
from scorewatch.queries.reader import histories
from scorewatch.schemas.incident import Incident
from scorewatch.schemas.signature import Signature
from scorewatch.store.alerts import close_incident
from scorewatch.store.database import open_database


def close_and_tell(model: Model, number: int, by: str, note: str) -> tuple[Incident, list[str]]:
    """With what became of each message. One that cannot be sent is left for the next night."""
    database, transport = open_database(), default_transport()
    # A night that ran meanwhile could page for the incident after its end had been told.
    with locked(model):
        with database.transaction():
            versions = [history.version for history in histories(model.name)]
            incident = close_incident(versions, number, by, note, Signature.from_shell(by))
            night = max(version.as_of for version in versions if version.as_of)
            write_news(model, night, versions, transport, environment.get_airflow_url())
        dispatcher = Dispatcher(database, model.name, model.alerts, transport)
        try:
            # The mail server may be one that only Airflow knows.
            return incident, dispatcher.send_pending(with_email=False)
        except ScorewatchError as error:
            return incident, [str(error)]
