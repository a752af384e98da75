"""An access token for a mail server, from the settings that Airflow's SMTP provider names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from scorewatch.common.errors import ServiceError, UsageError
from scorewatch.notifications.web import call

_MICROSOFT = "https://login.microsoftonline.com/{}/oauth2/v2.0/token"
_MICROSOFT_SCOPE = "https://outlook.office.com/.default"
_IS_PRIVATE = re.compile(r"https://|http://(localhost|127\.0\.0\.1)(:\d+)?/")


@dataclass(frozen=True, repr=False)
class OAuth:
    # Without a ready token, one is asked for with this form each time, as a token lasts an hour.
    access_token: str | None
    token_url: str
    form: dict[str, str]

    @classmethod
    def of(cls, options: Mapping[str, Any], place: str) -> OAuth | None:
        """None for a server that takes a password. `place` says where the options are from."""
        given = {key: str(value) for key, value in options.items() if value}
        implied = "oauth2" if "access_token" in given or "client_id" in given else "basic"
        auth_type = given.get("auth_type", implied)
        if auth_type == "basic":
            return None
        if auth_type != "oauth2":
            raise UsageError(f"{place}: auth_type must be basic or oauth2.")
        has_client = {"client_id", "client_secret"} <= given.keys()
        has_issuer = "tenant_id" in given or "token_url" in given
        if "access_token" not in given and not (has_client and has_issuer):
            raise UsageError(
                f"{place}: OAuth needs client_id, client_secret and either tenant_id or token_url; "
                "or an access_token."
            )
        if "token_url" not in given:
            given["token_url"] = _MICROSOFT.format(quote(given.get("tenant_id", ""), safe=""))
            given.setdefault("scope", _MICROSOFT_SCOPE)
        if not _IS_PRIVATE.match(given["token_url"]):
            raise UsageError(f"{place}: token_url must start with https://.")
        sent = ("client_id", "client_secret", "scope", "refresh_token")
        form = {key: given[key] for key in sent if key in given}
        form["grant_type"] = "refresh_token" if "refresh_token" in form else "client_credentials"
        return cls(given.get("access_token"), given["token_url"], form)

    def token(self) -> str:
        if self.access_token:
            return self.access_token
        answer = call("The mail server's OAuth service", self.token_url, self.form)
        try:
            return answer.json()["access_token"]
        except ValueError, KeyError, TypeError:
            # Only its codes: the rest of the answer may echo the client's secret.
            codes = re.findall(r"\b(?:invalid|unauthorized)_[a-z]+|AADSTS\d+", answer.text)
            cause = ", ".join([f"HTTP {answer.status_code}", *dict.fromkeys(codes)])
            raise ServiceError(
                f"The mail server's OAuth service gave no token ({cause})."
            ) from None
