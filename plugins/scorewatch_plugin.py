"""Registers Scorewatch's pages where the package is only on the path, and not installed.

An installed package registers them through its entry point, and Airflow reports a second
registration as an error.
"""

from importlib.metadata import entry_points

if not entry_points(group="airflow.plugins", name="scorewatch"):
    from scorewatch.airflow.plugin import ScorewatchPlugin  # noqa: F401
