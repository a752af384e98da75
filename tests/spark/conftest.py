"""Real Spark, which `make test-spark` installs in an environment of its own."""

import os

import pytest

from scorewatch import cluster
from scorewatch.ledger import spark_engine
from scorewatch.sources import shares
from tests.spark.servers import Standalone, connect_server, spark_variables


@pytest.fixture(scope="module")
def spark_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in spark_variables(folder).items():
            patch.setenv(name, value)
        patch.setattr(shares, "SHARE_BYTES", 40_000)
        patch.setattr(spark_engine, "TASK_BYTES", 40_000)
        yield folder, patch


@pytest.fixture(scope="module")
def standalone(spark_folder):
    folder, patch = spark_folder
    with Standalone(folder) as servers:
        patch.setenv("SCOREWATCH_SPARK_URL", servers.url)
        yield servers
        cluster.get_spark_session().stop()


@pytest.fixture(scope="module")
def connect(spark_folder):
    folder, patch = spark_folder
    with connect_server(folder) as url:
        patch.setenv("SCOREWATCH_SPARK_URL", url)
        yield cluster.get_spark_session()
        cluster.get_spark_session().stop()
        # PySpark sets this, and would then take any later session for a remote one.
        del os.environ["SPARK_CONNECT_MODE_ENABLED"]
