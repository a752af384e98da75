"""A table's folder keeps the files that it has replaced, so it must not be read as files."""

from pathlib import Path

import pytest

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.parts import find_parts
from tests.sources.reading import put
from tests.support.lender import OUTCOMES, applicants
from tests.support.s3 import new_bucket

LAYOUTS = {
    "Delta": ["t/_delta_log/00000000000000000000.json", "t/day=1/part-00000-a.snappy.parquet"],
    "Iceberg": ["t/metadata/00001-a.metadata.json", "t/data/day=1/00000-0-a.parquet"],
    "Hudi": ["t/.hoodie/hoodie.properties", "t/day=1/a.parquet"],
}


@pytest.fixture(params=["local", "s3"])
def lake(request, tmp_path):
    root = new_bucket(request.getfixturevalue("s3")) if request.param == "s3" else str(tmp_path)

    def filled(names):
        for name in names:
            if request.param == "local":
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            put(f"{root}/{name}", b"x")
        return root

    return filled


@pytest.mark.parametrize("kind", LAYOUTS)
def test_path_inside_table_is_rejected(lake, kind):
    root, partition = lake(LAYOUTS[kind]), LAYOUTS[kind][1].rpartition("/")[0]
    paths = ["", "t/*", "**/*.parquet", partition, f"{partition}/*.parquet"]
    for path in paths + ["t", "*"] * (kind == "Hudi"):
        with pytest.raises(DataError, match=f"/t is an? {kind} table"):
            find_parts(Source(path=f"{root}/{path}"))


def test_plain_files_beside_a_table_or_a_directory_of_metadata_are_found(lake):
    others = ["exports/data/a.parquet", "exports/metadata/schema.json", "exports/b.csv"]
    root = lake([*LAYOUTS["Delta"], *others])
    for path, count in (("exports", 2), ("exports/data", 1), ("**/a.parquet", 1), ("**/*.csv", 1)):
        assert len(find_parts(Source(path=f"{root}/{path}"))) == count


def test_check_names_a_glob_into_a_delta_table_of_outcomes(lender):
    (lender.folder / "outcomes/_delta_log").mkdir()
    lender.write("outcomes/part-00000.parquet", applicants(10, 1))
    result = lender.describe(outcomes=OUTCOMES | {"path": "outcomes/*.parquet"}).command("check")
    assert (result.status, "is a Delta table" in result.err) == (1, True)
