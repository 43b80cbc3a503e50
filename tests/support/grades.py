"""A person's grade in a judgements sheet."""

from dataclasses import replace

from ragsnap.evaluator.judgements.sheet import Sheet, SheetRow
from ragsnap.store.lock import editing


def set_grade(path, case, document, grade):
    with editing(path):
        sheet = Sheet.open(path)
        new = SheetRow(case, document)
        row = next((each for each in sheet.entries() if each.key == new.key), new)
        sheet.grade([replace(row, grade="" if grade is None else str(grade))])
        sheet.save()
