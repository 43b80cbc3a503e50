"""A throwaway certificate authority, whose key never leaves memory."""

import secrets
import ssl
from base64 import b64encode
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address, ip_network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .roots import bundle, named_roots, usual_roots

_LIFETIME = timedelta(days=90)
_KEPT_CONTEXTS = 256
_PEM = serialization.Encoding.PEM


def _names(hosts: Collection[str]) -> tuple[list[x509.GeneralName], x509.NameConstraints]:
    domains: list[x509.GeneralName] = []
    addresses = []
    for host in sorted(hosts):
        try:
            addresses.append(ip_address(host))
        except ValueError:
            domains.append(x509.DNSName(host))
    # A kind of name that the constraints do not mention is unconstrained, so both kinds appear.
    permitted = [
        *(domains or [x509.DNSName("invalid")]),
        *(x509.IPAddress(ip_network(a)) for a in addresses),
    ]
    excluded = (
        None
        if addresses
        else [x509.IPAddress(ip_network(every)) for every in ("0.0.0.0/0", "::/0")]
    )
    return [*domains, *map(x509.IPAddress, addresses)], x509.NameConstraints(permitted, excluded)


def _certificate(
    title: str,
    key: ec.EllipticCurvePrivateKey,
    issuer: str,
    signer: ec.EllipticCurvePrivateKey,
    extensions: Iterable[tuple[x509.ExtensionType, bool]],
) -> bytes:
    def name(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name(issuer),
        name(title),
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(hours=1),
        now + _LIFETIME,
    )
    identifiers = (
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    )
    for extension, critical in (*extensions, *identifiers):
        builder = builder.add_extension(extension, critical)
    return builder.sign(signer, hashes.SHA256()).public_bytes(_PEM)


class Authority:
    """Signs for these hosts alone or, with None, for any."""

    def __init__(self, hosts: Collection[str] | None, folder: Path) -> None:
        self._hosts, self._folder = hosts, folder
        self._title = f"ragsnap throwaway authority {secrets.token_hex(4)}"
        self._signer = ec.generate_private_key(ec.SECP256R1())
        self._key = ec.generate_private_key(ec.SECP256R1())  # of every server certificate
        signs = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
        limits: list[tuple[x509.ExtensionType, bool]] = [
            (x509.BasicConstraints(True, 0), True),
            (signs, True),
        ]
        if hosts is not None:
            limits.append((_names(hosts)[1], True))
        self.root = _certificate(self._title, self._signer, self._title, self._signer, limits)
        self.context = lru_cache(_KEPT_CONTEXTS)(self._context)

    def signs_for(self, host: str) -> bool:
        return self._hosts is None or host in self._hosts

    def _context(self, host: str) -> ssl.SSLContext:
        """Make what it takes to serve this host."""
        serves = [
            (x509.SubjectAlternativeName(_names([host.rstrip(".")])[0]), False),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
        ]
        leaf = _certificate("ragsnap proxy", self._key, self._title, self._signer, serves)

        # The ssl module loads keys only from files, so the server's is on disk for a moment,
        # encrypted. The authority's never is.
        password, chain = secrets.token_bytes(32), self._folder / "server.pem"
        encryption = serialization.BestAvailableEncryption(password)
        key = self._key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption)
        chain.write_bytes(leaf + key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        context.load_cert_chain(chain, password=password)
        chain.unlink()
        return context

    def add_to_trust_file(self, ca_file: Path | None) -> Path:
        """Return the file of roots for the child process: the usual ones, and ragsnap's."""
        path = self._folder / "trusted.pem"
        # Tunnelled hosts show their own certificates, so the child must trust what it did before.
        files = [] if path.exists() else usual_roots(filter(None, [*named_roots(), ca_file]))
        public = self._key.public_key().public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        # Chromium takes no file of roots, but the hash of a key. browser.cjs reads this comment.
        comment = b"\n# ragsnap server key: %s\n" % b64encode(sha256(public).digest())
        with path.open("ab") as file:
            file.write(bundle(files) + comment + self.root)
        return path
