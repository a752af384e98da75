"""The actual time of a user's decision, and how that user was identified."""

import os
import pwd
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import AwareDatetime, BaseModel


class Signature(BaseModel, frozen=True):
    at: AwareDatetime
    # "stated" means that the name was typed, and is unverified.
    means: Literal["airflow", "login", "stated"]
    # The operating system's account that ran the command.
    login: str | None = None

    @classmethod
    def from_airflow(cls) -> Self:
        return cls(at=_get_current_time(), means="airflow")

    @classmethod
    def from_shell(cls, name: str) -> Self:
        """Sign with the login of the process's uid, not USER, which anyone can set."""
        try:
            login = pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            login = f"uid {os.getuid()}"
        return cls(
            at=_get_current_time(), means="login" if name == login else "stated", login=login
        )

    def __str__(self) -> str:
        method = {
            "airflow": "signed in to Airflow",
            "login": "by system login",
            "stated": f"name unverified, given by system login {self.login}",
        }[self.means]
        return f"{self.at:%Y-%m-%d %H:%M} UTC, {method}"


def _get_current_time() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
