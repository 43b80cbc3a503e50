"""What makes a start quick takes no trust away."""

import os
import ssl
import subprocess
import sys
from pathlib import Path

import certifi
import httpx
import pytest
import trustme

from ragsnap.proxy.intercept.lazy_roots import loaded_lazily
from ragsnap.proxy.intercept.roots import bundle


def loaded(*files):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in files:
        context.load_verify_locations(file)
    return sorted(context.get_ca_certs(binary_form=True))


def test_a_bundle_has_every_root_once(tmp_path):
    usual, own, joined = Path(certifi.where()), tmp_path / "own.pem", tmp_path / "joined.pem"
    windows_copy = usual.read_bytes().replace(b"\n", b"\r\n")
    own.write_bytes(windows_copy + trustme.CA().cert_pem.bytes().rstrip())
    joined.write_bytes(bundle([own, usual]))
    assert loaded(joined) == loaded(own, usual)
    assert joined.read_bytes().count(b"-----BEGIN") == len(loaded(usual)) + 1


@pytest.mark.parametrize("named", [None, certifi.where()], ids=["unset", "set"])
def test_importing_aiohttp_without_roots_leaves_the_environment_as_it_was(named):
    program = (
        "import os; from ragsnap.proxy.intercept.roots import import_aiohttp_without_roots\n"
        "import_aiohttp_without_roots(); print(os.environ.get('SSL_CERT_FILE'))"
    )
    variables = {
        name: value for name, value in {**os.environ, "SSL_CERT_FILE": named}.items() if value
    }
    said = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert said.strip() == str(named)


def lazy_context(*files):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in files:
        with loaded_lazily(file):
            context.load_verify_locations(str(file))
    assert ssl.SSLContext.cert_store_stats(context)["x509"] == 0
    return context


async def test_roots_that_load_late_are_the_same_even_after_their_session(standin, tls):
    url, private, other = standin(tls=tls).url, Path("private.pem"), Path("other.pem")
    trustme.CA().cert_pem.write_to_path(other)
    expected = loaded(private, other)
    listing, blocking, awaiting = (lazy_context(private, other) for _ in range(3))
    distrusting = lazy_context(other)
    private.unlink()
    other.unlink()

    assert sorted(listing.get_ca_certs(binary_form=True)) == expected
    assert httpx.get(url, verify=blocking, trust_env=False).status_code == 200
    async with httpx.AsyncClient(verify=awaiting, trust_env=False) as client:
        assert (await client.get(url)).status_code == 200
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        httpx.get(url, verify=distrusting, trust_env=False)


def test_any_other_file_loads_at_once(tmp_path):
    usual = ssl.SSLContext.load_verify_locations
    with loaded_lazily(tmp_path / "trusted.pem"), pytest.raises(FileNotFoundError):
        ssl.create_default_context(cafile=str(tmp_path / "missing.pem"))
    assert ssl.SSLContext.load_verify_locations is usual
