import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scorewatch.config.source import Source
from scorewatch.profiling.rows import take_rows
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import scan
from tests.sources.reading import read, read_cells

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"


@pytest.mark.parametrize("beside", [[], ["Ab3dEf9"], ["", " 7 "]])
@pytest.mark.parametrize("lower", [UUID, f"{{{UUID}}}", UUID.replace("-", ""), "9e107d9d372bb682"])
def test_uuids_and_hashes_match_in_either_letter_case(tmp_path, lower, beside):
    assert read_cells(tmp_path, "id", [lower, lower.upper(), *beside])[:2] == [lower, lower]


def test_typed_uuid_matches_its_text(tmp_path):
    typed = pa.array([uuid.UUID(UUID).bytes], pa.uuid())
    pq.write_table(pa.table({"x": typed}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", {"x": "id"})["x"] == [UUID]


def test_other_ids_are_case_sensitive(tmp_path):
    ids = ["aB12c", "Ab12C", "001D000000IqhSLxyz", "001D000000IqhSlxyz", "ACC-2026-0000000001"]
    assert read_cells(tmp_path, "id", [*ids, UUID.upper()]) == [*ids, UUID]


def read_batch(folder, *files):
    for number, ids in enumerate(files):
        (folder / f"{number}.csv").write_text("n,x\n" + "".join(f"1,{each}\n" for each in ids))
    source = Source(path=str(folder))
    (batch,) = scan(source, find_parts(source), [Column("x", "id")], lambda batch: batch)
    return batch


@pytest.mark.parametrize("beside", ["12", "00AB", "", UUID])
def test_stripped_zeros_are_counted(tmp_path, beside):
    batch = read_batch(tmp_path, ["7", "00000007", "0", "000", " 070", "'007", "07.0", beside])
    assert batch.id_zeros["x"].tolist() == [0, 7, 0, 2, 1, 2, 1, 0]


@pytest.mark.parametrize("ids", [["7", "0", "-3", "70"], ["00AB", UUID], ["", ""], ["NA", "0"]])
def test_ids_that_lost_no_zero_have_no_count(tmp_path, ids):
    assert read_batch(tmp_path, ids).id_zeros == {}


def test_zero_counts_stay_aligned_with_rows(tmp_path):
    batch = read_batch(tmp_path, ["7", "8"], ["007", "09"])
    assert batch.id_zeros["x"].tolist() == [0, 0, 2, 1]
    assert take_rows(batch, np.array([3, 0])).id_zeros["x"].tolist() == [1, 0]
