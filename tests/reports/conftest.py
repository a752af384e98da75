import pytest

from scorewatch.config.load import load_model
from tests.reports.world import copy_of_world


@pytest.fixture
def world(home, tmp_path_factory, monkeypatch):
    """Gives each model by name."""
    folder = copy_of_world(tmp_path_factory)
    monkeypatch.setenv("SCOREWATCH_HOME", str(folder))
    return lambda name: load_model(folder / "models" / f"{name}.yaml")
