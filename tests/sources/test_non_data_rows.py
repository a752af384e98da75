"""Rows that only look like accounts, accounts that look like something else, and stray quotes."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorewatch.common.errors import DataError
from scorewatch.config.source import Source
from scorewatch.sources import delimited
from scorewatch.sources.parts import find_parts
from scorewatch.sources.scan import header
from tests.sources.reading import read
from tests.sources.test_workbook import save
from tests.support.lender import applicants

KINDS = {"id": "id", "pd": "number"}
ROWS = {"id": ["1", "2", "3"], "pd": [0.25, -0.5, 0.75]}
BODY = "1,0.25,a\n2,-0.5,b\n3,0.75,c\n"
HEADER = "id,pd,note\n"


def write(folder, text):
    (folder / "a.csv").write_bytes(text.encode())
    return Source(path=str(folder / "a.csv"))


def format_rows_with_notes(notes, rows=600):
    return HEADER + "".join(f"{n},0.5,{notes.get(n, 'plain')}\n" for n in range(1, rows + 1))


@pytest.fixture(params=[1 << 22, 2000])
def each_block_size(request, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", min(request.param, 1 << 20))
    monkeypatch.setattr(delimited, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("later", [{}, {460: '"Beta'}, {460: '"quoted"'}, {460: 'disk 5"'}])
def test_unclosed_quote_error_gives_its_line(tmp_path, each_block_size, later, line_end):
    source = write(tmp_path, format_rows_with_notes({451: '"Acme'} | later).replace("\n", line_end))
    with pytest.raises(DataError, match="a quote on line 452 that is not closed") as error:
        read(source, KINDS)
    assert "Acme" not in str(error.value)


def test_delivery_with_an_open_quote_counts_nothing(lender):
    lender.describe(scores={"path": "scores/{date}.csv"})
    lender.deliver("2026-03-02", applicants(600, 1).assign(employer=[*"a" * 450, "X", *"b" * 149]))
    file = lender.folder / "scores/2026-03-02.csv"
    file.write_text(file.read_text().replace("X", '"Acme'))
    lender.run("2026-03-02", status=1)
    assert "line 452" in lender.export("deliveries").problem.item()


@pytest.mark.parametrize(
    "note", ['disk 5"', '"Acme" Ltd', '"a\nb, c, d"', '"a,\n\nb,\nc"', '"C:\\"', '"say ""x\\"""']
)
def test_valid_quotes_are_accepted(tmp_path, each_block_size, note):
    assert (
        len(read(write(tmp_path, format_rows_with_notes({451: note}) + "\n"), KINDS)["id"]) == 600
    )


@given(st.lists(st.text('ab"\\\n, ', max_size=6), min_size=1, max_size=5))
def test_whatever_a_standard_writer_quotes_is_read(tmp_path_factory, notes):
    text = io.StringIO()
    csv.writer(text).writerows([["id", "note", "pd"], *([7, f"<{note}", 0.5] for note in notes)])
    found = read(write(tmp_path_factory.mktemp("csv"), text.getvalue()), KINDS)
    assert found["pd"] == [0.5] * len(notes)


def test_quotes_as_spark_writes_them_are_read(tmp_path):
    notes = {1: r'"the \"Mill\", unit 2"', 2: r'"5\""', 3: r"\N"}
    found = read(write(tmp_path, format_rows_with_notes(notes, 3)), {"id": "id", "note": "level"})
    assert found["note"] == ['the "Mill", unit 2', '5"', r"\N"]


def test_quote_as_spark_writes_it_splits_no_later_cell_of_several_lines(tmp_path, each_block_size):
    notes = {n: r'"disk 5\""' if n % 50 == 1 else '"a\nb\nc"' for n in range(1, 601)}
    found = read(write(tmp_path, format_rows_with_notes(notes)), {"id": "id", "note": "level"})
    assert found["note"] == ['disk 5"', *["a\nb\nc"] * 49] * 12


