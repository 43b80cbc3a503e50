"""Has a session's own process parse the file of roots only for a client that comes to use TLS.

Parsing it takes longer than all the rest of a replayed test. httpx does so twice for each client
when HTTPS_PROXY is set, though a base URL of ragsnap's is plain HTTP.
"""

import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

# Nothing else reads a context's roots. If something did, it would find too few, never too many.
_READERS = (
    *("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats"),
    *("_wrap_socket", "_wrap_bio"),  # gevent calls these itself
)


def _load_on_first_use(context: ssl.SSLContext, roots: bytes, load: Callable[..., None]) -> None:
    """The context gets methods of its own and a copy of the roots, as it may outlive a session."""
    waiting, turn = [roots], Lock()
    earlier = dict(vars(context))  # It may be waiting to load another session's roots.

    def use(own: Any, name: str, *arguments: Any, **options: Any) -> Any:
        with turn:
            if waiting:
                with TemporaryDirectory(prefix="ragsnap-") as folder:
                    (file := Path(folder, "roots.pem")).write_bytes(waiting[0])
                    load(context, file)
                waiting.clear()
        # The class's method is looked up now, since the hook comes and goes.
        method = own or partial(getattr(type(context), name), context)
        return method(*arguments, **options)

    vars(context).update({name: partial(use, earlier.get(name), name) for name in _READERS})


@contextmanager
def loaded_lazily(trust_file: Path) -> Iterator[None]:
    owner: Any = ssl.SSLContext
    usual, is_inherited = owner.load_verify_locations, "load_verify_locations" not in vars(owner)

    def load(context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if cafile == str(trust_file) and capath is None and cadata is None:
            _load_on_first_use(context, trust_file.read_bytes(), usual)
        else:
            usual(context, cafile, capath, cadata)

    owner.load_verify_locations = load
    try:
        yield
    finally:
        owner.load_verify_locations = usual
        if is_inherited:
            del owner.load_verify_locations
