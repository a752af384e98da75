import gzip
import json
import os
import subprocess
import sys
from datetime import date

import pytest

from scorewatch.common.errors import DataError, ServiceError
from scorewatch.config.source import Source
from scorewatch.sources.batch import Column
from scorewatch.sources.filesystems import s3_settings
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan
from tests.sources.reading import put, read
from tests.support.lender import OUTCOMES, applicants
from tests.support.needs import free_port
from tests.support.s3 import new_bucket, s3_variables

DAY = date(2026, 3, 25)


def test_delivery_in_a_bucket_is_found_once_it_is_ready(s3):
    bucket = new_bucket(s3)
    source = Source(path=bucket + "/{date}/", ready="_SUCCESS")
    assert find_parts(source, DAY) == []
    put(f"{bucket}/2026-03-25/channel=web/a.csv.gz", gzip.compress(b"id\n1\n"))
    put(f"{bucket}/2026-03-25/channel=app/a.csv", b"id\n2\n")
    assert find_parts(source, DAY) == []
    put(f"{bucket}/2026-03-25/_SUCCESS", b"")
    kinds = {"id": "id", "channel": "level"}
    assert read(source, kinds, DAY) == {"id": ["2", "1"], "channel": ["app", "web"]}
    assert read(f"{bucket}/*/*/*.gz", kinds)["id"] == ["1"]


def test_object_replaced_while_it_is_read_is_rejected(s3):
    source = Source(path=f"{new_bucket(s3)}/a.csv")
    put(source.path, b"id\n1\n")
    parts = find_parts(source)
    with pytest.raises(DataError, match="still being written"):
        list(scan(source, parts, [Column("id", "id")], lambda _: put(source.path, b"id\n1\n2\n")))


def test_bucket_that_does_not_exist_is_no_missing_delivery(s3):
    with pytest.raises(ServiceError, match="no bucket 'absent'"):
        find_parts(Source(path="s3://absent/{date}.csv"), DAY)


def test_unreachable_server_raises_service_error(s3, monkeypatch):
    source = Source(path=f"{new_bucket(s3)}/a.csv")
    put(source.path, b"id\n1\n")
    parts = find_parts(source)
    for name, value in s3_variables(free_port()).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ServiceError, match=r"cannot reach s3://.*network connection"):
        find_parts(source)
    with pytest.raises(ServiceError, match="cannot reach s3://"):
        list(scan(source, parts, [Column("id", "id")], id))


def test_each_source_and_the_ledger_may_have_a_connection_of_its_own(s3, lender, monkeypatch):
    scores, ledger = new_bucket(s3), new_bucket(s3)
    put(f"{scores}/{DAY}.csv", applicants(1000, 1).to_csv(index=False).encode())
    for name in ("LAKE", "VAULT"):
        extra = {"endpoint_url": s3["AWS_ENDPOINT_URL"], "region_name": "us-east-1"}
        connection = {"conn_type": "aws", "login": name, "password": "secret", "extra": extra}
        monkeypatch.setenv(f"AIRFLOW_CONN_{name}", json.dumps(connection))
    monkeypatch.setenv("SCOREWATCH_LEDGER_URL", ledger)
    monkeypatch.setenv("SCOREWATCH_LEDGER_CONNECTION", "vault")
    for name, value in s3_variables(free_port()).items():
        monkeypatch.setenv(name, value)
    lender.describe(
        scores={"path": scores + "/{date}.csv", "connection": "lake"}, outcomes=OUTCOMES
    )
    lender.run(DAY)
    assert lender.figures(str(DAY)).n["psi"] == 1000
    assert find_parts(Source(path=f"{ledger}/loans/v1/{DAY}*", connection="vault"))
    assert [s3_settings(name).access_key for name in ("lake", "vault")] == ["LAKE", "VAULT"]


@pytest.mark.parametrize(
    ("status", "said", "may_pass"),
    [(301, "region is wrong", False), (403, "check the keys", False), (503, "busy", True)],
)
def test_http_error_gives_advice(web, status, said, may_pass):
    web.statuses["/lake/a.csv"] = status
    # Arrow may wait for the answer holding the GIL, which the server needs.
    script = """
from scorewatch.config.source import Source
from scorewatch.sources.parts import find_parts
try:
    find_parts(Source(path="s3://lake/a.csv"))
except Exception as error:
    print(error, error.may_pass)
"""
    variables = os.environ | s3_variables(web.server_port)
    found = subprocess.check_output([sys.executable, "-c", script], env=variables, text=True)
    assert said in found
    assert found.split()[-1] == str(may_pass)
