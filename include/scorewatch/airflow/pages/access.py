"""Authorization: the current user, and the models that they may access."""

import hashlib
import hmac
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from airflow.configuration import conf
from airflow.models.dag import DagModel
from fastapi import Depends, HTTPException, Request

from scorewatch.airflow.model_files import load_schedulable_models
from scorewatch.airflow.names import get_broken_dag_id, get_nightly_dag_id
from scorewatch.common import environment
from scorewatch.common.errors import ScorewatchError
from scorewatch.config.broken_file import guess_model_name
from scorewatch.config.load import LoadedModels, list_model_files
from scorewatch.config.model import Model
from scorewatch.queries.inventory import ListedModel, inventory
from scorewatch.queries.reader import last_settings
from scorewatch.reports.pages.page import NotFoundError

_PERMISSION_CHECK_FAILED = "Airflow could not check your rights, so nothing is shown."


class AccessDeniedError(ScorewatchError):
    """The user is authenticated, but lacks a permission, or it could not be checked."""


class BrokenModelError(ScorewatchError):
    """A model file is invalid, and no earlier run has stored results to show."""


def load_current_models() -> LoadedModels:
    """Load the models as the DAG factory does, cached until a model file changes."""
    directory = environment.get_models_directory()
    file_stats = [(file, file.stat()) for file in list_model_files(directory) if file.exists()]
    return _load_models_cached(
        directory, tuple((file, stat.st_mtime_ns, stat.st_size) for file, stat in file_stats)
    )


@lru_cache(maxsize=1)
def _load_models_cached(folder: Path, state_of_its_files: object) -> LoadedModels:
    return load_schedulable_models(folder)


@dataclass
class Visitor:
    request: Request
    user: GetUserDep

    def may(self, method: Literal["GET", "PUT"], dag_id: str) -> bool:
        """Return True if the user may apply `method` to `dag_id`. Raise if the check fails."""
        check: Callable[..., object] = requires_access_dag(method, param_dag_id=dag_id)
        try:
            # `check` grants access by returning None. Any other value, such as a coroutine, is not
            # an authorization decision.
            if check(self.request, self.user) is None:
                return True
        except Exception as error:
            if isinstance(error, HTTPException) and error.status_code == 403:
                return False
            logging.getLogger(__name__).exception("The rights to %s could not be checked.", dag_id)
        raise AccessDeniedError(_PERMISSION_CHECK_FAILED)

    def readable(self) -> LoadedModels:
        """Return the models and the model file errors whose DAGs the user may read."""
        models, errors = load_current_models()
        dag_ids_by_file = {
            file: {get_broken_dag_id(file.name), get_nightly_dag_id(guess_model_name(file))}
            for file in errors
        }
        models_by_dag_id = {get_nightly_dag_id(model.name): model for model in models}
        allowed = self._filter_readable_dags(set(models_by_dag_id).union(*dag_ids_by_file.values()))
        return LoadedModels(
            [model for dag_id, model in models_by_dag_id.items() if dag_id in allowed],
            {file: error for file, error in errors.items() if dag_ids_by_file[file] & allowed},
        )

    def inventory(self) -> list[ListedModel]:
        return inventory(*self.readable(), lambda name: self.may("GET", get_nightly_dag_id(name)))

    def _filter_readable_dags(self, dag_ids: set[str]) -> set[str]:
        """Return the readable `dag_ids`, as `may` would, but with one query for all their teams."""
        allowed: set[str] = set()
        try:
            teams = DagModel.get_dag_id_to_team_name_mapping([*dag_ids])
            for team in {*map(teams.get, dag_ids)}:
                team_dag_ids = {dag_id for dag_id in dag_ids if teams.get(dag_id) == team}
                allowed |= get_auth_manager().filter_authorized_dag_ids(
                    dag_ids=team_dag_ids, user=self.user, team_name=team
                )
        except Exception:
            logging.getLogger(__name__).exception("The rights to the DAGs could not be checked.")
            raise AccessDeniedError(_PERMISSION_CHECK_FAILED) from None
        return allowed

    def model(self, name: str) -> tuple[Model, str]:
        """Return the model `name` and "", or the last settings and error of its invalid file."""
        # Check permissions first, so that a denial does not reveal which models exist.
        if not self.may("GET", get_nightly_dag_id(name)):
            raise AccessDeniedError("You may not read this model's DAG.")
        models, errors = load_current_models()
        if model := next((model for model in models if model.name == name), None):
            return model, ""
        if not (
            error := next(
                (message for file, message in errors.items() if guess_model_name(file) == name), ""
            )
        ):
            raise NotFoundError(f"No model file is named {name}. See All models.")
        if stored := last_settings(name):
            return stored, error
        raise BrokenModelError(error)

    def compute_csrf_token(self, model: Model) -> str | None:
        """Return the user's CSRF token for `model`, or None if they may not edit its DAG.

        Another site can make the browser send its cookie, but cannot read this token.
        """
        if not self.may("PUT", get_nightly_dag_id(model.name)):
            return None
        subject = f"scorewatch acknowledge {model.name} {self.user.get_id()}"
        secret = conf.get_mandatory_value("api", "secret_key")
        return hmac.new(secret.encode(), subject.encode(), hashlib.sha256).hexdigest()

    def verify_csrf_token(self, model: Model, token: str) -> None:
        """Raise RefusedError unless the request is same-origin and `token` is the CSRF token."""
        if (expected := self.compute_csrf_token(model)) is None:
            raise AccessDeniedError("Acknowledging takes the right to edit the model's DAG.")
        is_cross_origin = self.request.headers.get("sec-fetch-site", "same-origin") != "same-origin"
        if is_cross_origin or not hmac.compare_digest(token.encode(), expected.encode()):
            raise AccessDeniedError("That form did not come from this page. Open the alert again.")


VisitorDep = Annotated[Visitor, Depends()]
