"""What a file keeps beside a request, so that a reader need not parse requests to find it.

Both values follow from the request and the file's rules alone, and are no part of an id.
"""

import re
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple, Self

from .credentials.requests import text_of
from .credentials.values import DIGEST_START
from .errors import RagsnapError
from .inexact.undated import undated
from .key import KeyedRequest
from .messages import Request, Shortcuts, media_type
from .upstream import LookupKeys, Service, StoredUpstream

# Each value starts with this byte, and one with another is not used. It must rise whenever a body
# is screened for more, or dates are found otherwise.
METHOD = b"\x01"
NO_OUTLINE = METHOD

SMALL_BYTES = 2048  # So small a body is parsed as quickly as it is looked up.
FINGERPRINT_BYTES = 17  # of a stored value, which goes on with its seal

# This belongs to the format, so that neither a config nor a newer preset changes what a file lacks.
_PROMPT_PATH = re.compile(r"(?i)chat|complet|messages|responses|generate|converse|invo|runs")


def _fingerprint(upstream: StoredUpstream, head_key: bytes, head: Request, digest: bytes) -> bytes:
    """Hash all that a key depends on. `head_key` is the key of the request without its body."""
    kind = media_type(head.headers).encode("utf-8", "surrogatepass")
    return METHOD + sha256(upstream.rules_digest + head_key + digest + kind).digest()


def sealed(fingerprint: bytes, key: bytes) -> bytes:
    """Bind a fingerprint to its key, so that a row whose key has changed is not found by it."""
    return fingerprint[:FINGERPRINT_BYTES] + sha256(fingerprint + key).digest()[:15]


def _has_fingerprints(head: Request) -> bool:
    """An upload's boundary counts. A suspect in the target or a header is sought in the body."""
    is_upload = media_type(head.headers).startswith("multipart/")
    return not is_upload and DIGEST_START not in text_of(head)


def is_outlined(request: Request, upstream: StoredUpstream) -> bool:
    clock = upstream.rules.clock
    return bool(_PROMPT_PATH.search(request.path)) if clock is None else clock


def stored_outline(digest: bytes | None) -> bytes:
    return NO_OUTLINE if digest is None else METHOD + digest


def sealed_fingerprint(keyed: KeyedRequest, upstream: StoredUpstream) -> bytes | None:
    """Return None unless screening has left the request's body as it was."""
    request = keyed.request
    if len(request.body) <= SMALL_BYTES or (keyed.sent or request).body != request.body:
        return None
    if not _has_fingerprints(head := replace(request, body=b"")):
        return None
    digest = sha256(request.body).digest()
    return sealed(_fingerprint(upstream, upstream.matcher.key(head), head, digest), keyed.key)


def derive(key: bytes, request: Request, upstream: StoredUpstream) -> Shortcuts:
    """Work the values out for a stored request. Nothing says that it was ever screened."""
    matcher, fingerprint, digest = upstream.matcher, None, None
    try:
        if len(request.body) > SMALL_BYTES:
            keyed = matcher.identify(request)
            if keyed.key == key:
                fingerprint = sealed_fingerprint(keyed, upstream)
        if is_outlined(request, upstream):
            digest = undated(matcher.view(request))
    except RagsnapError:
        return Shortcuts(None, None)
    return Shortcuts(fingerprint, stored_outline(digest))


class Head(NamedTuple):
    """A request without its body, screened and keyed. Most of a pipeline's requests share one."""

    keyed: KeyedRequest
    upstream: StoredUpstream

    @classmethod
    def of(cls, service: Service, bodiless: Request, repeat: int) -> Self | None:
        """Return None if any body that comes with it must be parsed."""
        if service.knows_more:
            return None
        keyed = service.identify(bodiless, repeat).identity
        return cls(keyed, service.stored) if _has_fingerprints(keyed.request) else None

    def fingerprint(self, digest: bytes) -> bytes:
        """`digest` is the SHA-256 of a body."""
        return _fingerprint(self.upstream, self.keyed.key, self.keyed.request, digest)

    def identify(self, body: bytes, key: bytes) -> LookupKeys | None:
        """Return what `Service.identify` would, given the key that has the body's fingerprint.

        Return None if the body has a value that is a secret here, though it was none to its
        recorder.
        """
        head = self.keyed
        if head.secrets.spelt_in(body):
            return None
        request, sent = (
            replace(head.request, body=body),
            head.sent and replace(head.sent, body=body),
        )
        return LookupKeys(KeyedRequest(key, request, head.secrets, sent=sent), (key,))
