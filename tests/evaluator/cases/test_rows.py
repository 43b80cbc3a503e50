from pathlib import Path

from openpyxl import Workbook

from ragsnap.evaluator.cases.rows import read_tables
from support.pipelines import write


def test_a_workbook_and_a_text_file_give_the_same_rows():
    book = Workbook()
    for row in [["Urteile"], ["case", "grade"], ["a\nb", 2.0]]:
        book.active.append(row)
    book.save("t.xlsx")
    write("t.csv", 'Urteile\ncase;grade\n"a\nb";2')
    for name, place in [("t.csv", "t.csv, line 3"), ("t.xlsx", "t.xlsx, sheet 'Sheet', row 3")]:
        (table,) = read_tables(Path(name), {"case", "grade"}.__contains__)
        assert table.header.cells == ["case", "grade"]
        assert [(row.place, row.cells) for row in table.rows] == [(place, ["a\nb", "2"])]
