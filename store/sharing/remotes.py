"""Moves snapshot files to and from S3-compatible stores, and fetches them over HTTPS."""

import logging
import re
import string
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from ...traffic.errors import CheckFailed, InputError, RagsnapError
from ...traffic.progress import Progress
from ..files import cache_folder, publish, scratch_beside
from ..reference import Reference
from ..schema import SUFFIX
from ..snapshot import Snapshot
from ..verify import verify

_log = logging.getLogger("ragsnap")
_ID_IN_NAME = re.compile(rf"-([0-9a-f]{{12}}){re.escape(SUFFIX)}$")
_BLOCK = 1 << 20


def shown(url: str) -> str:
    """Without a password or a signature."""
    return re.sub(r"//[^/]*@", "//", url.partition("?")[0])


def file_name(url: str) -> str:
    return (
        re.sub(r"[^\w.+-]", "_", unquote(urlsplit(url).path.rpartition("/")[2])).lstrip(".")[-100:]
        or "snapshot"
    )


def id_in_name(name: str) -> str:
    match = _ID_IN_NAME.search(name)
    return match[1] if match else ""


def _store(url: str) -> Any:
    if not url.startswith("s3://"):
        raise InputError(
            f"{shown(url)}: ragsnap writes to s3:// and folders, and reads https:// too."
        )
    try:
        import fsspec

        return fsspec.filesystem("s3", skip_instance_cache=True)
    except ImportError:
        raise InputError(
            "s3:// needs the extra `s3`. In ragsnap's checkout, run: pip install '.[s3]'"
        ) from None


@contextmanager
def _transferring(url: str) -> Iterator[None]:
    try:
        yield
    except RagsnapError:
        raise
    except Exception as error:  # botocore, urllib and http.client have no common base
        if isinstance(error, FileNotFoundError) or getattr(error, "code", None) == 404:
            raise InputError(f"{shown(url)} does not exist. Check the address.") from None
        cause = re.sub(r"\?[^\s'\"]*", "", str(error)) or type(error).__name__
        mend = (
            "Check AWS_ENDPOINT_URL and your AWS credentials."
            if url.startswith("s3://")
            else "Check the address, or try again."
        )
        raise CheckFailed(
            f"The transfer of {shown(url)} failed, and left nothing behind: {cause}. {mend}"
        ) from None


def _opened(url: str) -> tuple[BinaryIO, int]:
    """And its size, or 0 if that is unknown."""
    if url.startswith(("https://", "http://")):
        from urllib.request import Request, urlopen

        parts = urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        rest = quote(parts._replace(scheme="", netloc="").geturl(), safe=string.punctuation)
        request = Request(f"{parts.scheme}://{host}{rest}")
        if login:
            request.add_unredirected_header(
                "Authorization", f"Basic {b64encode(unquote(login).encode()).decode()}"
            )
        reply = urlopen(request, timeout=60)
        return reply, int(reply.headers.get("Content-Length") or 0)
    store = _store(url)
    if store.isdir(url):
        names = ", ".join(sorted(path.rpartition("/")[2] for path in store.ls(url))[:20])
        raise InputError(f"{url} is a folder. Name a file in it: {names}")
    file = store.open(url, "rb", block_size=8 * _BLOCK)
    return file, int(file.size)


def download(url: str, scratch: Path, progress: Progress) -> None:
    with _transferring(url):
        source, size = _opened(url)
        with source, scratch.open("wb") as target:
            while block := source.read(_BLOCK):
                target.write(block)
                progress("Fetching", target.tell(), size or target.tell())
            if target.tell() < size:
                raise OSError(f"it ended after {target.tell():,} of {size:,} bytes")


def upload(file: Path, url: str, progress: Progress) -> tuple[str, bool]:
    """Returns the object's URL, and whether it is new. S3 shows an object only once all of it has arrived."""
    store = _store(url)
    target = url if url.endswith(file.suffix) else f"{url.rstrip('/')}/{file.name}"
    with _transferring(target):
        if store.exists(target):
            if not target.endswith(f"/{file.name}"):
                raise InputError(
                    f"{target} already exists. Give a prefix, so that the object is named by its id."
                )
            return target, False
        from fsspec.callbacks import Callback

        total = file.stat().st_size
        callback = Callback(hooks={"show": lambda _, done: progress("Sending", done, total)})
        store.put_file(str(file), target, callback=callback, chunksize=16 * _BLOCK)
    return target, True


@contextmanager
def speaking_of(source: str, scratch: Path) -> Iterator[None]:
    """Errors name what the user named, and not the scratch copy."""
    try:
        yield
    except RagsnapError as error:
        raise type(error)(str(error).replace(str(scratch), source)) from None


def cached(reference: Reference, progress: Progress) -> Path:
    """A checked local copy, fetched once."""
    url, name = reference.where, file_name(reference.where)
    pin = reference.pin or id_in_name(name)
    path = cache_folder() / sha256(f"{url} {pin}".encode()).hexdigest()[:16] / name
    if not path.exists():
        with scratch_beside(path) as scratch:
            download(url, scratch, progress)
            with speaking_of(shown(url), scratch), Snapshot(scratch) as snapshot:
                verify(snapshot)
                Reference(shown(url), pin).check(snapshot.id())
            publish(scratch, path, replace=True)
    elif not pin:
        fetched = time.strftime("%Y-%m-%d", time.localtime(path.stat().st_mtime))
        _log.warning(
            "Using the copy of %s from %s. Pin it as URL@id to be sure of what you get.",
            shown(url),
            fetched,
        )
    return path
