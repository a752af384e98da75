"""Split column names and labels into words, and match those against patterns."""

import re

NEGATION_WORDS = r"no|non|not"


def has_word(text: str, pattern: str) -> bool:
    """Return True if any word of `text` fully matches the regular expression `pattern`."""
    return any(re.fullmatch(pattern, word) for word in split_words(text))


def split_words(text: str) -> list[str]:
    """Split snake_case, camelCase or spaced text into lower-case words and numbers."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", text)]


def filter_by_word(texts: list[str], pattern: str) -> list[str]:
    """Return the `texts` that have a word matching `pattern`, and no negation."""
    return [
        text for text in texts if has_word(text, pattern) and not has_word(text, NEGATION_WORDS)
    ]
