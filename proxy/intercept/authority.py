"""A throwaway certificate authority for a few names. Its key signs once and is then dropped."""

import os
import secrets
import ssl
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_LIFETIME = timedelta(days=90)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True, slots=True)
class Authority:
    context: ssl.SSLContext  # for serving the names
    trust_file: Path  # the usual roots and this authority, for the child process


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


def _usual_roots(extra: Path | None) -> bytes:
    """Tunnelled hosts show their own certificates, so the child must trust what it did before."""
    named = [
        os.environ.get(name) for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    ]
    system = ssl.get_default_verify_paths().cafile
    files = [
        *([name for name in named if name] or [certifi.where(), system]),
        os.environ.get("NODE_EXTRA_CA_CERTS"),
        extra,
    ]
    return b"\n".join(
        path.read_bytes()
        for file in dict.fromkeys(files)
        if file and (path := Path(file)).is_file()
    )


def create_authority(hosts: Collection[str], folder: Path, ca_file: Path | None) -> Authority:
    names, constraints = _names(hosts)
    title = f"ragsnap throwaway authority {secrets.token_hex(4)}"
    signer, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    limits = [
        (x509.BasicConstraints(True, 0), True),
        (constraints, True),
        (signs_certificates, True),
    ]
    root = _certificate(title, signer, title, signer, limits)
    serves = [
        (x509.SubjectAlternativeName(names), False),
        (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
    ]
    leaf = _certificate("ragsnap proxy", key, title, signer, serves)

    # The ssl module loads keys only from files, so this one is on disk for a moment, encrypted.
    password, chain = secrets.token_bytes(32), folder / "server.pem"
    encryption = serialization.BestAvailableEncryption(password)
    chain.write_bytes(leaf + key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, encryption))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    context.load_cert_chain(chain, password=password)
    chain.unlink()

    trust_file = folder / "trusted.pem"
    trust_file.write_bytes(_usual_roots(ca_file) + b"\n" + root)
    return Authority(context, trust_file)
