"""Send notices to chat, paging and webhook services, through Apprise."""

import json
import os
import re
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.config.alerts import Channel
from scorewatch.connections import parse_connection_extras, require_connection
from scorewatch.notifications.notice import Notice, PagerEvent, Tone
from scorewatch.notifications.web import unlogged

if TYPE_CHECKING:
    from apprise import NotifyBase
    from apprise.plugins.pagerduty import NotifyPagerDuty

_MAX_PAGER_SUMMARY_BYTES = 1024
_ZERO_WIDTH_SPACE = "\u200b"


class NoticeRefusedError(ServiceError):
    """The service rejected this message, and may accept the next."""


def load_services(channel: Channel) -> dict[str, NotifyBase]:
    """Return a service for each of the channel's URLs, by a name that holds no secret."""
    from apprise import Apprise, AppriseAsset

    # A followed redirect, as to a proxy's sign-in page, would lose the message and report success.
    asset = AppriseAsset(
        app_id="Scorewatch",
        app_desc="Scorewatch",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
    )
    services, urls = Apprise(asset=asset), _get_urls(channel)
    with unlogged():
        are_valid = all(services.add(url) for url in urls)
    if not are_valid or not len(services):
        raise UsageError(
            f"The channel {channel.name} holds no URL that Apprise can use. Write one like "
            "slack://A/B/C, or jsons://host/path for a webhook of your own."
        )
    for service in services:
        # With `optional=yes` in the URL, Apprise would report a failed delivery as a success.
        service.optional = False
    if len(services) == 1:
        return {channel.name: services[0]}
    return {f"{channel.name} #{number}": service for number, service in enumerate(services, 1)}


def _get_urls(channel: Channel) -> list[str]:
    if channel.url_env:
        if not (url := os.environ.get(channel.url_env, "").strip()):
            raise UsageError(f"Set the environment variable {channel.name} to the channel's URL.")
        return [url]
    connection = require_connection(channel.name)
    if "://" in (connection.password or ""):
        return [str(connection.password)]
    if connection.conn_type != "apprise":
        # Airflow keeps a URI's whole path as the schema, and quotes its slashes.
        path = connection.schema or ""
        return [connection.get_uri().replace(quote(path, safe=""), path)]
    try:
        config = parse_connection_extras(connection)["config"]
        config = json.loads(config) if isinstance(config, str) else config
        return [entry["path"] for entry in (config if isinstance(config, list) else [config])]
    except KeyError, TypeError, ValueError:
        raise UsageError(
            f'The connection {channel.name} needs the extra {{"config": {{"path": "URL"}}}}.'
        ) from None


def build_requests(name: str, service: NotifyBase, notice: Notice) -> dict[str, Callable[[], str]]:
    """Return the calls that deliver `notice` to `service`, in order, by the name of their receipt.

    Each returns a sentence that reports the delivery, or raises ServiceError.
    """
    from apprise.plugins.pagerduty import NotifyPagerDuty

    if not (isinstance(service, NotifyPagerDuty) and notice.pager_events):
        return {name: partial(_send_message, name, service, notice)}
    return {
        f"{name} event {number}": partial(_send_pager_event, name, service, event)
        for number, event in enumerate(notice.pager_events, 1)
    }


def _send_message(name: str, service: NotifyBase, notice: Notice) -> str:
    from apprise import NotifyFormat, OverflowMode

    # Apprise does not escape a title, and Teams renders links in one.
    title = _disable_mentions(notice.title).replace("](", f"]{_ZERO_WIDTH_SPACE}(")
    if service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        return _notify(name, service, title, _to_markdown(notice), notice.tone, "markdown")
    if service.overflow_mode == OverflowMode.UPSTREAM:
        # By default Apprise sends a message past the service's length limit, which rejects it.
        service.overflow_mode = OverflowMode.SPLIT
    return _notify(name, service, title, _disable_mentions(notice.body), notice.tone, "text")


def _send_pager_event(name: str, service: NotifyPagerDuty, event: PagerEvent) -> str:
    """Send `event` under its own key, prefixed by the URL's `dedup` if it has one."""
    request = copy(service)
    request.action, request.click = event.action, event.url or service.click
    request.dedup = f"{service.dedup or 'scorewatch'}/{event.key}"
    summary = _disable_mentions(event.summary or event.action).encode()[:_MAX_PAGER_SUMMARY_BYTES]
    try:
        return _notify(name, request, "", summary.decode(errors="ignore"), event.tone, "text")
    except NoticeRefusedError as error:
        # Later events must wait: a trigger retried after its resolve would stay open for ever.
        raise ServiceError(str(error)) from None


def _notify(
    name: str, service: NotifyBase, title: str, body: str, tone: Tone, body_format: str
) -> str:
    from apprise import Apprise

    with unlogged(), Apprise(service).notify(body, title, tone, body_format) as result:
        if result:
            return f"Told the channel {name}."
        status = re.search(r"error=(\d{3})", " ".join(entry.message for entry in result.logs()))
    if status is None:
        raise ServiceError(f"The channel {name} cannot be reached.")
    error_type = NoticeRefusedError if status[1] in ("400", "413") else ServiceError
    raise error_type(f"The channel {name} refused a message (HTTP {status[1]}).")


def _to_markdown(notice: Notice) -> str:
    """Return the body with `notice.urls` as links, and all other text escaped."""
    from apprise.conversion import text_to_markdown

    return "\n".join(
        f"[Open the incident]({quote(line, safe=':/?&=%#+')})"
        if line in notice.urls
        else text_to_markdown(_disable_mentions(line))
        for line in notice.body.split("\n")
    )


def _disable_mentions(text: str) -> str:
    """Keep a name in the data, such as @everyone, from notifying anyone."""
    return re.sub(r"(?<!\w)@", f"@{_ZERO_WIDTH_SPACE}", text)
