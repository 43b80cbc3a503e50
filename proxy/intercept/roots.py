"""The authorities that a pipeline would trust without ragsnap."""

import logging
import os
import ssl
from collections.abc import Iterable
from pathlib import Path

from ...traffic.errors import InputError

_log = logging.getLogger("ragsnap")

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
