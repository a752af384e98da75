"""The base class, field types and error hints shared by all sections of the model file."""

import difflib
import re
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, model_serializer, model_validator

from scorewatch.common.periods import add_months


def suggest_choice(word: str, choices: list[str]) -> str:
    """Return a hint that names the choice closest to `word`, or else lists all `choices`."""
    close_matches = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return (
        f"Did you mean {close_matches[0]!r}?"
        if close_matches
        else f"Choose from: {', '.join(choices)}."
    )


def describe_missing_column(name: str, header: list[str]) -> str:
    """Return the error message for the missing column `name`, with any close match in `header`.

    The message never lists `header`: in a file without a header row, it is account data.
    """
    close_matches = difflib.get_close_matches(name, header, n=1, cutoff=0.7)
    return f"no column {name!r}." + (
        f" Did you mean {close_matches[0]!r}?" if close_matches else ""
    )


def _validate_secret_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name):
        raise ValueError("give the name that the URL is kept under, not the URL itself")
    return name


# The name of an environment variable or an Airflow connection that holds a secret.
SecretName = Annotated[str, AfterValidator(_validate_secret_name)]


class ConfigSection(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, serialize_by_alias=True
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        value = cls.expand(value)
        valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value if isinstance(value, dict) else ():
            if key not in valid_keys:
                raise ValueError(f"unknown key {key!r}. {suggest_choice(str(key), valid_keys)}")
        return value

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Expand the section's shorthand form, if it has one, to a dict of its keys."""
        return value


class Duration(ConfigSection):
    count: int
    unit: Literal["day", "month"]

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, Duration):
            return value
        match = re.fullmatch(r"(\d{1,4}) *(day|month)s?", str(value).strip().lower())
        if not match:
            raise ValueError("write a number of days or months, like '15 days' or '12 months'")
        return {"count": match[1], "unit": match[2]}

    @classmethod
    def days(cls, count: int) -> Self:
        return cls.model_validate(f"{count} days")

    @model_serializer
    def __str__(self) -> str:
        return f"{self.count} {self.unit}{'' if self.count == 1 else 's'}"

    def after(self, day: date) -> date:
        return self._shift_date(day, self.count)

    def before(self, day: date) -> date:
        return self._shift_date(day, -self.count)

    def _shift_date(self, day: date, count: int) -> date:
        return add_months(day, count) if self.unit == "month" else day + timedelta(days=count)