FORMS = {
    "dashes": HEADER + "--,--,----\n" + BODY,
    "one line of dashes": HEADER + "----------\n" + BODY + "==========\n",
    "dashes between rows": HEADER + BODY.replace("a\n", "a\n--,--,--\n"),
    "psql": " id | pd | note\n----+----+----\n" + BODY.replace(",", " | ") + "(3 rows)\n\n",
    "boxed": "+--+--+\n|id|pd|\n+--+--+\n|1|0.25|\n|2|-0.5|\n|3|0.75|\n+--+--+\n3 rows in set\n",
    "SQL Server": HEADER + BODY + "\n(3 rows affected)\n\nCompletion time: 2026-03-02T10:00\n",
    "SQL*Plus": HEADER + BODY + "\n3 rows selected.\n",
    "files joined": HEADER + BODY.replace("a\n", "a\n" + HEADER),
    "pages": HEADER + BODY.replace("a\n", "a\n\f" + HEADER) + "\f\n",
    "ruled total": HEADER + BODY + "---,---,---\nTOTAL,0.5,3\n",
    "trailer": HEADER + BODY + "TRAILER,3\n",
    "rows end with the delimiter": HEADER + BODY.replace("\n", ",\n"),
    "the header ends with the delimiter": HEADER.replace("\n", ",\n") + BODY,
    "two headings": "X1,X2,Y\n" + HEADER + BODY,
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_non_data_rows_are_skipped(tmp_path, text):
    source = write(tmp_path, text)
    assert read(source, KINDS) == ROWS
    assert header(source, find_parts(source)[0])[:2] == ["id", "pd"]


def test_non_data_rows_are_skipped_in_workbook(tmp_path):
    names = ["id", "pd"]
    rows = [["X1", "X2"], names, ["--", "--"], [1, 0.25], [2, -0.5], [3, 0.75]]
    source = Source(path=save(tmp_path, A=rows))
    assert read(source, KINDS) == ROWS
    assert read(save(tmp_path, A=[*rows[:4], names, *rows[4:]]), KINDS) == ROWS
    source = Source(path=save(tmp_path, A=[*rows[:2], *rows[3:]]))
    assert header(source, find_parts(source)[0]) == names


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize(
    ("first", "last", "is_account"),
    [
        ("Total", ["Total", 3, None, "web"], True),
        ("Partial", ["Total", 3, 0.5, "web"], True),
        ("Partial", ["Total", 3, None, "web"], True),
        ("Partial", ["Total", None, 0.75, None], False),
    ],
)
def test_total_may_be_a_category(tmp_path, as_workbook, first, last, is_account):
    rows = [["cover", "id", "pd", "channel"], [first, 1, 0.25, "web"], ["Basic", 2, 0.5, "web"]]
    text = "".join(",".join(str(cell or "") for cell in row) + "\n" for row in [*rows, last])
    source = save(tmp_path, A=[*rows, last]) if as_workbook else write(tmp_path, text)
    assert len(read(source, KINDS)["id"]) == 2 + is_account


def test_cell_beyond_the_header_is_never_dropped(tmp_path):
    text = (
        format_rows_with_notes({})
        .replace("plain\n", "plain,\n")
        .replace("\n500,0.5,plain,", "\n500,0,5,x")
    )
    with pytest.raises(DataError, match="4 cells on line 501, under a header of 3"):
        read(write(tmp_path, text), KINDS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("31337,0.25,a\n" + BODY, "has no header"),
        ("A remark\n" * 40 + HEADER + BODY, "no header in its first 40 rows"),
        ("A remark,,\n" * 40 + HEADER + BODY, "It seems to be on row 41"),
        ("PK\x03\x04\0", "a workbook or an archive"),
        ("<!DOCTYPE html>\n<p>Log in, 31337</p>", "HTML or XML"),
        ("id     pd\n31337  0.25\n", "fixed widths"),
    ],
)
def test_file_that_is_no_table_is_rejected_with_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause) as error:
        read(write(tmp_path, text), KINDS)
    assert "31337" not in str(error.value)


def test_workbook_header_beyond_search_limit_is_reported(tmp_path):
    with pytest.raises(DataError, match="on row 45"):
        read(save(tmp_path, A=[*[["A remark"]] * 44, ["id", "pd"], [1, 0.25]]), KINDS)


def test_misnamed_format_is_reported(tmp_path):
    (tmp_path / "a.rds").write_bytes(b"\x1f\x8b\x08\x00")
    with pytest.raises(DataError, match=r"a \.rds file"):
        read(tmp_path / "a.rds", KINDS)


def test_ambiguous_thousands_points_are_rejected(tmp_path):
    source, kinds = write(tmp_path, "id;cash\n1;750\n2;1.250\n"), {"id": "id", "cash": "number"}
    with pytest.raises(DataError, match="set 'decimal'"):
        read(source, kinds)
    assert read(source.model_copy(update={"decimal": ","}), kinds)["cash"] == [750, 1250]
    assert read(write(tmp_path, "id;cash;pd\n2;1.250;0.5\n"), kinds)["cash"] == [1.25]
    assert read(write(tmp_path, "id,cash\n2,1.250\n"), kinds)["cash"] == [1.25]
