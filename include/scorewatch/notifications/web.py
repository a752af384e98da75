"""Requests to addresses that are secrets: a webhook's URL is its password."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from scorewatch.common.errors import ServiceError

if TYPE_CHECKING:
    from requests import Response


@contextmanager
def unlogged() -> Iterator[None]:
    """Keep what these libraries say, which quotes URLs and answers, out of every log."""
    loggers = {logging.getLogger(name): logging.NullHandler() for name in ("apprise", "urllib3")}
    for logger, handler in loggers.items():
        logger.propagate = False
        logger.addHandler(handler)
        # A refusal's HTTP status is read from a warning, whatever level Airflow logs at.
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for logger, handler in loggers.items():
            logger.propagate = True
            logger.removeHandler(handler)


def call(what: str, url: str, form: dict[str, str] | None = None) -> Response:
    """GET, or POST the form to that address alone. `what` names the server in an error."""
    import requests

    method = "POST" if form else "GET"
    try:
        with unlogged():
            return requests.request(method, url, data=form, timeout=15, allow_redirects=not form)
    except (requests.RequestException, ValueError) as error:
        raise ServiceError(f"{what} cannot be reached ({type(error).__name__}).") from None
