"""What makes a start quick takes no trust away."""

import os
import ssl
import subprocess
import sys
from pathlib import Path

import certifi
import pytest
import trustme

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
