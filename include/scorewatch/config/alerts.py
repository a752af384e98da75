"""The `alerts` section: recipients, notification channels and custom expectation suites."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from scorewatch.config.section import ConfigSection, Duration, SecretName

Address = Annotated[str, Field(pattern=r"^[A-Za-z0-9._%+'=-]+@[A-Za-z0-9.-]+$")]


class Channel(ConfigSection):
    """A chat, pager or webhook."""

    url_env: SecretName | None = None
    connection: SecretName | None = None
    # The minimum severity of the incidents that are sent to this channel.
    severity: Literal["amber", "red"] = "amber"

    @model_validator(mode="after")
    def _validate_url_source(self) -> Self:
        if (self.url_env is None) == (self.connection is None):
            raise ValueError("give either 'url_env' or 'connection'")
        return self

    @property
    def name(self) -> str:
        return self.url_env or self.connection or ""


class CustomSuite(ConfigSection):
    path: str
    # The table that the suite validates. By default, it is inferred from the suite's columns.
    on: Literal["measurements", "delivery"] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("path")
    @classmethod
    def _resolve_path(cls, path: str, info: ValidationInfo) -> str:
        """Resolve a relative `path` against the model file's directory."""
        return str((info.context["folder"] if info.context else Path()) / path)

    @property
    def name(self) -> str:
        return Path(self.path).stem


class Alerts(ConfigSection):
    to: tuple[Address, ...] = ()
    sender: Address | None = Field(None, alias="from")
    channels: tuple[Channel, ...] = ()
    suites: tuple[CustomSuite, ...] = ()
    overdue_after: Duration = Duration.days(30)

    @field_validator("channels")
    @classmethod
    def _validate_unique_channels(cls, channels: tuple[Channel, ...]) -> tuple[Channel, ...]:
        if len({channel.name for channel in channels}) < len(channels):
            raise ValueError("a channel is listed twice")
        return channels

    @field_validator("suites")
    @classmethod
    def _validate_unique_suite_names(
        cls, suites: tuple[CustomSuite, ...]
    ) -> tuple[CustomSuite, ...]:
        if len({suite.name for suite in suites}) < len(suites):
            raise ValueError("suites need different file names, which name their alerts")
        return suites

    @property
    def uses_email(self) -> bool:
        """Return True if there are recipients or no channels.

        Email with no recipient is still generated, since the transport may write it to a directory.
        """
        return bool(self.to or not self.channels)
