"""The text of a file that is no plain text, read as LightRAG reads it."""

from collections.abc import Callable, Iterator
from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

from ....store.page_text import page_text
from ....traffic.content.main_text import NoText
from ....traffic.messages import Response

HTML_TYPES = (".htm", ".html")
_MOST_XML_BYTES = 200_000_000


def text_of(suffix: str, content: bytes) -> str:
    """Return a file's text, or raise `NoText`."""
    if suffix in HTML_TYPES:
        return page_text(Response(200, (("content-type", "text/html; charset=utf-8"),), content))
    if suffix == ".pdf":
        return page_text(Response(200, (("content-type", "application/pdf"),), content))
    if suffix not in _OFFICE:
        return content.decode()
    try:
        with ZipFile(BytesIO(content)) as archive:
            size = sum(part.file_size for part in archive.infolist() if ".xml" in part.filename)
        if size > _MOST_XML_BYTES:
            raise ValueError(f"it unpacks to over {_MOST_XML_BYTES // 10**6} MB")
        return "\n".join(_OFFICE[suffix](BytesIO(content)))
    except Exception as error:  # A parser may raise anything at a damaged file.
        raise NoText(f"its text could not be read ({error})") from None


def _docx_lines(file: BytesIO) -> Iterator[str]:
    from docx import Document
    from docx.table import Table

    for block in Document(file).iter_inner_content():
        if isinstance(block, Table):
            for row in block.rows:
                yield "\t".join(cell.text.replace("\n", "<br>") for cell in row.cells)
        else:
            yield block.text


def _pptx_lines(file: BytesIO) -> Iterator[str]:
    from pptx import Presentation

    for slide in Presentation(file).slides:
        yield from (shape.text for shape in slide.shapes if hasattr(shape, "text"))


def _xlsx_lines(file: BytesIO) -> Iterator[str]:
    from openpyxl import load_workbook

    with closing(load_workbook(file, read_only=True, data_only=True)) as workbook:
        for sheet in workbook:
            sheet.reset_dimensions()  # A format on whole columns would claim a million rows.
            yield f"Sheet: {sheet.title}"
            for row in sheet.iter_rows(values_only=True):
                cells = ("" if cell is None else str(cell) for cell in row)
                yield "\t".join(cells).replace("\n", "\\n")


_OFFICE: dict[str, Callable[[BytesIO], Iterator[str]]] = {
    ".docx": _docx_lines,
    ".pptx": _pptx_lines,
    ".xlsx": _xlsx_lines,
}
READABLE_TYPES = frozenset({".pdf", *_OFFICE})
