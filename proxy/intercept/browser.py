"""Tells what a browser does for itself from what the pipeline asked of it."""

import ssl
from collections.abc import Mapping

from ..receipt import Problem
from ..request.handler import UNKNOWN
from ..runs import Run
from .hosts import fits

# Chromium's maker serves no pages here: updates, push messages, the time, forms and checks.
_SERVICES = (
    "clients?.google.com",
    "android.clients.google.com",
    "*mtalk.google.com",
    "*.gvt?.com",
    "update.googleapis.com",
    "clientservices.googleapis.com",
    "content-autofill.googleapis.com",
    "optimizationguide-pa.googleapis.com",
    "safebrowsing*.googleapis.com",
)
# These have pages too, so each request decides.
_MAKERS = ("*.google.com", "*.googleapis.com", "*.gstatic.com")

_DISTRUST = (
    "miss: a browser does not trust ragsnap's certificate. "
    "Launch it with --ignore-certificate-errors."
)
_KEY = b"browser"


def is_chromium(user_agent: str) -> bool:
    return "Chrome/" in user_agent


def is_makers(host: str) -> bool:
    return fits(_MAKERS, host, 0)


def is_background(host: str, headers: Mapping[str, str]) -> bool:
    """Say whether Chromium sends this whatever it is told to load. Names are in lower case."""
    if not is_chromium(headers.get("user-agent", "")):
        return False
    # No page began it, and it is no page that the script went to.
    is_own = headers.get("sec-fetch-site") == "none" and headers.get("sec-fetch-mode") != "navigate"
    return fits(_SERVICES, host, 0) or (is_own and is_makers(host))


def note_handshake(run: Run, place: str, error: OSError | None) -> None:
    """Count a miss only for a browser that refuses our certificate and never takes it.

    One that ignores errors refuses it first, and then tries again. And any browser opens
    connections in case it needs them, and drops them with no alert.
    """
    if error is None:
        run.has_browsed = True
        run.ledger.answered(_KEY)
    elif isinstance(error, ssl.SSLError) and "ALERT" in str(error.reason) and not run.has_browsed:
        run.ledger.failed(_KEY, Problem("miss", "", UNKNOWN, place, _DISTRUST))
