from datetime import date
from pathlib import Path

import pytest
from openpyxl import Workbook

from ragsnap.evaluator.cases.load import load_cases
from ragsnap.traffic.errors import InputError
from support.pipelines import write

HEADER = ["ID", "Prompt", "Expected documents"]


def workbook(**sheets):
    book = Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def cases_of(book):
    book.save("c.xlsx")
    return load_cases(Path("c.xlsx"))


def test_numbers_below_a_title_are_read_as_they_are_shown(caplog):
    book = workbook(A=[["Fälle"], [], HEADER, [1001.0, "p", 123456789012], [7, "q_x000D_\nr", 2]])
    book["A"].merge_cells("A1:C1")
    book["A"]["A5"].number_format = "000"
    book["A"]["XFD1048576"].number_format = "0"
    assert [(case.id, case.prompt, *case.expected_documents) for case in cases_of(book)] == [
        ("1001", "p", "123456789012"),
        ("007", "q\nr", "2"),
    ]
    assert not caplog.text


@pytest.mark.parametrize(
    ("value", "shown_as", "text"),
    [(date(2024, 5, 1), "d.m.yy", "2024-05-01"), (3.5, "General", "3.5"), (0.07, "0%", "7%")],
)
def test_a_value_whose_spelling_is_lost_gets_a_warning(value, shown_as, text, caplog):
    book = workbook(A=[["id", "prompt", "expected_answer"], [1, "p", value]])
    book["A"]["C2"].number_format = shown_as
    assert cases_of(book)[0].expected_answer == (text,)
    assert "sheet 'A', row 2: C2 is stored as a" in caplog.text


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, "p", "=A2"], "C2 is a formula with no saved result"),
        ([1, "p", "#REF!"], "C2 holds the error"),
        ([12345678901234567, "p", "a"], "A2 is a number so long"),
        ([1, None, "a"], "prompt: this is empty"),
        ([1, "p", '{"a": -1}'], "expected_documents: 'a' has the grade '-1'"),
    ],
)
def test_a_mistake_names_the_sheet_and_the_row(row, message):
    with pytest.raises(InputError, match=f"c.xlsx, sheet 'Вопросы', row 2: {message}"):
        cases_of(workbook(Вопросы=[HEADER, row]))


def test_each_sheet_is_read_or_named(caplog):
    book = workbook(
        A=[[*HEADER, "sum"], [1, "p", "a", "=1+1"]],
        Info=[["Stand: Mai"]],
        Alt=[HEADER, [2, "p", "a"]],
        B=[HEADER, [3, "p", "a"]],
    )
    book["Alt"].sheet_state = "hidden"
    assert [case.id for case in cases_of(book)] == ["1", "3"]
    assert "sheet 'Alt': left out, because it is hidden" in caplog.text
    assert "sheet 'Info': left out" in caplog.text
    assert "from sheet 'A', row 1 and sheet 'B', row 1" in caplog.text


def test_merged_cells_hold_for_all_that_they_span():
    rows = [[*HEADER, None, "tags"], [1, "p", "a", "b", "hr"], [None, None, "c"], [2, "q", "d"]]
    book = workbook(A=rows)
    for cells in ("C1:D1", "A2:A3", "B2:B3", "E2:E4"):
        book["A"].merge_cells(cells)
    assert [(case.id, case.expected_documents, case.tags) for case in cases_of(book)] == [
        ("1", ("a", "b", "c"), ("hr",)),
        ("2", ("d",), ("hr",)),
    ]


def test_a_merge_of_the_whole_sheet_is_refused_before_it_is_built():
    book = workbook(A=[HEADER])
    book["A"].merged_cells.add("A2:XFD1048576")
    with pytest.raises(InputError, match="Unmerge"):
        cases_of(book)


@pytest.mark.parametrize("name", ["c.xlsx", "c.xls", "c.ods"])
def test_a_file_that_is_no_workbook_says_how_to_save_it(name):
    with pytest.raises(InputError, match=r"Save it (again )?as \.xlsx"):
        load_cases(Path(write(name, "id,prompt")))


def test_a_folder_reads_workbooks_of_cases_unless_they_were_saved_as_text(caplog):
    write("all/a.csv", "id,prompt,expected_documents\n1,p,a")
    workbook(A=[HEADER, [1, "p", "a"]]).save("all/a.xlsx")
    workbook(A=[HEADER, [2, "p", "a"]]).save("all/b.xlsx")
    workbook(A=[["Preis"]]).save("all/prices.xlsx")
    assert [case.id for case in load_cases(Path("all"))] == ["1", "2"]
    assert "left out prices.xlsx" in caplog.text and "a.csv is read in its place" in caplog.text
