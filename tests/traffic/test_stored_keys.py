"""Snapshots hold these keys and bodies, so they may never change. The hashes are from 0.1.0."""

from hashlib import sha256

import pytest

from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Request
from ragsnap.traffic.upstream import Upstream, completed

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
SECRET = "sk-planted-0123456789"
NAMED = "Content-Disposition: form-data; name="
FIELD = f'{NAMED}"q"\r\n\r\nGröße'
TEXT = "Content-Type: text/plain"


def post(body, kind, target="/"):
    data = body.encode("utf-8", "surrogateescape")
    return Request("api", "POST", target, (("content-type", kind),), data)


def upload(*parts, boundary="b", before="", after=""):
    body = "".join(f"--{boundary}\r\n{part}\r\n" for part in parts)
    kind = f"multipart/form-data; boundary={boundary}"
    return post(f"{before}{body}--{boundary}--\r\n{after}", kind)


def file(parameters):
    return f'{NAMED}"file"; {parameters}\r\n{TEXT}\r\n\r\na\r\nb'


REQUESTS = {
    "requests and httpx": upload(FIELD, file('filename="отчёт %221%22.txt"')),
    "aiohttp": upload(
        f"{TEXT}; charset=utf-8\r\n{FIELD}",
        f'{TEXT}\r\n{NAMED}"file"; filename="%D0%BE%D1%82%20%221%22.txt"\r\n\r\na\r\nb',
    ),
    "curl": upload(FIELD, file('filename="отчёт.txt"'), boundary="-" * 24 + "e82ce6dc717c8407"),
    "RFC 2231 file name": upload(file("filename*=utf-8''%D0%BE%D1%82.txt")),
    "Latin-1 file name": upload(file('filename="T\udcfcr.txt"')),
    "escaped quote": upload(file(r'filename="a\"b.txt"')),
    "no name": upload("Content-Disposition: form-data\r\n\r\nx"),
    "no disposition": upload(f"{TEXT}\r\n\r\nx"),
    "preamble and epilogue": upload(FIELD, before="hello\r\n", after="bye"),
    "extra part headers": upload(f"X-Part:one\r\nCONTENT-LENGTH: 7\r\n{FIELD}"),
    "credential part": upload(f'{NAMED}"api_key"\r\n\r\n{SECRET}', f"x-part:  one\r\n{FIELD}"),
    "credential in a part": upload(f'{NAMED}"meta"\r\n\r\n{{"api_key": "{SECRET}"}}', FIELD),
    "no closing boundary": post(f"--b\r\n{FIELD}", "multipart/form-data; boundary=b"),
    "JSON": post('{"q": "Größe", "n": 1.50, "big": 123456789012345678901234, "a": [{}]}', JSON),
    "JSON with a credential": post(f'{{"q": "отчёт", "api_key": "{SECRET}"}}', JSON),
    "JSON called a form": post('{"q": 1}', FORM),
    "NDJSON": post(f'{{"api_key": "{SECRET}"}}\n{{"a": 1}}\n', "application/x-ndjson"),
    "form": post(f"q=Gr%C3%B6%C3%9Fe+x&q=%FC&flag&password={SECRET}", FORM),
    "query": post("", JSON, f"/a%2fb?z=1&q=%D0%BE+x&flag&e=&API_KEY={SECRET}"),
}

# The starts of the key and of the stored body's SHA-256.
PINNED = {
    "requests and httpx": ("b5b8bb157e1a82bf197cbf58", "1cb88926876f3926f7b4c335"),
    "aiohttp": ("1fcd6dc32ffd5faafd42baae", "4cab2c05424eea053f54c519"),
    "curl": ("fea47762e34d08de2eab0f00", "06a716640cbd84d3132548ff"),
    "RFC 2231 file name": ("cb63f65862b58960ee96d8c3", "a8c585e536259a2ced1f6fba"),
    "Latin-1 file name": ("579eb43882c5f5ed7bf7c66a", "03621c40ec8ef88e7d8dbd75"),
    "escaped quote": ("be0fbf889a52034671c4ce3a", "d40a4bf835f14434d93a3e38"),
    "no name": ("85c07b91e95b086f3949515a", "432c5b38fface9ab31a9b8f2"),
    "no disposition": ("f7b200796107b1e2ba6a4ec1", "a39542eb0ad2a413ee970aaf"),
    "preamble and epilogue": ("e6413c52f95cb680a1f9d9ab", "e749d7dcfa11e11a56184080"),
    "extra part headers": ("f19bc9a414041d6a4b228d41", "0c8dbbab0e215d56c6c9abb4"),
    "credential part": ("f19bc9a414041d6a4b228d41", "ff0818242d0483e51a9e91ed"),
    "credential in a part": ("b7359904b4c19bd280937c4c", "e106a085e85bc44d549ed9e4"),
    "no closing boundary": ("0c66fe9bb1004d5bfc68c4bb", "84b5cb3483e594be4a07bc80"),
    "JSON": ("9deebfaa66cb5710c6176f9a", "84840d7134237a0f29f2afaa"),
    "JSON with a credential": ("32b4c86ceb3b635936e75f64", "5b73d5f1197612cfe132fac2"),
    "JSON called a form": ("0dcc1eb7d1548fcf37e82df9", "7a160a56eccfdb867c16771d"),
    "NDJSON": ("b2cfd320c0c0c9e03eaa749d", "0ff54fd780f49ab0cbcb9dbb"),
    "form": ("2692aa4cf67fb0c1e0d44c12", "c050caef91123bd6248d1d96"),
    "query": ("4d91e8ad2cf50de30a6d3bef", "e3b0c44298fc1c149afbf4c8"),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_keeps_its_key_and_its_stored_body(name):
    keyed = Matcher(completed("api", Upstream()).matching()).identify(REQUESTS[name])
    assert (keyed.key.hex()[:24], sha256(keyed.request.body).hexdigest()[:24]) == PINNED[name]
