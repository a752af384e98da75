"""The Airflow plugin. Every task process loads it, so the pages are imported on first use."""

import asyncio
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from scorewatch.airflow.names import DAG_TAG
from scorewatch.reports import PAGES_PATH

_PAGES_ROOT = urlsplit(conf.get("api", "base_url", fallback="")).path.rstrip("/") + PAGES_PATH
_ICON = "data:image/svg+xml," + quote(
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="#14a5b8" '
    'stroke-width="2.2" stroke-linecap="round" stroke-linejoin="round">'
    '<path d="M3 3v18h18M7 15l4-4 3 2 6-7"/></svg>'
)


class Pages:
    """An ASGI proxy that imports the pages application on the first request."""

    def __init__(self) -> None:
        self._app: Any = None

    async def __call__(self, *request: Any) -> None:
        if self._app is None:
            # On a thread, since running tasks depend on the same server's event loop.
            module = await asyncio.to_thread(import_module, "scorewatch.airflow.pages.app")
            self._app = module.app
        await self._app(*request)


class ScorewatchPlugin(AirflowPlugin):
    name = "scorewatch"
    fastapi_apps: ClassVar[list[Any]] = [  # type: ignore[misc]
        {"name": "Scorewatch", "app": Pages(), "url_prefix": PAGES_PATH}
    ]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {
            # The navigation bar truncates a label as long as "Scorewatch".
            "name": "Models",
            "destination": "nav",
            "nav_top_level": True,
            "url_route": "scorewatch",
            "href": f"{_PAGES_ROOT}/",
            "icon": _ICON,
        },
        {
            "name": "Scorewatch",
            "destination": "dag",
            "applies_to": {"dag.tags.name": [DAG_TAG]},
            "url_route": "scorewatch-model",
            "href": _PAGES_ROOT + "/dags/{DAG_ID}",
            "icon": _ICON,
        },
    ]
