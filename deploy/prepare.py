"""Generate the secrets that do not exist yet, and give the volumes to the services' user."""

import base64
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path

VOLUMES = ("admin", "ledger", "logs", "secrets")
DATABASES = ("airflow", "store")


def prepare(root: Path, owner: str, postgres: str, redis: str) -> None:
    user, group = map(int, owner.split(":"))
    os.umask(0o077)

    def write(name: str, text: str) -> None:
        """Whole or not at all, since running services may be reading it."""
        with (draft := root / f"{name}.new").open("w") as file:
            file.write(text + "\n")
            file.flush()
            os.fchown(file.fileno(), user, group)
            os.fsync(file.fileno())
        draft.replace(root / name)

    def secret(name: str, generate: Callable[[], str] = secrets.token_hex) -> str:
        if not (root / name).exists():
            write(name, generate())
        return (root / name).read_text().strip()

    secret("admin/postgres-password")
    secret("admin/airflow-password", lambda: secrets.token_hex(12))
    secret("secrets/api-key")
    secret("secrets/jwt-secret")
    secret("secrets/fernet-key", lambda: base64.urlsafe_b64encode(secrets.token_bytes(32)).decode())
    logins = [f"{postgres}:{it}:{it}:{secret(f'secrets/{it}-password')}" for it in DATABASES]
    write("secrets/pgpass", "\n".join(logins))
    password = secret("secrets/redis-password")
    write("secrets/redis.conf", f'requirepass {password}\nsave ""')
    write("secrets/broker-url", f"redis://:{password}@{redis}/0")
    keys = f"aws_access_key_id = scorewatch\naws_secret_access_key = {secret('secrets/s3-key')}"
    write("secrets/aws-credentials", f"[default]\n{keys}")

    for volume in (root / name for name in VOLUMES):
        if volume.stat().st_uid != user:
            for path in volume.rglob("*"):
                os.chown(path, user, group, follow_symlinks=False)
            # Last, so that a start that was cut short is taken up again.
            os.chown(volume, user, group)


if __name__ == "__main__":
    prepare(Path(sys.argv[1]), *sys.argv[2:])
