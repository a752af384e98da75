"""HTTP responses for pages and downloads, with their security headers."""

import hashlib
from functools import cache
from importlib.metadata import version
from typing import Any

import pyarrow as pa
from fastapi import Request, Response

from scorewatch.queries.csv import csv_chunks
from scorewatch.reports import PAGES_PATH
from scorewatch.reports.rendering import render, static_file

STATIC = {
    "style.css": "text/css",
    "pages.css": "text/css",
    "portfolio.css": "text/css",
    "frame.js": "text/javascript",
    "charts.js": "text/javascript",
    "controls.js": "text/javascript",
    "vega.js": "text/javascript",
}
_HEADERS = {
    # The frame shares Airflow's origin, so any script in it would act with the viewer's rights.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def get_airflow_root(request: Request) -> str:
    """Return the path prefix at which Airflow is served, or "" if there is none."""
    return request.scope["root_path"].removesuffix(PAGES_PATH)


def build_html_response(
    request: Request, template: str, status_code: int = 200, **values: Any
) -> Response:
    root = get_airflow_root(request)
    content = render(
        template,
        airflow_url=root,
        home=f"{root}{PAGES_PATH}/",
        static=lambda name: f"{root}{PAGES_PATH}/static/{name}?v={_get_cache_version(name)}",
        **values,
    )
    return Response(content, status_code, _HEADERS, "text/html")


def build_static_response(name: str) -> Response:
    cache_headers = {"Cache-Control": "private, max-age=31536000, immutable"}
    return Response(static_file(name), headers=_HEADERS | cache_headers, media_type=STATIC[name])


def build_download_response(content: bytes, name: str, media_type: str) -> Response:
    attachment_headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=_HEADERS | attachment_headers, media_type=media_type)


def build_csv_response(table: pa.Table, name: str) -> Response:
    return build_download_response(b"".join(csv_chunks(table)), f"{name}.csv", "text/csv")


@cache
def _get_cache_version(name: str) -> str:
    """Return a hash that changes with the static file `name`, so that browsers can cache it."""
    source = version("vl-convert-python") if name == "vega.js" else static_file(name)
    return hashlib.sha256(source.encode()).hexdigest()[:10]
