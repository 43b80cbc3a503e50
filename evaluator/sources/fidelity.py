"""`ragsnap snapshot fidelity`: how well each recorded search is answered when it is left out."""

from contextlib import closing
from statistics import fmean

from ...proxy.approximate.answers import Approximator
from ...proxy.config import Config
from ...store.snapshot import Snapshot
from ...traffic.content.search import search_results
from ...traffic.errors import InputError
from ...traffic.messages import Response
from ...traffic.progress import Progress
from ...traffic.rules import SearchShape
from ...traffic.urls import identity
from ..reports.base import Record
from .rankings import overlap, rank_biased_overlap

CAVEAT = (
    "The first row overestimates what a new query gets: here the pages that the engine returned "
    "are all in the snapshot, and a new query's may not be. The second keeps only pages that other "
    "searches listed too, and is still too high for a new topic if your queries share theirs. Both "
    "measure agreement with the engine, and neither the error of a difference between two "
    "pipelines."
)


class Agreement(Record):
    overlap: float
    rbo: float
    same_first: float


class Fidelity(Agreement):
    """The top-level figures are measured with the search's own pages still in the snapshot."""

    searches: int
    unanswerable: int  # they have a parameter that cannot be honoured, or no results to agree with
    without_its_pages: Agreement
    caveat: str = CAVEAT


def _agreement(pairs: list[tuple[list[str], list[str]]]) -> Agreement:
    return Agreement(
        overlap=fmean(overlap(real, ours) for real, ours in pairs),
        rbo=fmean(rank_biased_overlap(real, ours) for real, ours in pairs),
        same_first=fmean(real[:1] == ours[:1] for real, ours in pairs),
    )


def _urls(shape: SearchShape, answer: Response) -> list[str]:
    return list(dict.fromkeys(identity(page.url) for page in search_results(shape, answer) or ()))


def fidelity(snapshot: Snapshot, config: Config, progress: Progress) -> Fidelity:
    kept, removed = [], []
    with snapshot.steady(), closing(Approximator(snapshot, config)) as approximator:
        keys = approximator.searches()
        for done, key in enumerate(keys):
            progress("Leaving each search out", done, len(keys))
            exchange = snapshot.last(key)
            request = exchange.request
            rules = approximator.known[request.upstream].rules
            shape = rules.route(request.method, request.path).search
            with_pages = approximator.answer(request, without=key, nor_its_pages=False)
            without = approximator.answer(request, without=key, nor_its_pages=True)
            if shape and with_pages and without and (real := _urls(shape, exchange.answer)):
                kept.append((real, _urls(shape, with_pages.answer)[: len(real)]))
                removed.append((real, _urls(shape, without.answer)[: len(real)]))
    if not kept:
        raise InputError(
            f"{snapshot.name} holds no search that can be approximated. "
            "`ragsnap freeze` records some."
        )
    return Fidelity(
        **dict(_agreement(kept)),
        searches=len(kept),
        unanswerable=len(keys) - len(kept),
        without_its_pages=_agreement(removed),
    )
