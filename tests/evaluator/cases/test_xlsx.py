from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from ragsnap.evaluator.cases import xlsx
from ragsnap.evaluator.cases.rows import read_tables
from ragsnap.traffic.errors import InputError


def read(folder, rows="", after=""):
    book = Workbook()
    book.active.append(["prompt", "answer"])
    book.active.append(["Größe?", "да"])
    book.save(folder / "plain.xlsx")
    with ZipFile(folder / "plain.xlsx") as old, ZipFile(folder / "a.xlsx", "w") as new:
        for name in old.namelist():
            end = f"{rows}</sheetData>{after}".encode()
            new.writestr(name, old.read(name).replace(b"</sheetData>", end))
    return read_tables(folder / "a.xlsx", {"prompt", "answer"}.__contains__)


def test_a_link_over_whole_columns_adds_no_cell(tmp_path):
    link = '<hyperlinks><hyperlink ref="D1:Z1048576" location="A1"/></hyperlinks>'
    [table] = read(tmp_path, after=link)
    assert [row.cells for row in table.rows] == [["Größe?", "да"]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("".join(f'<row><c r="XFD{n}"><v>1</v></c></row>' for n in range(3, 99)), "to the right"),
        ("<row><c/></row>" * 9000, "too many cells"),
    ],
    ids=["far", "many"],
)
def test_a_refusal_names_the_cause_and_the_mend(tmp_path, monkeypatch, rows, cause):
    monkeypatch.setattr(xlsx, "_MOST_COST", 2_000_000)
    with pytest.raises(InputError, match=f"{cause}.*save it as CSV"):
        read(tmp_path, rows)
