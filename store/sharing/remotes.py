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
from ..files import cache_folder, publish, scratch_beside, write_text
from ..reference import Reference
from ..schema import SUFFIX
from ..snapshot import Snapshot
from ..verify import verify

_log = logging.getLogger("ragsnap")
_ID_IN_NAME = re.compile(rf"-([0-9a-f]{{12}}){re.escape(SUFFIX)}$")
_BLOCK = 1 << 20


class _Unchanged(Exception):
    """What the URL holds still has the ETag of our copy."""


def shown(url: str) -> str:
    """Return the URL without a password or a signature, for messages."""
    return re.sub(r"//[^/]*@", "//", url.partition("?")[0])


def file_name(url: str) -> str:
    """Make a safe name for a local file from the last part of the URL's path."""
    try:
        last_part = unquote(urlsplit(url).path.rpartition("/")[2])
    except ValueError:
        raise InputError(f"{shown(url)} is not a valid URL. Check the address.") from None
    safe = re.sub(r"[^\w.+-]", "_", last_part).lstrip(".")
    return safe[-100:] or "snapshot"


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
    except (RagsnapError, _Unchanged):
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


def _open_http(url: str, unless: str) -> tuple[BinaryIO, int, str]:
    """Return the reply's body, its size and its ETag. The server may give neither of those."""
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    # Escapes stay exactly as they were written, since a signature may cover them.
    rest = quote(parts._replace(scheme="", netloc="").geturl(), safe=string.punctuation)
    request = Request(f"{parts.scheme}://{host}{rest}")
    if login:
        encoded = b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {encoded}")
    if unless:  # Last-Modified would miss a change within a second, or back to an older file.
        request.add_header("If-None-Match", unless)
    try:
        reply = urlopen(request, timeout=60)
    except HTTPError as error:
        error.close()
        if unless and error.code == 304:
            raise _Unchanged from None
        raise
    return reply, int(reply.headers.get("Content-Length") or 0), reply.headers.get("ETag", "")


def _open_s3(url: str, unless: str) -> tuple[BinaryIO, int, str]:
    """Return the object, its size and its ETag."""
    store = _store(url)
    if store.isdir(url):
        names = sorted(path.rpartition("/")[2] for path in store.ls(url))
        raise InputError(f"{url} is a folder. Name a file in it: {', '.join(names[:20])}")
    file = store.open(url, "rb", block_size=8 * _BLOCK)
    etag = str(file.details.get("ETag", ""))
    if unless and etag == unless:
        file.close()
        raise _Unchanged
    return file, int(file.size), etag


def _download(url: str, scratch: Path, progress: Progress, *, unless: str = "") -> str:
    """Return the ETag of what was fetched. Raise `_Unchanged` if that would be `unless`."""
    opener = _open_http if url.startswith(("https://", "http://")) else _open_s3
    with _transferring(url):
        source, size, etag = opener(url, unless)
        with source, scratch.open("wb") as target:
            while block := source.read(_BLOCK):
                target.write(block)
                progress("Fetching", target.tell(), size or target.tell())
            if target.tell() < size:
                raise OSError(f"it ended after {target.tell():,} of {size:,} bytes")
    return etag


def upload(file: Path, url: str, progress: Progress) -> tuple[str, bool]:
    """Send a file. Return the object's URL, and whether the object is new.

    S3 shows an object only once all of it has arrived.
    """
    store = _store(url)
    target = url if url.endswith(file.suffix) else f"{url.rstrip('/')}/{file.name}"
    with _transferring(target):
        if store.exists(target):
            if not target.endswith(f"/{file.name}"):
                raise InputError(
                    f"{target} already exists. "
                    "Give a prefix, so that the object is named by its id."
                )
            return target, False
        from fsspec.callbacks import Callback

        total = file.stat().st_size
        callback = Callback(hooks={"show": lambda _, done: progress("Sending", done, total)})
        store.put_file(str(file), target, callback=callback, chunksize=16 * _BLOCK)
    return target, True


@contextmanager
def downloaded(url: str, scratch: Path, progress: Progress) -> Iterator[None]:
    """Fetch a URL into a scratch file. Errors inside the block name the URL, and not that file."""
    _download(url, scratch, progress)
    with _named_as(url, scratch):
        yield


@contextmanager
def _named_as(url: str, scratch: Path) -> Iterator[None]:
    try:
        yield
    except RagsnapError as error:
        # Every reader names the path that it was given, and the user has never seen this one.
        error.args = (str(error).replace(str(scratch), shown(url)),)
        raise


def cached(reference: Reference, progress: Progress) -> Path:
    """Return a checked local copy of the snapshot at a URL. A pinned one is fetched only once."""
    url, name = reference.where, file_name(reference.where)
    pin = reference.pin or id_in_name(name)
    path = cache_folder() / sha256(f"{url} {pin}".encode()).hexdigest()[:16] / name
    if not pin:
        return _current(url, path, progress)
    if not path.exists():
        with scratch_beside(path) as scratch:
            with downloaded(url, scratch, progress), Snapshot(scratch) as snapshot:
                verify(snapshot)
                Reference(shown(url), pin).check(snapshot.id())
            publish(scratch, path, replace=True)
    return path


def _current(url: str, place: Path, progress: Progress) -> Path:
    """Return a copy of what the URL holds now.

    Each state has a folder of its own, since a proxy may be replaying the last one.
    """
    note = place.with_name(".latest")
    known, _, etag = (note.read_text("utf-8") if note.exists() else "").partition(" ")
    copy = place.parent / known / place.name
    has_copy = bool(known) and copy.exists()
    with scratch_beside(place) as scratch:
        try:
            new_etag = _download(url, scratch, progress, unless=etag if has_copy else "")
        except _Unchanged:
            return copy
        except CheckFailed as error:
            if not has_copy:
                raise
            fetched = time.strftime("%Y-%m-%d", time.localtime(copy.stat().st_mtime))
            _log.warning(
                "%s Using the copy from %s (id %s), which may be out of date.",
                *(error, fetched, known),
            )
            return copy
        with _named_as(url, scratch), Snapshot(scratch) as snapshot:
            verify(snapshot)
            found = snapshot.id()[:12]
        path = place.parent / found / place.name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            publish(scratch, path, replace=True)
    write_text(note, f"{found} {new_etag}")
    if known and known != found:
        _log.warning(
            "%s has changed: its id was %s and is now %s, which is used. The earlier copy is %s. "
            "Pin it as URL@id to be sure of what you get.",
            *(shown(url), known, found, copy if has_copy else "gone"),
        )
    return path
