import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import pytest

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources import delimited
from scorewatch.sources.batch import Column
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import header, scan
from tests.sources.reading import read

CLEAN = "id,pd,home\n1,0.25,Café\n2,,OWN\n"
KINDS = {"id": "id", "pd": "number", "home": "level"}
ROWS = {"id": ["1", "2"], "pd": [0.25, None], "home": ["Café", "OWN"]}
FORMS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Scores; by home, for März\n\n" + CLEAN,
    "padded title": "Scores,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty rows on Windows": CLEAN.replace("\n", "\r\n,,\r\n"),
    "case and spaces": " ID , Pd,HOME \n 1 , 0.25 , Café\n2, ,OWN \n",
    "all quoted": '"id","pd","home"\n"1","0.25","Café"\n"2","","OWN"\n',
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "unnamed index": ",id,pd,home\n0,1,0.25,Café\n1,2,,OWN\n",
    "total": CLEAN + "Total,0.25,\n,,\n",
    "row count": CLEAN + "\n(2 rows affected)\n",
    "leading zeros": CLEAN.replace("\n1", "\n001"),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 128)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_file_variants_read_like_the_reference(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    source = Source(path=str(tmp_path / "a.csv"))
    assert read(source, KINDS) == ROWS
    assert [name.lower() for name in header(source, find_parts(source)[0])] == list(KINDS)


def save_compressed(path: Path, text: str) -> None:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", text)
    else:
        codec = {".gz": gzip, ".bz2": bz2, ".xz": lzma}[path.suffix]
        path.write_bytes(codec.compress(text.encode()))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_file_is_read_and_rejected_if_truncated(tmp_path, suffix):
    path = tmp_path / f"a.csv.{suffix}"
    save_compressed(path, CLEAN)
    assert read(path, KINDS) == ROWS
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(DataError, match=rf"a\.csv\.{suffix} is cut off"):
        read(path, KINDS)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_requires_the_encoding_key(tmp_path, encoding):
    (tmp_path / "a.csv").write_text(CLEAN, encoding=encoding)
    with pytest.raises(DataError, match="'encoding'"):
        read(tmp_path / "a.csv", KINDS)
    assert read(Source(path=str(tmp_path / "a.csv"), encoding=encoding), KINDS) == ROWS


@pytest.mark.parametrize("last", ["31337,0.", '31337,0.5,"OW', "31337,0,5,OWN\n"])
def test_malformed_row_error_omits_its_values(tmp_path, last):
    (tmp_path / "a.csv").write_text(CLEAN + last, encoding="utf-8")
    with pytest.raises(DataError, match=r"a\.csv.*cut off") as error:
        read(tmp_path / "a.csv", KINDS)
    assert "31337" not in str(error.value)


def test_line_breaks_in_cells_survive_block_boundaries(tmp_path, small_blocks):
    rows = "".join(f'{n},"a\n""b""\nc"\n' for n in range(200))
    (tmp_path / "a.csv").write_text("id,home\n" + rows)
    assert read(tmp_path / "a.csv", KINDS) == {
        "id": list(map(str, range(200))),
        "home": ['a\n"b"\nc'] * 200,
    }


def test_shards_hold_each_row_once(tmp_path, small_blocks):
    (tmp_path / "a.csv").write_text("id,pd\n" + "".join(f"{n},0.5\n" for n in range(200)))
    shares = [read(tmp_path / "a.csv", KINDS, share=(i, 3))["id"] for i in range(3)]
    assert all(shares)
    assert sorted(int(id_) for share in shares for id_ in share) == list(range(200))


def test_row_with_empty_requested_columns_is_kept(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    assert read(tmp_path / "a.csv", {"pd": "number"}) == {"pd": [0.25, None]}


def test_header_alone_gives_one_batch_without_rows(tmp_path):
    (tmp_path / "a.csv").write_text("id,pd,home,day")
    source = Source(path=str(tmp_path / "a.csv"))
    columns = [Column(*column) for column in (KINDS | {"day": "date", "gone": "number"}).items()]
    (batch,) = scan(source, find_parts(source), columns, lambda batch: batch)
    assert batch.rows == 0
    assert [*batch.ids, *batch.numbers, *batch.levels, *batch.dates] == [*KINDS, "day"]


def test_file_without_header_is_reported_as_empty(tmp_path):
    (tmp_path / "a.csv").touch()
    with pytest.raises(DataError, match="is empty"):
        read(tmp_path / "a.csv", KINDS)


def test_exact_column_name_is_preferred_and_ambiguous_name_is_rejected(tmp_path):
    (tmp_path / "a.csv").write_text("PD,Pd \n1,2\n")
    assert read(tmp_path / "a.csv", {"PD": "number"}) == {"PD": [1]}
    with pytest.raises(DataError, match="2 columns named like 'pd'"):
        read(tmp_path / "a.csv", {"pd": "number"})


def test_file_that_grows_while_it_is_read_is_rejected(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(CLEAN, encoding="utf-8")
    source = Source(path=str(path))

    def append(_batch):
        path.write_text(CLEAN + "3,0.5,OWN\n", encoding="utf-8")

    with pytest.raises(DataError, match=r"a\.csv.*still being written"):
        list(scan(source, find_parts(source), [Column("pd", "number")], append))


@pytest.mark.parametrize("delimiter", ["¦", '"', "\n"])
def test_delimiter_that_cannot_be_read_is_rejected_with_the_model_file(lender, delimiter):
    refused = lender.describe(scores={"delimiter": delimiter}).command("check")
    assert "scores.delimiter" in refused.err
    assert "ASCII character other than a quote or a line break" in refused.err
