"""Load model files as the DAG factory does. Airflow is imported only to validate an asset."""

from pathlib import Path

from scorewatch.common.errors import UsageError
from scorewatch.config.load import LoadedModels, load_model_directory
from scorewatch.config.model import Model
from scorewatch.connections import configure_airflow_import


def validate_schedule(model: Model) -> None:
    """Raise UsageError if Airflow, or the provider of its URI scheme, rejects `schedule.asset`."""
    if (asset := model.schedule.asset) is None:
        return
    configure_airflow_import()
    from scorewatch.airflow.assets import build_asset_condition

    try:
        build_asset_condition(asset)
    except ValueError as error:
        raise UsageError(f"schedule.asset: Airflow rejects {asset!r}: {error}") from None


def load_schedulable_models(directory: Path) -> LoadedModels:
    """Return the models in `directory` that get a nightly DAG, and each other file's error."""
    return load_model_directory(directory, validate_schedule)
