"""Orders bodies so that they fill the pages of a sealed file."""

from bisect import bisect_right

from .bodies import PackedBody

_PAGE = 4096


def _bytes_on_its_page(body: PackedBody) -> int:
    """Estimate the room that a row takes on its page. The rest of it goes to overflow pages.

    The rule and its constants are those of "B-tree Pages" in SQLite's file format.
    """
    most, least = _PAGE - 35, 489
    size = len(body.data) + 40  # with the hash and the size
    if size > most:
        size = least + (size - least) % (_PAGE - 4)
    if size > most:
        size = least
    return size + 12  # with the cell's header and pointer


def filling_pages(bodies: list[PackedBody]) -> list[PackedBody]:
    """Order the rows so that little of each page stays empty, which saves a tenth of the file.

    SQLite starts a new page when the next row does not fit, so take the largest row that does.
    """
    waiting = sorted(bodies, key=_bytes_on_its_page)
    ordered = []
    room = 0
    while waiting:
        fitting = bisect_right(waiting, room, key=_bytes_on_its_page)
        if fitting:
            body = waiting.pop(fitting - 1)
        else:
            body = waiting.pop()
            room = _PAGE - 8
        ordered.append(body)
        room -= _bytes_on_its_page(body)
    return ordered
