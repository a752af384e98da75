"""moto's S3 server on loopback."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import boto3

from tests.support.needs import free_port, wait_for_port


def s3_variables(port: int) -> dict[str, str]:
    """Settings that keep every client on loopback and away from the user's own account."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing-secret",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@contextmanager
def s3_server() -> Iterator[dict[str, str]]:
    """Yields the variables to set. A process of its own, since Arrow may wait holding the GIL."""
    port = free_port()
    variables = s3_variables(port)
    server = subprocess.Popen(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)],
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        wait_for_port(server, port)
        yield variables
    finally:
        server.kill()
        server.wait()


def new_bucket(variables: dict[str, str]) -> str:
    """The s3:// URL of an empty bucket on that server."""
    name = f"test-{os.urandom(4).hex()}"
    boto3.client(
        "s3",
        endpoint_url=variables["AWS_ENDPOINT_URL"],
        aws_access_key_id=variables["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=variables["AWS_SECRET_ACCESS_KEY"],
        region_name=variables["AWS_REGION"],
    ).create_bucket(Bucket=name)
    return f"s3://{name}"
