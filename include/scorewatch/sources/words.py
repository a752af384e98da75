"""The words that exporters write for a missing value, and for true and false."""

from string import ascii_lowercase

# In lower case. No category is called any of these, so they are missing in every format.
SURELY_MISSING = (
    *("\\n", "null", "(null)", "[null]", "<null>", "<nil>", "nan", "<na>", "#n/a", "#null!"),
    # SAS and Stata have a missing value for each letter too.
    *(f".{letter}" for letter in ("", *ascii_lowercase)),
)
# These may be categories too: NA is North America, and None a kind of collateral.
MAYBE_MISSING = ("NA", "na", "N/A", "n/a", "None", "NaT", "?")
# In lower case, for numbers, dates and ids, where no such doubt arises.
MISSING_WORDS = (*SURELY_MISSING, *dict.fromkeys(word.lower() for word in MAYBE_MISSING))

TRUTH = {
    **dict.fromkeys(("1", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n"), False),
}
