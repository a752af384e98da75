"""The configuration of a local Airflow under the Scorewatch home, bound to loopback."""

import json
import os
import re
import secrets
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from pathlib import Path

from scorewatch.airflow.names import LOCAL_VARIABLE
from scorewatch.common import environment
from scorewatch.common.permissions import ensure_private_directory, ensure_private_file

HOST = "127.0.0.1"
USER = "admin"
_EMAIL_POLICY = policy.SMTP.clone(cte_type="7bit", max_line_length=998)
DAG_FILE = '''\
"""The Airflow DAGs of every model file in the folder that SCOREWATCH_MODELS names."""

from scorewatch.airflow.factory import build_dags

globals().update(build_dags())
'''


@dataclass(frozen=True)
class LocalAirflow:
    folder: Path
    port: int = 8080
    # Consecutive instances with the same values of these two fields share their login sessions.
    password_folder: Path | None = None
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(64), repr=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def _passwords_file(self) -> Path:
        return (self.password_folder or self.folder) / "passwords.json"

    @property
    def password(self) -> str:
        return json.loads(self._passwords_file.read_text())[USER]

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def rewrite_email_links(self, outbox: Path) -> None:
        """Rewrite the loopback links in the emails in `outbox` to this instance's URL.

        Those emails were written before its port was known.
        """
        for file in outbox.glob("*.eml"):
            message = message_from_bytes(file.read_bytes(), policy=_EMAIL_POLICY)
            for part in message.walk():
                if part.get_content_maintype() == "text" and not part.is_attachment():
                    text = re.sub(rf"http://{HOST}:\d+", self.url, part.get_content())
                    part.set_content(text, subtype=part.get_content_subtype())
            file.write_bytes(message.as_bytes())

    def prepare(self) -> dict[str, str]:
        """Create the Airflow home, and return the environment variables for its processes."""
        dags_directory = ensure_private_directory(ensure_private_directory(self.folder) / "dags")
        ensure_private_file(dags_directory / "scorewatch_dags.py").write_text(DAG_FILE)
        if not self._passwords_file.exists():
            ensure_private_directory(self._passwords_file.parent)
            ensure_private_file(self._passwords_file).write_text(
                json.dumps({USER: secrets.token_urlsafe(12)})
            )
        # Inherited settings could select another Airflow's database, or expose ports.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))
        }
        settings = {
            f"AIRFLOW__{key.upper()}": value for key, value in self._build_settings().items()
        }
        paths = {
            "AIRFLOW_HOME": str(self.folder),
            "SCOREWATCH_HOME": str(environment.get_home_directory()),
            "SCOREWATCH_MODELS": str(environment.get_models_directory()),
        }
        return inherited | settings | paths | {LOCAL_VARIABLE: "1"}

    def _build_settings(self) -> dict[str, str]:
        return {
            "api__host": HOST,
            "api__port": str(self.port),
            "api__base_url": self.url,
            "api__secret_key": secrets.token_urlsafe(64),
            "api_auth__jwt_secret": self.secret,
            "core__execution_api_server_url": f"{self.url}/execution/",
            "core__executor": "LocalExecutor",
            "core__parallelism": "4",
            "core__load_examples": "False",
            "core__simple_auth_manager_users": f"{USER}:admin",
            "core__simple_auth_manager_passwords_file": str(self._passwords_file),
            "dag_processor__min_file_process_interval": "15",
            "scheduler__mp_start_method": "forkserver",
            "scheduler__mp_forkserver_preload": "scorewatch.airflow.preload",
            # The scheduler may add this delay before each of a run's six sequential stages.
            "scheduler__scheduler_idle_sleep_time": "0.2",
        }
