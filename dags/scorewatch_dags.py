"""The Airflow DAGs of every model file in the folder that SCOREWATCH_MODELS names."""

from scorewatch.airflow.factory import build_dags

globals().update(build_dags())
