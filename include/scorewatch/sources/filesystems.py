"""Open local directories and S3 buckets behind one interface."""

import errno
import os
import re
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pyarrow import fs

from scorewatch.common.errors import ScorewatchError, ServiceError, TransientError, UsageError
from scorewatch.connections import find_provider_hook, parse_connection_extras, require_connection

_LOCAL = fs.LocalFileSystem()
# A connection is read again this often, since a role's credentials expire.
_CREDENTIALS_TTL_SECONDS = 300
# An AWS connection with no other extras needs no provider.
_PLAIN_EXTRAS = {
    *("aws_access_key_id", "aws_secret_access_key", "aws_session_token"),
    *("region_name", "endpoint_url", "verify"),
}
# By a pattern in Arrow's message: the advice, and whether the error is transient.
_S3_ERROR_ADVICE = {
    "ACCESS_DENIED|status 403": ("check the keys, and their rights on the bucket", False),
    "INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH": ("the keys are wrong", False),
    "ExpiredToken|InvalidToken": ("the session token is wrong or has run out", False),
    "status 301|PermanentRedirect|AuthorizationHeaderMalformed": ("the region is wrong", False),
    "status 400": ("check the region, the endpoint and any session token", False),
    "curlCode: (35|58|60|77)": ("TLS failed: check the endpoint and its certificate", False),
    "NETWORK_CONNECTION|REQUEST_TIMEOUT": ("the server does not answer", True),
    r"SLOW_DOWN|THROTTLING|INTERNAL_FAILURE|UNAVAILABLE|status (429|5\d\d)": (
        "the server is busy or failing",
        True,
    ),
}


@dataclass(frozen=True, repr=False)
class S3Settings:
    """How to reach S3. For a field that is None, the client uses its default chain."""

    access_key: str | None = None
    secret_key: str | None = None
    session_token: str | None = None
    region: str | None = None
    endpoint: str | None = None
    ca_file: str | None = None


def open_filesystem(url: str, connection: str | None = None) -> tuple[fs.FileSystem, str]:
    """Return the filesystem of a local path, file:// or s3:// URL, and the path within it."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return _LOCAL, str(Path(url).expanduser().absolute())
    if scheme == "file":
        return _LOCAL, unquote(rest.removeprefix("localhost"))
    if scheme not in ("s3", "s3a"):
        raise UsageError(f"cannot open {scheme}:// URLs; give a local path, file:// or s3://")
    if not re.match(r"[\w.-]+(/|$)", rest):
        raise UsageError(
            "an s3:// URL starts with a bucket; credentials go in a connection or AWS_* variables"
        )
    return _create_client(
        s3_settings(connection), _get_environment("AWS_"), os.getpid()
    ), rest.rstrip("/")


def is_local(filesystem: fs.FileSystem) -> bool:
    return filesystem is _LOCAL


def s3_settings(connection: str | None = None) -> S3Settings:
    """Return an AWS connection's settings, with a missing region or endpoint from AWS_*."""
    settings, getenv = S3Settings(), os.environ.get
    if connection:
        ttl_period = int(time.monotonic() / _CREDENTIALS_TTL_SECONDS)
        settings = _load_connection_settings(
            connection, _get_environment("AIRFLOW_CONN_"), ttl_period
        )
    return replace(
        settings,
        region=settings.region or getenv("AWS_REGION") or getenv("AWS_DEFAULT_REGION"),
        endpoint=settings.endpoint or getenv("AWS_ENDPOINT_URL_S3") or getenv("AWS_ENDPOINT_URL"),
    )


def unreachable(location: str, error: OSError) -> ServiceError:
    """Return the error for a failed request, without the reply, which can echo an access key."""
    message = str(error)
    if code := re.search(r"AWS Error (\w+)(?: \((HTTP status \d+)\))?", message):
        matches = (
            entry for pattern, entry in _S3_ERROR_ADVICE.items() if re.search(pattern, message)
        )
        advice, is_transient = next(matches, ("S3 refused the request", False))
        if region := re.search(r"(?:located in|expecting) '([a-z0-9-]+)'", message):
            advice = f"the region is wrong: the bucket is in {region[1]}"
        cause = f"{code[2] or code[1].lower().replace('_', ' ')}; {advice}"
    else:
        cause = os.strerror(error.errno or errno.EIO).lower()
        is_transient = error.errno in (None, errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
    return (TransientError if is_transient else ServiceError)(f"cannot reach {location}: {cause}")


def _get_environment(prefix: str) -> tuple[tuple[str, str], ...]:
    return tuple((name, os.environ[name]) for name in os.environ if name.startswith(prefix))


@lru_cache(maxsize=16)
def _load_connection_settings(name: str, *_cache_key: object) -> S3Settings:
    """Read the connection `name`. `_cache_key` only invalidates the cache."""
    connection = require_connection(name)
    extras = {
        key: value
        for key, value in parse_connection_extras(connection).items()
        if value is not None
    }
    if connection.conn_type != "aws":
        raise UsageError(f"the connection {name} must be of the type aws, to reach S3")
    verify = extras.get("verify")
    settings = S3Settings(
        connection.login or extras.get("aws_access_key_id"),
        connection.password or extras.get("aws_secret_access_key"),
        extras.get("aws_session_token"),
        extras.get("region_name"),
        extras.get("endpoint_url"),
        verify if isinstance(verify, str) and verify.lower() not in ("true", "false") else None,
    )
    if bool(settings.access_key) != bool(settings.secret_key):
        raise UsageError(f"the connection {name} needs both a key's id and its secret, or neither")
    if not (provider_extras := sorted(extras.keys() - _PLAIN_EXTRAS)):
        return settings
    if (hook := find_provider_hook(connection)) is None:
        raise UsageError(
            f"the connection {name} has the extra {provider_extras[0]}, "
            "which needs apache-airflow-providers-amazon installed"
        )
    try:
        credentials = hook.get_credentials()
    except Exception as error:
        raise _create_credentials_error(name, error) from None
    endpoint = hook.conn_config.get_service_endpoint_url("s3")
    return S3Settings(
        credentials.access_key,
        credentials.secret_key,
        credentials.token,
        hook.region_name,
        endpoint,
        settings.ca_file,
    )


def _create_credentials_error(name: str, error: Exception) -> ScorewatchError:
    from botocore.exceptions import ClientError, ConnectionError, HTTPClientError

    code = error.response["Error"]["Code"] if isinstance(error, ClientError) else None
    is_transient = isinstance(error, ConnectionError | HTTPClientError) or code == "Throttling"
    error_class = TransientError if is_transient else ServiceError
    return error_class(f"AWS gave the connection {name} no keys: {code or type(error).__name__}")


@lru_cache(maxsize=16)
def _create_client(settings: S3Settings, *_cache_key: object) -> fs.FileSystem:
    """Create an S3 client. It is cached, since that takes longer than a request."""
    address = urlsplit(settings.endpoint or "")
    return fs.S3FileSystem(
        access_key=settings.access_key,
        secret_key=settings.secret_key,
        session_token=settings.session_token,
        region=settings.region,
        endpoint_override=address.netloc + address.path.rstrip("/") or None,
        scheme=address.scheme or None,
        tls_ca_file_path=settings.ca_file,
        connect_timeout=5,
        request_timeout=30,
        retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=3),
    )
