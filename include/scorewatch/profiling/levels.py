"""Match category and label strings to a model's known levels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from scorewatch.sources.arrays import from_strings, to_numpy
from scorewatch.sources.texts import tidy
from scorewatch.sources.words import MAYBE_MISSING, MISSING_WORDS, SURELY_MISSING, TRUTH

_SURELY_MISSING = from_strings(SURELY_MISSING)


def _normalise_names(names: pa.Array) -> pa.Array:
    """Normalise case and Unicode form, and strip the zero padding that Excel drops."""
    zero_padding_pattern = r"^0+(\d+)$|^(-?\d+\.\d*[1-9])0+$"
    return pc.replace_substring_regex(
        pc.utf8_lower(pc.utf8_normalize(names, "NFKD")), zero_padding_pattern, r"\1\2"
    )


def is_missing_marker(names: pa.Array) -> NDArray[np.bool_]:
    """Return a mask of the `names` that are unambiguous null markers, in any letter case."""
    return to_numpy(pc.is_in(pc.ascii_lower(names), _SURELY_MISSING))


def _map_boolean_synonyms(levels: list[str]) -> dict[str, int]:
    """Map each word for true or false to the index of the level with the same truth value.

    The result is empty unless all `levels` are boolean or null words. One single letter never maps
    to another, since N and F may be distinct codes.
    """
    if set(levels) - {*TRUTH, *MISSING_WORDS}:
        return {}
    return {
        word: index
        for index, level in reversed(list(enumerate(levels)))
        for word, truth in TRUTH.items()
        if TRUTH.get(level) == truth and not (len(word + level) == 2 and (word + level).isalpha())
    }


def get_dictionary_indices(column: pa.DictionaryArray) -> NDArray[Any]:
    """Return each row's dictionary index, with `len(column.dictionary)` for null."""
    return to_numpy(column.indices, len(column.dictionary))


class LevelMatcher:
    """Maps strings to codes: the index of the matching level, or else `other` or `missing`."""

    def __init__(self, levels: Sequence[str], *, are_outcomes: bool = False) -> None:
        # An outcome of "None" may mean no arrears, so it is not a null marker and must be listed.
        self._ambiguous_null_markers = [
            word for word in MAYBE_MISSING if not (are_outcomes and word == "None")
        ]
        self.other = len(levels)
        self.missing = self.other + 1
        self._levels = levels
        self._index_by_level = {level: index for index, level in enumerate(levels)}

    @cached_property
    def _lookup_tables(self) -> tuple[pa.Array, pa.Array, NDArray[np.intp]]:
        """Return the exact levels, their normalised names and synonyms, and the latter's codes."""
        exact = tidy(from_strings(self._levels))
        normalised = _normalise_names(exact).to_pylist()
        synonyms = _map_boolean_synonyms(normalised)
        codes = np.array([*range(len(normalised)), *synonyms.values(), self.other], np.intp)
        return exact, from_strings([*normalised, *synonyms]), codes

    def encode_dictionary(self, names: pa.Array, from_text: bool) -> NDArray[np.intp]:
        """Return the code of each of `names`, followed by the code for null.

        If `from_text`, ambiguous null markers that match no level also count as missing.
        """
        if len(names) <= len(self._index_by_level):
            exact_codes = [self._index_by_level.get(name, -1) for name in names.to_pylist()]
            if -1 not in exact_codes:
                return np.array([*exact_codes, self.missing], np.intp)
        exact, normalised, code_by_index = self._lookup_tables
        indices = pc.coalesce(
            pc.index_in(names, exact), pc.index_in(_normalise_names(names), normalised)
        )
        codes = code_by_index[to_numpy(indices, -1)]
        is_null_marker = is_missing_marker(names)
        if from_text:
            is_null_marker = is_null_marker | to_numpy(
                pc.is_in(names, from_strings(self._ambiguous_null_markers))
            )
        codes[is_null_marker & (codes == self.other)] = self.missing
        return np.append(codes, self.missing)

    def of_rows(self, column: pa.DictionaryArray, from_text: bool) -> NDArray[np.intp]:
        """Return the code of each row in `column`."""
        return self.encode_dictionary(column.dictionary, from_text).take(
            get_dictionary_indices(column)
        )

    def matches(self, column: pa.DictionaryArray, from_text: bool) -> NDArray[np.bool_]:
        """Return a mask of the rows in `column` that match a level."""
        return (self.encode_dictionary(column.dictionary, from_text) < self.other).take(
            get_dictionary_indices(column)
        )
