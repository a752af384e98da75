"""What a channel is sent. The outbox stores these as JSON."""

from typing import Literal

from pydantic import BaseModel

# Apprise's notification types, which each service maps to a colour or an urgency.
type Tone = Literal["failure", "warning", "info", "success"]


class PagerEvent(BaseModel, frozen=True):
    """A change in one incident, for a service that tracks incidents by a deduplication key."""

    key: str
    action: Literal["trigger", "resolve"]
    summary: str = ""
    tone: Tone = "failure"
    url: str | None = None


class Notice(BaseModel, frozen=True):
    title: str
    # Plain text.
    body: str
    tone: Tone
    # The lines of `body` that are links to incidents.
    urls: tuple[str, ...] = ()
    # A pager is sent these, in order, instead of `title` and `body`.
    pager_events: tuple[PagerEvent, ...] = ()
