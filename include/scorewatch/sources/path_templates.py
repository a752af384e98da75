"""Fill in and parse the {date} fields of a path template."""

import re
from datetime import date

_FIELD = re.compile(r"\{date(?::([^{}]*))?\}")
_DIRECTIVE = re.compile(r"%-?\w")
_GLOB_PATTERNS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*?", "?": "[^/]"}
_DIRECTIVE_PATTERNS = {"%Y": r"\d{4}", "%m": r"\d\d", "%d": r"\d\d", "%y": r"\d\d", "%j": r"\d{3}"}


def fill_date(template: str, day: date | None) -> str:
    """Substitute `day` for each field. With `day=None`, return a glob that matches any day."""

    def format_field(field: re.Match[str]) -> str:
        return (
            day.strftime(_get_field_format(field))
            if day
            else re.sub(r"(%-?\w)+", "*", _get_field_format(field))
        )

    return _FIELD.sub(format_field, template)


def list_directives(template: str) -> set[str]:
    """Return the strftime directives, such as %Y, that the template's fields use."""
    return {
        directive
        for field in _FIELD.finditer(template)
        for directive in _list_field_directives(field)
    }


def parse_directives(template: str, path: str) -> dict[str, str]:
    """Return the text of each directive in `path`, or {} if it does not match `template`."""
    directives = [
        token for field in _FIELD.finditer(template) for token in _list_field_directives(field)
    ]
    pieces = _FIELD.split(template)
    for index, piece in enumerate(pieces):
        if index % 2:
            tokens = re.split(f"({_DIRECTIVE.pattern})", _expand_format(piece))
            pieces[index] = "".join(
                f"({_DIRECTIVE_PATTERNS.get(token, '[^/]+?')})"
                if token_index % 2
                else re.escape(token)
                for token_index, token in enumerate(tokens)
            )
        else:
            pieces[index] = re.sub(r"\*\*/?|\[[^]/]+\]|.", _translate_glob_token, piece)
    match = re.match("".join(pieces) + "(?:/|$)", path)
    return dict(zip(directives, match.groups(), strict=True)) if match else {}


def fill_directives(template: str, values: dict[str, str]) -> str:
    """Substitute `values` for the directives, and a wildcard for any that it lacks."""

    def format_field(field: re.Match[str]) -> str:
        return _DIRECTIVE.sub(lambda match: values.get(match[0], "*"), _get_field_format(field))

    return _FIELD.sub(format_field, template)


def _get_field_format(field: re.Match[str]) -> str:
    return _expand_format(field[1])


def _expand_format(pattern: str | None) -> str:
    return (pattern or "%F").replace("%F", "%Y-%m-%d")


def _list_field_directives(field: re.Match[str]) -> list[str]:
    return _DIRECTIVE.findall(_get_field_format(field))


def _translate_glob_token(token: re.Match[str]) -> str:
    # Brackets are a wildcard, or part of a name.
    any_letter = "|[^/]" if len(token[0]) > 1 else ""
    return _GLOB_PATTERNS.get(token[0], f"(?:{re.escape(token[0])}{any_letter})")
