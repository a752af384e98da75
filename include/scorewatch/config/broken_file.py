"""Best-effort text extraction from a model file that fails to load."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from scorewatch.config.load import MAX_BYTES

_MAX_SECTION_CHARACTERS = 20_000


def guess_model_name(file: Path) -> str:
    """Return the model name in `file`, or else its sanitized stem, truncated to 100 characters."""
    names = re.findall(r"[A-Za-z0-9][\w.-]*", " ".join(iter_section_texts(file, "name")), re.ASCII)
    return next(iter(names), re.sub(r"[^\w.-]", "_", file.stem, flags=re.ASCII))[:100]


def iter_section_texts(file: Path, key: str) -> Iterator[str]:
    """Yield the text under each top-level `key`, without comments, even if the YAML is invalid."""
    with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
        text = re.sub(r"(?m)(^|[ \t])#.*", "", stream.read(MAX_BYTES))
        for match in re.finditer(rf"(?m)^{key} *:(.*(?:\n(?![A-Za-z]).*)*)", text):
            yield match[1][:_MAX_SECTION_CHARACTERS]
