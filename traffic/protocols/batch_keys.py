"""Keys the items of a batch."""

from dataclasses import replace
from hashlib import sha256
from itertools import zip_longest
from json.encoder import encode_basestring_ascii
from threading import Lock

from cachetools import LRUCache, cached

from .. import exact_json, limits
from ..credentials.requests import text_of
from ..credentials.suspects import detector
from ..key import KeyedRequest, Matcher
from ..messages import Request
from ..rules import BatchShape
from .batch import Batch

_GAP = "ragsnap: an item goes here"
_KEPT_BYTES = 16 * limits.MIB


def _size(items: list[KeyedRequest]) -> int:
    """An item is held by itself and in its batch, and Python spends some bytes beside it."""
    return sum(2 * len(item.request.body) + 1000 for item in items)


@cached(LRUCache(_KEPT_BYTES, _size), key=lambda matcher, whole, *_: (matcher, whole), lock=Lock())
def keyed_items(
    matcher: Matcher, whole: KeyedRequest, batch: Batch, shape: BatchShape
) -> list[KeyedRequest]:
    """Return each item of `whole` as the request for it alone."""
    keyed = _by_template(matcher, whole, batch) or [
        replace(matcher.identify(batch.with_items([item])), secrets=whole.secrets, sent=None)
        for item in batch.items
    ]
    if as_sent := whole.sent and Batch.of(whole.sent, shape):
        sent = [as_sent.with_items([each]) for each in as_sent.items]
        return [replace(each, sent=one) for each, one in zip_longest(keyed, sent)]
    return keyed


def _by_template(matcher: Matcher, whole: KeyedRequest, batch: Batch) -> list[KeyedRequest] | None:
    """Texts share all that is around them, so that is parsed and made canonical only once.

    Return None if a rule or a credential may tell one text from another.
    """
    rules = matcher.rules
    has_filter = any("?" in path for path in (*rules.ignore.paths, *rules.credentials.paths))
    if has_filter or rules.ignore.text or not all(isinstance(each, str) for each in batch.items):
        return None
    template = batch.with_items([_GAP])
    alone = matcher.identify(template)
    if alone.request != template:
        return None
    view, gap = matcher.view(alone.request), exact_json.dumps(_GAP).encode()
    body, canonical = template.body.split(gap), exact_json.dumps(view).encode().split(gap)
    if "json" not in view or len(body) != 2 or len(canonical) != 2:
        return None

    texts = [encode_basestring_ascii(each).encode() for each in batch.items]
    bodies = [text.join(body) for text in texts]
    # An item is spelt anew, which may bring out a credential that an escape hid in the batch.
    spelt = text_of(replace(template, body=b"\n".join(bodies)))
    if alone.secrets.spelt_in(spelt) or detector(rules.credentials.query).may_find(spelt):
        return None
    head = template.upstream, template.method, template.target, template.headers
    return [
        KeyedRequest(sha256(text.join(canonical)).digest(), Request(*head, each), whole.secrets)
        for text, each in zip(texts, bodies, strict=True)
    ]
