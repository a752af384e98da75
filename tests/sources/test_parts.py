import hashlib
from datetime import date

import pytest
from pydantic import ValidationError

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources.parts import find_parts, render, sha256

DAY, NEXT = date(2026, 3, 4), date(2026, 3, 5)


def find_names(folder, files, path, day=DAY, **keys):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    source = Source.model_validate({"path": path, **keys}, context={"folder": folder})
    return [part.location.removeprefix(f"{folder}/") for part in find_parts(source, day)]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("{date}.csv", ["2026-03-04.csv"]),
        ("{date:%Y%m%d}", ["20260304/a.csv", "20260304/deep/b.csv"]),
        ("2026-03-0[45].csv", ["2026-03-04.csv", "2026-03-05.csv"]),
        ("*/*.csv", ["20260304/a.csv"]),
        ("**/b.csv", ["20260304/deep/b.csv"]),
        ("absent/{date}/*.csv", []),
    ],
)
def test_dates_globs_and_directories_find_data_files_only(tmp_path, path, expected):
    debris = [".a.csv", "_SUCCESS", "~$a.csv", "c.csv.tmp", "a.csv.crc", "_temporary/d.csv"]
    files = ["2026-03-04.csv", "2026-03-05.csv", "20260304/a.csv", "20260304/deep/b.csv"]
    files += [f"20260304/{name}" for name in debris]
    assert find_names(tmp_path / "models [2026] {x}", files, path) == expected


def test_without_a_day_every_day_is_found(tmp_path):
    files = ["2026/03/04.csv", "2026/04/01.csv"]
    assert find_names(tmp_path, files, "{date:%Y/%m/%d}.csv", day=None) == files


@pytest.mark.parametrize(
    ("path", "ready", "marker"),
    [
        ("in", "_SUCCESS", "in/_SUCCESS"),
        ("in", "READY", "in/READY"),
        ("in/a.csv", "{date}.done", "in/2026-03-04.done"),
        ("i*/*.csv", "_SUCCESS", "in/_SUCCESS"),
        ("in/", "../{date}.ok", "2026-03-04.ok"),
    ],
)
def test_delivery_is_absent_until_its_marker_is_there(tmp_path, path, ready, marker):
    assert find_names(tmp_path, ["in/a.csv", "in/2026-03-05.done"], path, ready=ready) == []
    assert find_names(tmp_path, [marker], path, ready=ready) == ["in/a.csv"]


@pytest.mark.parametrize(
    "files",
    [
        ["part-00000-ab.parquet", "part-00002-ab.parquet"],
        ["s_part2.csv", "s_part3.csv"],
        ["s-1-of-3.csv", "s-2-of-3.csv"],
    ],
)
def test_missing_part_is_rejected(tmp_path, files):
    with pytest.raises(DataError, match="is incomplete"):
        find_names(tmp_path, files, "*")


@pytest.mark.parametrize(
    "files",
    [
        ["part-00000.parquet", "part-00002.parquet", "_SUCCESS"],
        ["a=1/part-00003.parquet", "a=2/part-00000.parquet"],
        ["part-20260304.csv", "part-2026-03-09.csv"],
        ["s-00000-of-00002.csv", "s-00001-of-00002.csv"],
        ["counterpart3.csv", "counterpart7.csv"],
    ],
)
def test_benign_part_number_gaps_are_accepted(tmp_path, files):
    assert len(find_names(tmp_path, files, "*")) == 2


@pytest.mark.parametrize(
    ("keys", "is_shared"),
    [
        ({"path": "a/{date}.csv"}, False),
        ({"path": "a/{date:%Y%m}.csv"}, True),
        ({"sql": "select * from a where day = :date", "url_env": "DB"}, False),
        ({"sql": "select at::date from a where at >= :first_day", "url_env": "DB"}, True),
    ],
)
def test_days_render_alike_exactly_when_they_share_a_delivery(keys, is_shared):
    assert (render(Source(**keys), DAY) == render(Source(**keys), NEXT)) == is_shared


def test_digest_is_that_of_the_stored_bytes(tmp_path):
    (tmp_path / "a.gz").write_bytes(b"a")
    one = hashlib.sha256(b"a").hexdigest()
    assert sha256(find_parts(Source(path=tmp_path.as_uri()))) == one
    (tmp_path / "b.gz").write_bytes(b"a")
    both = hashlib.sha256((one * 2).encode()).hexdigest()
    assert sha256(find_parts(Source(path=str(tmp_path)))) == both
    assert sha256(find_parts(Source(sql="select 1", url_env="DB"))) is None


@pytest.mark.parametrize(
    "keys",
    [
        {"path": "s3://key:se/cret@bucket/a.csv"},
        {"path": "s3://bucket/a.csv?secret_key=cret"},
        {"sql": "select 1", "url_env": "postgresql://me:cret@127.0.0.1/db"},
    ],
)
def test_secret_in_the_model_file_is_rejected(keys):
    with pytest.raises(ValidationError) as error:
        Source(**keys)
    assert "cret" not in error.value.errors()[0]["msg"]
