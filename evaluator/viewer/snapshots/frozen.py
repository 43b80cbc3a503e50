"""Links from a search's results to the exchanges in which their pages were read."""

from collections.abc import Sequence

from ....traffic.messages import Exchange
from ...present.step import StepPart
from ..rendering import link
from ..workspace import Workspace


def frozen_links(
    workspace: Workspace, snapshot: str, search: Exchange, parts: Sequence[StepPart]
) -> dict[str, str]:
    """Return a link for the URL of each result whose page the snapshot has."""
    urls = [part.page.url for part in parts if part.rank and part.page]
    if not urls:
        return {}
    with workspace.documents(snapshot) as documents:
        pages = {url: documents.page_exchange(url) for url in urls}
    return {
        url: link("/snapshots/exchange", snapshot=snapshot, key=at.key.hex(), position=at.position)
        for url, at in pages.items()
        if at and at.key != search.key
    }
