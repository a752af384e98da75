"""Charts drawn without a browser."""

from typing import Any

import vl_convert

from scorewatch.reports.blocks import Chart

# XML cannot hold these characters, and vl-convert aborts the process on one. Each control
# character is shown as its Unicode picture, so that two levels stay distinct.
_XML_REPLACEMENTS = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n\r"}
_XML_REPLACEMENTS |= dict.fromkeys([*range(0xD800, 0xE000), 0xFFFE, 0xFFFF], 0xFFFD)


def as_svg(chart: Chart, width: int) -> str:
    return vl_convert.vegalite_to_svg(
        _replace_invalid_characters(chart.spec(width)), allowed_base_urls=[]
    )


def as_png(chart: Chart, width: int) -> bytes:
    """On white, which a mail client's dark mode leaves alone, and sharp on a phone."""
    spec = _replace_invalid_characters(chart.spec(width)) | {"background": "white"}
    return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])


def _replace_invalid_characters(value: Any) -> Any:
    """Return a copy of a chart's specification in which all text is valid in XML."""
    match value:
        case str():
            return value.translate(_XML_REPLACEMENTS)
        case dict():
            return dict(map(_replace_invalid_characters, value.items()))
        case list() | tuple():
            return list(map(_replace_invalid_characters, value))
    return value
