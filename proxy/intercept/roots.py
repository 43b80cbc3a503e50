"""The authorities that a pipeline would trust without ragsnap."""

import logging
import os
import re
import ssl
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from ...traffic.errors import InputError

_log = logging.getLogger("ragsnap")
_PEM_BLOCK = re.compile(rb"-----BEGIN [A-Z0-9 ]+-----[^-]*-----END [A-Z0-9 ]+-----")

# No two HTTP libraries agree on where to look for an authority.
TRUST_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "HTTPLIB2_CA_CERTS",
    "AWS_CA_BUNDLE",
)


def named_roots() -> list[Path]:
    """List the files that the environment names. Call it before a session sets those variables."""
    places = [Path(name).absolute() for name in map(os.environ.get, TRUST_VARIABLES) if name]
    return [
        file
        for place in places
        for file in (sorted(place.glob("*.[0-9]")) if place.is_dir() else [place])
    ]


def usual_roots(named: Iterable[Path]) -> list[Path]:
    """Add certifi's and the system's. One pipeline may have clients that use each."""
    import certifi

    system = Path(ssl.get_default_verify_paths().openssl_cafile)
    files = dict.fromkeys([*named, Path(certifi.where()), system])
    return [file for file in files if file.is_file()]


def bundle(files: Iterable[Path]) -> bytes:
    """Join files of roots, with each certificate once: every new client parses them all."""
    return _without_repeats(b"\n".join(file.read_bytes() for file in files))


@lru_cache(maxsize=1)
def _without_repeats(pem: bytes) -> bytes:
    seen = set()

    def once(block: re.Match[bytes]) -> bytes:
        content = b"".join(block[0].split())
        is_new = content not in seen
        seen.add(content)
        return block[0] if is_new else b""

    return _PEM_BLOCK.sub(once, pem)


def import_aiohttp_without_roots() -> None:
    """Spare a process that is only a proxy the roots that aiohttp loads, twice, on its import.

    The proxy's own requests have those of `trusting`.
    """
    before = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        if before is not None:
            os.environ["SSL_CERT_FILE"] = before


def check_ca_file(ca_file: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_file)
    except OSError as error:
        raise InputError(f"Cannot use the `ca_file` {ca_file}: {_cause(error)}.") from None


def trusting(named: Iterable[Path]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as curl does, and Python from 3.13
    context.load_default_certs()
    for file in usual_roots(named):
        try:
            context.load_verify_locations(file)
        except OSError as error:
            _log.warning("The authorities in %s are not trusted: %s.", file, _cause(error))
    return context


def _cause(error: OSError) -> str | None:
    return "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
