"""Open the SQL engine that a model is configured to use."""

from contextlib import AbstractContextManager

from scorewatch import cluster
from scorewatch.config.model import Model
from scorewatch.ledger.duckdb_engine import open_duckdb_engine
from scorewatch.ledger.files import Ledger
from scorewatch.ledger.sql_engine import SqlEngine


def open_model_sql_engine(model: Model) -> AbstractContextManager[SqlEngine]:
    """Return a context manager for the model's SQL engine: Spark or DuckDB."""
    if model.is_on_spark:
        # Called first, because it raises a descriptive error where the import would not.
        cluster.get_spark_session()
        from scorewatch.ledger.spark_engine import open_spark_engine

        return open_spark_engine(Ledger(model))
    return open_duckdb_engine(Ledger(model))
