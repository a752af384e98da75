"""Tell an outside monitor that a night has finished, so that it notices when none does."""

from scorewatch.common import environment
from scorewatch.common.errors import ServiceError
from scorewatch.notifications.web import call

_MONITOR = "The monitor at SCOREWATCH_HEARTBEAT_URL"


def beat(model: str) -> list[str]:
    """Says what went wrong, and fails no night: the monitor itself reports a missing beat."""
    if not (url := environment.get_heartbeat_url()):
        return []
    if not url.lower().startswith(("http://", "https://")):
        return ["No heartbeat was sent: SCOREWATCH_HEARTBEAT_URL must start with http(s)://."]
    try:
        answer = call(_MONITOR, url.replace("{model}", model))
    except ServiceError as error:
        return [str(error)]
    return [] if answer.ok else [f"{_MONITOR} refused the heartbeat (HTTP {answer.status_code})."]
