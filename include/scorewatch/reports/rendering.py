"""The templates, and the files that pages load."""

import re
from functools import cache
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from scorewatch.reports.wording import LOOKS
from scorewatch.schemas.text_formatting import format_count

# A date with its punctuation. Tags, and elements that may hold no tag, are matched to pass them by.
_MARKUP_OR_DATE = re.compile(
    r"<(script|style|svg|title|select|textarea)\b.*?</\1>|<[^>]*>"
    r"|(?<![^\s>])(?P<date>\(?\d{4}-(?:Q\d|\d\d(?:-\d\d)?)[).,:;]*)(?![^\s<])",
    re.DOTALL,
)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("scorewatch.reports"),
        autoescape=select_autoescape(disabled_extensions=["txt"], default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"LOOKS": LOOKS}
    templates.filters |= {"counted": format_count}
    # A word too long for a table's column, such as a link, which must be free to break.
    templates.tests["unbroken"] = re.compile(r"\S{28}").search
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def render(template: str, **values: Any) -> str:
    text = _templates().get_template(template).render(values)
    return _MARKUP_OR_DATE.sub(_kept_whole, text) if template.endswith(".html") else text


def _kept_whole(found: re.Match[str]) -> str:
    """Browsers break a line at any hyphen. <nobr> needs no style, which mail clients may drop."""
    return f"<nobr>{found[0]}</nobr>" if found["date"] else found[0]


@cache
def static_file(name: str) -> str:
    if name == "vega.js":
        import vl_convert

        return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    return (resources.files("scorewatch.reports") / "static" / name).read_text("utf-8")
